import type { RestorePreview } from '../changes/restore-preview';
import type { Backup } from '../cluster/backups';
import type { EtcdStatus } from '../cluster/etcd-space';
import type { OperationType, Outcome } from '../cluster/holder';
import type { Recovery } from '../cluster/origin';
import type { CheckResult } from '../common/checks';
import type { Obstacle } from '../common/obstacle';
import type { Regression } from '../kubernetes/displacement';
import type { NodeStep } from '../planner/traits';
import type { Action } from '../planner/types';
import type { UpgradePlan } from '../preflight/dry-run';
import type { SpecChange } from '../spec/changes';
import type { ObjectName } from '../workload/changes';

export type Phase = 'running' | 'paused' | 'blocked' | Outcome;

export interface NodeProgress {
  name: string;
  pool: string;
  action: Action;
  step: NodeStep;
  /** When that step was first begun, as an ISO time. */
  since: string;
  blocked: boolean;
  waitingFor: Obstacle | null;
}

/** The answer to the `progress` query. */
export interface Progress {
  cluster: string;
  type: OperationType;
  phase: Phase;
  /** The title of the current stage. */
  stage: string;
  /** What the run is waiting for, if anything. */
  waitingFor: Obstacle | null;
  /** The nodes being worked on. */
  nodes: NodeProgress[];
  nodesCreated: number;
  nodesDeleted: number;
  /** How often a Kubernetes node was updated or patched in place. */
  nodesUpdated: number;
  /** The preflight checks, once they have run. */
  checks: CheckResult[];
  /** For an apply, what it changes. For an adopt, what applying its spec would change. */
  changes?: SpecChange[];
  /** What the operation could not, or would not, remove. */
  left: string[];
  /** What workloads may have noticed, such as a pod that returned to a drained node. At most 100. */
  warnings: string[];
  /**
   * The outcome of the last signal, such as a `force` that found nothing to override. For a run that has ended,
   * what had blocked it.
   */
  notice: string | null;
}

export interface OperationResult extends Pick<
  Progress,
  | 'cluster'
  | 'type'
  | 'nodesCreated'
  | 'nodesDeleted'
  | 'nodesUpdated'
  | 'checks'
  | 'changes'
  | 'left'
  | 'warnings'
> {
  /** Dry runs only. A delete sets `deletion`, a restore `restore`, and every other operation sets `plan`. */
  plan?: UpgradePlan;
  deletion?: Deletion;
  restore?: RestorePreview;
  /** For a create from a backup, unless an earlier run had copied it. */
  recovery?: Recovery;
  /** The Kubernetes objects that a deploy or an undeploy removed. */
  removed?: ObjectName[];
  /**
   * For an upgrade, a rollback, an apply or a scale: up to 100 workloads that were healthy before it, and are not now.
   * Absent if that could not be found out.
   */
  regressions?: Regression[];
  /** For a defragmentation: etcd's state afterwards. */
  etcd?: EtcdStatus;
  /** The backup that the operation took, or restored from. */
  backup?: Backup;
}

/** What a node's workflow or activity tells the operation. */
export interface NodeReport {
  /** Absent if the report is about the stage. */
  node?: string;
  step?: NodeStep;
  waitingFor?: Obstacle;
  warning?: string;
}

/** What a dry run of a delete finds. */
export interface Deletion {
  deletes: string[];
  /** Resources that the cluster does not own, and that only lose their links to the cluster's resources. */
  releases: string[];
  keeps: string[];
}
