import type { Addon } from '../../model/addons/schema';
import type { Expiry } from '../../model/certificates';
import type { Reading } from '../../model/conditions';
import type { FlavorProfile } from '../../model/flavor';
import type { Verdict } from '../../model/gate';
import type { LocalData } from '../../model/kubernetes/local-data';
import type { Machine, Membership, NodeRef } from '../../model/node';
import type { Chores } from '../../model/planner/types';
import type { Finding } from '../../model/preflight/checks';
import type { Survey } from '../../model/preflight/survey';
import type { DataLoss } from '../../model/preflight/workloads';
import type { ClusterSpec, KubernetesSpec } from '../../model/spec';
import type { Cluster, HeldCluster } from '../cluster';
import type { Checks } from '../preflight/run-checks';
import type { News, TimedVerdict } from '../wait';

/** What a kind of cluster does to one node, in order. Each hook may run twice. One left out does nothing. */
export interface NodeHooks {
  /** Installs what a host needs. It may run long before the node's turn, and so must not rely on other nodes. */
  prepare?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Readies a host whose turn has come, and which is not yet part of the cluster. */
  configure?(cluster: HeldCluster, machine: Machine): Promise<void>;
  join?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Word of changes to a node and its work. Without it, `validate`, `drain` and `detach` are polled. */
  watch?(cluster: HeldCluster, machine: Machine): Promise<News | undefined>;
  /** Whether the node is healthy now. */
  validate?(cluster: HeldCluster, machine: Machine): Promise<Verdict>;
  /** The same after a start, where what was last heard of it could mislead. */
  validateRestarted?(cluster: HeldCluster, machine: Machine): Promise<Verdict>;
  /** Records that the node has passed validation. */
  accept?(cluster: HeldCluster, machine: Machine): Promise<void>;
  certificates?(cluster: Cluster, machine: Machine): Promise<Expiry[]>;
  /** Renews those, also when they have expired and the cluster does not answer. */
  renew?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Takes a master out of the quorum while its host stays, if that would otherwise wait with an even number of voters. */
  stepDown?(cluster: HeldCluster, machine: Machine): Promise<boolean>;
  /** Passes on what users have put on the node, to the one that replaces it. */
  bequeath?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Stops new work from coming to the node. */
  retire?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Asks the node's work to leave, and says whether it has. */
  drain?(cluster: HeldCluster, machine: Machine, forced: boolean): Promise<TimedVerdict>;
  /** Whether the volumes of that work have left too. */
  detach?(cluster: HeldCluster, machine: Machine): Promise<Verdict>;
  /** Undoes `retire`. */
  reinstate?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Takes the node out of the cluster for good, while its VM may still run. */
  leave?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Removes what the cluster holds of a node whose VM is gone. */
  forget?(cluster: HeldCluster, machine: Machine): Promise<void>;
}

/** A cluster's own view of its nodes. */
export interface ClusterView {
  /** By name, including the nodes that have no VM. */
  memberships: Map<string, Membership>;
  vacancies: NodeRef[];
}

export interface AddonHooks {
  apply(
    cluster: HeldCluster,
    isWanted: (addon: Addon) => boolean,
    master: () => Promise<Machine>,
  ): Promise<void>;
  /** Resolves to what stays installed. */
  forgetDropped(cluster: HeldCluster): Promise<string[]>;
  /** Of the charts that were last applied. */
  versions(cluster: Cluster): Promise<Map<string, string | undefined>>;
  health(cluster: Cluster, names: string[]): Promise<Verdict>;
  condition(cluster: Cluster): Promise<Reading>;
}

/** A kind of cluster. A hook that is left out does nothing. */
export interface Flavor {
  profile: FlavorProfile;
  nodes: NodeHooks;
  addons?: AddonHooks;
  state(cluster: Cluster, machines: Machine[]): Promise<ClusterView>;
  /** Its own preflight checks. They change nothing. */
  checks?(cluster: Cluster, survey: Survey): Checks;
  /** The work that would lose data on that route. */
  losses?(cluster: Cluster, survey: Survey): Promise<DataLoss[]>;
  /** What lies on these nodes' own disks. */
  localData?(cluster: Cluster, nodes: string[]): Promise<LocalData[]>;
  /** What could keep it from starting again after a stop. */
  restartHazards?(cluster: Cluster): Promise<Finding>;
  healthGates?(cluster: Cluster, gates: string[]): Promise<Verdict>;
  doChores?(cluster: HeldCluster, chores: Chores): Promise<void>;
  /** Runs once all nodes of a new cluster are there. */
  configure?(cluster: HeldCluster): Promise<void>;
  /** Runs before a cluster is deleted, and resolves to what it could not undo. */
  unconfigure?(cluster: HeldCluster): Promise<string[]>;
  /** Gives the nodes that are there what a new spec says of them. */
  relabel?(cluster: HeldCluster, spec: ClusterSpec): Promise<void>;
  /** Stores the settings that nodes take from the cluster as they join. */
  storeSettings?(cluster: HeldCluster, master: Machine, kubeadm: KubernetesSpec['kubeadm']): Promise<void>;
  /** Makes the cluster expect masters of the recorded version. */
  beforeHop?(cluster: HeldCluster, master: Machine): Promise<void>;
  /** Moves the rest of the cluster on, once every master runs the recorded version. */
  afterHop?(cluster: HeldCluster, master: Machine): Promise<void>;
  /** The version that `afterHop` last moved it to. */
  settledVersion?(cluster: Cluster): Promise<string | undefined>;
  /** Whether the cluster's own services are healthy. */
  validate?(cluster: Cluster): Promise<Verdict>;
}
