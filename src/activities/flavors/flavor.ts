import type { Expiry } from '../../model/cluster/certificates';
import type { ConditionReading } from '../../model/cluster/conditions';
import type { EtcdSpace } from '../../model/cluster/etcd-space';
import type { BootJob } from '../../model/cluster/host-files';
import type { InPlaceWork, Machine, Membership, NodeRef } from '../../model/cluster/node';
import type { Checks, Finding } from '../../model/common/checks';
import { SlipwayError } from '../../model/common/errors';
import type { Obstacle, Verdict } from '../../model/common/obstacle';
import type { Baseline, Displacement, Regression } from '../../model/kubernetes/displacement';
import type { Drain } from '../../model/kubernetes/drain';
import type { LocalData } from '../../model/kubernetes/local-data';
import type { NodeUpdates } from '../../model/planner/types';
import type { PreflightScope } from '../../model/preflight/scope';
import type { DataLoss } from '../../model/preflight/workloads';
import type { Addon } from '../../model/spec/addons-schema';
import type { ClusterSpec, KubernetesSpec } from '../../model/spec/cluster-spec';
import type { FlavorProfile } from '../../model/spec/flavor-profile';
import type { NetworkPolicyMode } from '../../model/spec/network';
import type { ClusterContext, LeasedContext } from '../context/cluster';
import type { PlannedMachine } from '../providers/provider';
import type { TimedVerdict, Watcher } from '../runtime/wait';

/** The hooks for changing a node where it is. Its `retire` and `drain` must leave it able to go back into service. */
export interface InPlaceHooks extends Pick<NodeHooks, 'retire' | 'drain'> {
  /** Fetches what `update` will need, while the node is still in service. */
  download?(cluster: ClusterContext, machine: Machine): Promise<void>;
  /** Marks a drained node as half changed, and stops the cluster relying on it. Throws if that cannot spare it. */
  suspend?(cluster: LeasedContext, machine: Machine, work: InPlaceWork): Promise<void>;
  /** Suspends a drained node, gives it its pool's software, and resumes it. `id` is the same for each attempt. */
  update?(cluster: LeasedContext, machine: Machine, id: string): Promise<void>;
  /** Undoes `suspend`. The node stays cordoned until it has been validated. */
  resume?(cluster: LeasedContext, machine: Machine): Promise<void>;
}

/** A flavor's hooks for one node, in lifecycle order. All are optional, and each must be safe to run twice. */
export interface NodeHooks {
  /** The job with which a new machine begins `prepare` as it boots. Its input must hold no secret. */
  atBoot?(cluster: ClusterContext, machine: PlannedMachine): BootJob | undefined;
  /** Installs a host's software. This may run long before the node joins, so it must not depend on other nodes. */
  prepare?(cluster: LeasedContext, machine: Machine): Promise<void>;
  /** Has a prepared host that waits for its turn begin to fetch what it will run. It never fails. */
  prefetch?(cluster: ClusterContext, machine: Machine): Promise<void>;
  /** Configures a host just before it joins the cluster. */
  configure?(cluster: LeasedContext, machine: Machine): Promise<void>;
  join?(cluster: LeasedContext, machine: Machine): Promise<void>;
  /** Watches a node and its workloads. Without a watcher, `validate`, `drain` and `detach` are polled. */
  watch?(cluster: LeasedContext, machine: Machine): Promise<Watcher | undefined>;
  /** Whether the node is healthy now. */
  validate?(cluster: LeasedContext, machine: Machine): Promise<TimedVerdict>;
  /** How long a healthy node needs before its load balancers send it traffic. */
  admissionMs?(cluster: LeasedContext, machine: Machine): Promise<number>;
  /** Like `validate`, but after a start, when the node's last reported status may be out of date. */
  validateRestarted?(cluster: LeasedContext, machine: Machine): Promise<Verdict>;
  /** Records that the node has passed validation. */
  accept?(cluster: LeasedContext, machine: Machine): Promise<void>;
  inPlace?: InPlaceHooks;
  certificates?(cluster: ClusterContext, machine: Machine): Promise<Expiry[]>;
  /** Renews the node's certificates, even if they have expired and the cluster does not answer. */
  renew?(cluster: LeasedContext, machine: Machine): Promise<void>;
  /**
   * Removes a master from the quorum but keeps its host, if the operation would otherwise wait with an even number
   * of voters. Resolves to whether the master is out of the quorum.
   */
  stepDown?(cluster: LeasedContext, machine: Machine): Promise<boolean>;
  /** Preserves the metadata that users have put on the node, for its replacement. */
  preserveMetadata?(cluster: LeasedContext, machine: Machine): Promise<void>;
  /** Stops new workloads from being scheduled on the node. */
  retire?(cluster: LeasedContext, machine: Machine): Promise<void>;
  /** Takes the node out of its workloads' load balancers, and reports whether it is out. */
  leaveBalancers?(cluster: LeasedContext, machine: Machine, drain: Drain): Promise<TimedVerdict>;
  /** Asks the node's workloads to leave, and reports whether they have. */
  drain?(cluster: LeasedContext, machine: Machine, drain: Drain): Promise<TimedVerdict>;
  /** Whether the connections that load balancers had sent through the node have ended. */
  closeConnections?(cluster: LeasedContext, machine: Machine): Promise<TimedVerdict>;
  /** Whether the drained workloads' volumes have detached. */
  detach?(cluster: LeasedContext, machine: Machine): Promise<Verdict>;
  /** Undoes `retire`. */
  reinstate?(cluster: LeasedContext, machine: Machine): Promise<void>;
  /** Whether the node is in the load balancers that it belongs in. */
  enterBalancers?(cluster: LeasedContext, machine: Machine): Promise<TimedVerdict>;
  /** Removes the node from the cluster permanently. Its VM may still be running. */
  leave?(cluster: LeasedContext, machine: Machine): Promise<void>;
  /** Removes the cluster's remaining state for a node whose VM is gone. */
  forget?(cluster: LeasedContext, machine: Machine): Promise<void>;
}

/** A cluster's own view of its nodes. */
export interface ClusterView {
  /** Keyed by node name. Includes nodes that have no VM. */
  memberships: Map<string, Membership>;
  vacancies: NodeRef[];
  alarms?: string[];
}

export interface AddonHooks {
  apply(
    cluster: LeasedContext,
    isWanted: (addon: Addon) => boolean,
    master: () => Promise<Machine>,
  ): Promise<void>;
  /** Stops tracking add-ons that are no longer in the spec. The spec's own stay installed, and are returned for `left`. */
  forgetDropped(cluster: LeasedContext): Promise<string[]>;
  /** Applies the add-on for `network.policy`, and removes the one for another value. */
  applyPolicyAddon(cluster: LeasedContext, master: () => Promise<Machine>): Promise<void>;
  /** The values of `network.policy` whose add-ons the cluster has, whatever its record says. */
  policiesInForce(cluster: ClusterContext): Promise<NetworkPolicyMode[]>;
  /** The chart version that was last applied, for each add-on. */
  versions(cluster: ClusterContext): Promise<Map<string, string | undefined>>;
  health(cluster: ClusterContext, names: string[]): Promise<Verdict>;
  condition(cluster: ClusterContext): Promise<ConditionReading>;
}

/** Follows the health of the workloads that an operation moves. Each is named `NAMESPACE/KIND/NAME`. */
export interface WorkloadHooks {
  /** Which of these workloads are not fully available, and why the first is not. */
  recovery(
    cluster: ClusterContext,
    displaced: string[],
  ): Promise<{ unrecovered: string[]; obstacle?: Obstacle }>;
  /** Which nodes may begin to drain. `present` has the workloads with a pod on each of the given nodes. */
  displacement(
    cluster: ClusterContext,
    candidates: string[],
    draining: string[],
  ): Promise<Displacement & { present: Map<string, string[]> }>;
  baseline(cluster: ClusterContext): Promise<Baseline | undefined>;
  /** The outlook is `unclear` if no pod explains the shortfall, as when a status lags behind its pods. */
  regressions(
    cluster: ClusterContext,
    baseline: Baseline,
  ): Promise<(Regression & { outlook: 'starting' | 'failing' | 'unclear' })[]>;
}

/** A kind of cluster, such as Kubernetes or plain hosts. An omitted hook does nothing. */
export interface Flavor {
  profile: FlavorProfile;
  nodes: NodeHooks;
  addons?: AddonHooks;
  workloads?: WorkloadHooks;
  state(cluster: ClusterContext, machines: Machine[]): Promise<ClusterView>;
  /** The flavor's own preflight checks. They change nothing. */
  checks?(cluster: ClusterContext, scope: PreflightScope): Checks;
  /** The workloads that would lose data under the rollout plan. */
  losses?(cluster: ClusterContext, scope: PreflightScope): Promise<DataLoss[]>;
  /** The data stored on these nodes' own disks. */
  localData?(cluster: ClusterContext, nodes: string[]): Promise<LocalData[]>;
  /** Reports anything that could keep the cluster from starting again after a stop. */
  restartHazards?(cluster: ClusterContext): Promise<Finding>;
  healthGates?(cluster: ClusterContext, gates: string[]): Promise<Verdict>;
  etcdAlarms?(cluster: ClusterContext): Promise<string[] | undefined>;
  /** The size of the database on each of these masters that answers. */
  etcdSpace?(cluster: ClusterContext, masters: Machine[]): Promise<EtcdSpace[]>;
  /** Whether these masters keep every Secret encrypted, if that is known. */
  encryptsSecrets?(cluster: ClusterContext, masters: Machine[]): Promise<boolean | undefined>;
  /** Those of these masters that accept any certificate from a node. */
  mastersNotVerifyingKubelets?(cluster: ClusterContext, masters: Machine[]): Promise<string[]>;
  /** The oldest version among these masters' members of etcd. */
  etcdVersion?(cluster: ClusterContext, masters: Machine[]): Promise<string | undefined>;
  /** The cluster's NetworkPolicies, as `NAMESPACE/NAME`. */
  networkPolicies?(cluster: ClusterContext): Promise<string[]>;
  /** Tells nodes that are not ready what has changed around them. It never fails for a node that does not answer. */
  catchUp?(cluster: LeasedContext, nodes: Machine[]): Promise<void>;
  updateNodes?(cluster: LeasedContext, nodeUpdates: NodeUpdates): Promise<void>;
  /** Runs once all nodes of a new cluster exist. */
  configure?(cluster: LeasedContext): Promise<void>;
  /** Runs before a cluster is deleted, and resolves to what it could not undo. */
  unconfigure?(cluster: LeasedContext): Promise<string[]>;
  /** Applies a new spec's labels and taints to the existing nodes. */
  relabel?(cluster: LeasedContext, spec: ClusterSpec): Promise<void>;
  /** Brings a change of the provider's settings to the cloud controller on these masters. */
  reconfigureCloudController?(cluster: ClusterContext, masters: Machine[]): Promise<void>;
  /** Stores the settings that nodes download from the cluster when they join. */
  storeSettings?(cluster: LeasedContext, master: Machine, kubeadm: KubernetesSpec['kubeadm']): Promise<void>;
  /** Prepares the cluster for masters of the version in the record to join. */
  beforeHop?(cluster: LeasedContext, master: Machine): Promise<void>;
  /**
   * Upgrades the rest of the cluster, such as its add-ons, once every master runs the version in the record. If the
   * operation `replacesAllAgents` next, what runs on those may be left as it is until `afterRollouts`.
   */
  afterHop?(cluster: LeasedContext, master: Machine, replacesAllAgents: boolean): Promise<void>;
  /** Runs when an operation's rollouts have ended or are abandoned. */
  afterRollouts?(cluster: LeasedContext): Promise<void>;
  /** The version that `afterHop` last upgraded the cluster to. */
  settledVersion?(cluster: ClusterContext): Promise<string | undefined>;
  /** Throws if the spec differs from the cluster in a setting that can never change. */
  assertAdoptable?(cluster: ClusterContext): Promise<void>;
  /** Whether the cluster's own services are healthy. */
  validate?(cluster: ClusterContext): Promise<Verdict>;
}

export function flavorNamed(
  { flavors }: { flavors: Map<string, Flavor> },
  { name, flavor }: { name: string; flavor: string },
): Flavor {
  const found = flavors.get(flavor);
  if (found) return found;
  throw new SlipwayError(
    'InvalidInput',
    `Cluster ${name} is of flavor ${flavor}, which this worker does not have. It has ${[...flavors.keys()].join(', ')}. Correct the spec's flavor, or set its taskQueue to that of the workers that register ${flavor}.`,
  );
}
