export { Slipway } from './slipway';
export type { ConnectOptions, StartOptions } from './slipway';
export type { KubeconfigOptions } from './kubeconfig';
export type { AccessRole, Grant } from '../model/kubernetes/access';
export { keyFileCodec } from './payload-codec';
export type { FleetHandle, OperationHandle } from './operation-handle';
export { readFleetFile } from './files';
export { readSpecFile } from './files';
export { readWorkloadFile } from './files';
export { workload } from './workload-builder';
export type { ContainerBuilder, WorkloadBuilder } from './workload-builder';
export type { SpecChange } from '../model/spec/changes';
export type { Backup, BackupKind } from '../model/cluster/backups';
export type { ListedBackup, Recovery } from '../model/cluster/origin';
export type { RestorePreview } from '../model/changes/restore-preview';
export type { Expiry } from '../model/cluster/certificates';
export type { EtcdSpace, EtcdStatus } from '../model/cluster/etcd-space';
export type { Regression } from '../model/kubernetes/displacement';
export type { Checkup } from '../model/providers/checkup';
export type { SizeOffer, SizeOffers } from '../model/providers/size-offers';
export type { VerifyCheck, VerifyCheckName } from '../model/verify/checks';
export type { Verification } from '../model/verify/report';
export type { Condition } from '../model/cluster/conditions';
export type { Deletion } from '../model/operation/progress';
export { SlipwayError } from '../model/common/errors';
export type { ErrorCode } from '../model/common/errors';
export type {
  FleetProgress,
  FleetResult,
  Member as FleetMember,
  MemberPhase as FleetMemberPhase,
} from '../model/fleet/state';
export type { ApproveInput, FleetScope, FleetInput } from '../model/fleet/schema';
export type { Obstacle } from '../model/common/obstacle';
export type {
  AdoptInput,
  ApplyInput,
  BackupInput,
  CreateInput,
  DeleteInput,
  DeployInput,
  DoctorInput,
  ForceInput,
  NameInput,
  PatchInput,
  ReleaseInput,
  RestoreInput,
  RollbackInput,
  ScaleInput,
  SizesInput,
  StopInput,
  UndeployInput,
  UpgradeInput,
  VerifyInput,
} from '../model/changes/requests';
export type { Role } from '../model/common/names';
export type { VmState } from '../model/cluster/node';
export type { Action as NodeAction } from '../model/planner/types';
export type { CheckName, CheckResult } from '../model/common/checks';
export type { DataLoss } from '../model/preflight/workloads';
export type { NodeProgress, OperationResult, Phase, Progress } from '../model/operation/progress';
export type { NodeStep } from '../model/planner/traits';
export type { OperationType } from '../model/cluster/holder';
export type { RemovalCause } from '../model/cluster/removal';
export { validateSpec } from '../model/spec/defaults';
export type { ClusterSpec, KubernetesSpec, PoolSpec } from '../model/spec/cluster-spec';
export type { ClusterSpecInput, WrittenSpec } from '../model/spec/schema';
export type { ClusterState } from '../model/cluster/conditions';
export type { ClusterStatus, NodeStatus } from '../model/status/status';
export type { AutoscalingStatus, AutoUpgradeStatus } from '../model/status/upkeep';
export type { ClusterEvent } from '../model/operation/events';
export type { ClusterSummary, NodeFilter } from '../model/status/summary';
export type { PlannedStage, PlannedStep, UpgradePlan } from '../model/preflight/dry-run';
export type { ObjectName } from '../model/workload/changes';
export type { WorkloadObject } from '../model/workload/render';
export type { WorkloadSpec, WorkloadSpecInput } from '../model/workload/schema';
export { renderWorkload, validateWorkload } from '../model/workload/spec';
