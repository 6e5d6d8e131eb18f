export { Slipway } from './slipway';
export type { ConnectOptions, KubeconfigOptions, StartOptions } from './slipway';
export type { OperationHandle } from './operation-handle';
export { readSpecFile } from './spec-file';
export { SlipwayError } from '../model/errors';
export type { ErrorCode } from '../model/errors';
export type { Obstacle } from '../model/gate';
export type {
  CreateInput,
  DeleteInput,
  ForceInput,
  RollbackInput,
  ScaleInput,
  UpgradeInput,
} from '../model/messages';
export type { CheckName, CheckResult } from '../model/preflight/checks';
export type { DataLoss } from '../model/preflight/workloads';
export type { NodeProgress, OperationResult, OperationType, Phase, Progress } from '../model/progress';
export { validateSpec } from '../model/spec';
export type { ClusterSpec, ClusterSpecInput } from '../model/spec';
export type { ClusterStatus, Condition, NodeStatus } from '../model/status';
export type { PlannedStage, PlannedStep, UpgradePlan } from '../model/upgrade/forecast';
