import type { NodeRef } from '../cluster/node';
import type { RemovalCause } from '../cluster/removal';
import type { MachineTemplate } from '../cluster/template';
import type { ClosedWindow } from '../cluster/windows';
import type { Role } from '../common/names';
import type { Obstacle } from '../common/obstacle';
import type { Intent, RebootPolicy, Visit } from './intent';

/**
 * `provision` is the part of `create` that need not wait for the node's turn. `discard` deletes a node's resources
 * at the provider without draining it or telling the cluster, which is being deleted too. `revalidate` follows a change
 * in place. Unlike a new node that fails `validate`, a node that fails it is never given up.
 */
export type Action =
  | 'provision'
  | 'create'
  | 'validate'
  | 'reinstate'
  | 'delete'
  | 'discard'
  | InPlaceAction
  | 'revalidate'
  | Visit;

/** `update` gives a node its pool's software, and `patch` the newest packages of its system. */
export type InPlaceAction = 'update' | 'patch';

export interface PatchOptions {
  reboot: RebootPolicy;
  /** An earlier attempt has marked the node, so the step is finished even if nothing is left to install. */
  hasBegun: boolean;
}

export interface Step {
  action: Action;
  pool: string;
  /** Absent for a new node that the workflow is to name. */
  node?: string;
  zone?: string;
  replaces?: string;
  /** Every `delete` and `discard` has one. */
  cause?: RemovalCause;
  /** The step removes a node that will be replaced, so its node metadata is preserved for the replacement. */
  vacates?: boolean;
  /** Every `patch` has these. */
  patch?: PatchOptions;
  /** etcd has an even number of voters, so no pause, window or health gate delays this step. */
  urgent?: boolean;
  /** etcd is short of three voters and tolerates no failure, so the step skips even its soak. */
  skipsSoak?: boolean;
  /** The step removes an unusable node. That may end a block, so it runs even while the operation is blocked. */
  unusable?: boolean;
  /** The step waits for its pool's health gates, and for the workloads that earlier steps have moved. */
  gated?: boolean;
  /** The workloads whose pods the step will evict, if they are healthy or were when an earlier step moved them. */
  displaces?: string[];
  /** The step serves a request. If that is a guest's, no pause of this operation holds it back. */
  serves?: 'guest' | 'holder';
  /** The pool's count when such a step was planned. */
  forCount?: number;
}

export type NodeStepPlan = Step & { node: string };

export interface PoolGoal {
  cluster: string;
  name: string;
  role: Role;
  count: number;
  zones: string[];
  /** Set if new nodes can be only on these hosts, whose names they take. */
  inventory?: Pick<NodeRef, 'name' | 'zone'>[];
  templateId: string;
  version?: string;
  /** Set if the pool's strategy is `inPlace`. */
  inPlace?: {
    machine: MachineTemplate;
    /** The ID of the pool's template on another version of its image. Absent if nodes must have the template's own. */
    idWithImage?: (version: string) => string;
  };
  maxSurge: number;
  maxUnavailable: number;
  /** How many nodes in service may be removed at a time, whatever the reason. */
  maxRemovals: number;
  canary: number;
  quorum: boolean;
  /** The epoch of this operation, which is in the names of the nodes that it makes. */
  epoch?: number;
  /** Set if this operation asked to shrink the pool to its count: the most nodes that the pool may start from. */
  trimFrom?: number;
  /** An earlier operation lowered the pool's count, and did not finish. */
  wasBeingTrimmed?: boolean;
  /** The nodes that this operation has named for removal. */
  unwanted?: string[];
  /** The nodes that are in a zone which is too full. */
  crowded?: string[];
  /** The epoch of the last restore. An older node that the cluster does not know joined after the backup was taken. */
  restoredIn?: number;
  /** The master that last began to join, and so goes before the others that wait. */
  joining?: string;
  /** The zones for the nodes that are added, if not all of `zones` will do. */
  growIn?: string[];
}

export interface Goal {
  intent: Intent;
  pools: PoolGoal[];
}

/** What the operation knows that cannot be observed. */
export interface Work {
  running: NodeStepPlan[];
  /** The masters among those that have left etcd, and whose machines are being deleted. */
  destroying?: string[];
  /** Blocked, and to be tried again. */
  retrying: NodeStepPlan[];
  /** Blocked while winding down, and not to be tried again. */
  abandoned: NodeStepPlan[];
  /** Agents whose failed validation was forced: they count as available. */
  accepted: string[];
  /** The pools whose canary has had its pause. */
  canariesPassed: string[];
  /** The nodes on which the `Visit` action, or a patch, has been run. */
  visited?: string[];
  /** The new nodes that only the provider knows of. Its lists may not show them yet. */
  fresh?: string[];
  /** A node could not be provisioned ahead of its turn, so the others wait for theirs. */
  aheadFailed?: boolean;
  /** Since when every plan has reported a workload as `failing`. */
  failingSince?: number;
  /** The workloads that were healthy when a step began to move them, and have not been seen to recover since. */
  displaced?: string[];
  /** The operator has forced the health gates. */
  gatesForced?: boolean;
  ignoresWindows?: boolean;
  isPaused?: boolean;
  isWindingDown?: boolean;
}

/** Changes that take no node out of service. Each field lists node names. */
export interface NodeUpdates {
  /** Add the stale taint, which steers new pods away. */
  taint: string[];
  /** Remove the stale taint. */
  untaint: string[];
  /** Delete the node metadata that was preserved for these nodes' replacements. */
  dropMetadata: string[];
}

export interface Plan {
  steps: Step[];
  /** Why nothing can be done although the goal is not reached. */
  obstacle?: Obstacle;
  /** The pools that the obstacle is about, if it does not concern all. */
  obstructedPools?: string[];
  /** The obstacle is a health gate, or a moved workload that does not recover. */
  isWorkloadFailing?: boolean;
  /** A workload that fails while a step is blocked, and how long it may. Only an unattended run is told of it. */
  failing?: { obstacle: Obstacle; patienceMs: number };
  /** The trouble in pools that the operation is not about, as entries of `left`. */
  left?: string[];
  /** Set while any request is open. `recheckInMs` is for one that waits, and has no step. */
  requests?: { recheckInMs?: number };
  /** The nodes whose running steps serve a count that has changed since. They are interrupted, and planned anew. */
  overtaken?: string[];
  /** The nodes whose running steps the stage leaves to the next one. */
  leftToNextStage?: string[];
  /** Why a step waits for steps that are running. That never becomes a block, as those have limits of their own. */
  waitingFor?: Obstacle;
  /** What remains of `Work.displaced`, if that was looked at. */
  displaced?: string[];
  /** The obstacle usually clears by itself. */
  isTransient?: boolean;
  /** How long the obstacle may last before a person is needed, if longer than one retry. */
  blockAfterMs?: number;
  /** The pools whose canary nodes have been replaced, and whose other nodes wait for the operator. */
  canaries?: string[];
  nodeUpdates?: NodeUpdates;
  /** Set if steps are being held back until a maintenance window opens. */
  closedWindow?: ClosedWindow;
  /** The minimum time before the next plan. */
  restMs?: number;
}
