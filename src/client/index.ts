export { Slipway } from './slipway';
export type { ConnectOptions, KubeconfigOptions, StartOptions } from './slipway';
export type { FleetHandle, OperationHandle } from './operation-handle';
export { readFleetFile } from './fleet-file';
export { readSpecFile } from './spec-file';
export { readWorkloadFile } from './workload-file';
export { workload } from './workload-builder';
export type { ContainerBuilder, WorkloadBuilder } from './workload-builder';
export type { SpecChange } from '../model/apply/changes';
export type { Backup, BackupKind } from '../model/backups';
export type { Expiry } from '../model/certificates';
export type { Checkup } from '../model/checkup';
export type { Condition } from '../model/conditions';
export type { Deletion } from '../model/deletion';
export { SlipwayError } from '../model/errors';
export type { ErrorCode } from '../model/errors';
export type {
  FleetProgress,
  FleetResult,
  Member as FleetMember,
  MemberPhase as FleetMemberPhase,
} from '../model/fleet';
export type { ApproveInput, FleetScope, FleetInput } from '../model/fleet-schema';
export type { Obstacle } from '../model/gate';
export type {
  AdoptInput,
  ApplyInput,
  CreateInput,
  DeleteInput,
  DeployInput,
  DoctorInput,
  ForceInput,
  NameInput,
  RestoreInput,
  RollbackInput,
  ScaleInput,
  StopInput,
  UndeployInput,
  UpgradeInput,
} from '../model/messages';
export type { Role } from '../model/names';
export type { VmState } from '../model/node';
export type { Action as NodeAction } from '../model/planner/types';
export type { CheckName, CheckResult } from '../model/preflight/checks';
export type { DataLoss } from '../model/preflight/workloads';
export type {
  NodeProgress,
  NodeStep,
  OperationResult,
  OperationType,
  Phase,
  Progress,
} from '../model/progress';
export type { RemovalCause } from '../model/removal';
export { validateSpec } from '../model/spec';
export type { ClusterSpec, ClusterSpecInput, KubernetesSpec, PoolSpec, WrittenSpec } from '../model/spec';
export type { ClusterState, ClusterStatus, NodeStatus } from '../model/status';
export type { ClusterSummary, NodeFilter } from '../model/summary';
export type { PlannedStage, PlannedStep, UpgradePlan } from '../model/upgrade/forecast';
export type { ObjectName } from '../model/workload/changes';
export type { WorkloadObject } from '../model/workload/render';
export type { WorkloadSpec, WorkloadSpecInput } from '../model/workload/schema';
export { renderWorkload, validateWorkload } from '../model/workload/spec';
