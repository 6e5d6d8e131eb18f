import type { Verdict } from '../../model/gate';
import type { Machine, Membership } from '../../model/node';
import type { Cluster, HeldCluster } from '../cluster';

/** What a kind of cluster does to one node, in order. Each hook may run twice. One left out does nothing. */
export interface NodeHooks {
  /** Readies a host, which is not yet part of the cluster. */
  configure?(cluster: HeldCluster, machine: Machine): Promise<void>;
  join?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Whether the node is healthy now. */
  validate?(cluster: HeldCluster, machine: Machine): Promise<Verdict>;
  /** Records that the node has passed validation. */
  accept?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Stops new work from coming to the node. */
  retire?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Asks the node's work to leave, and says whether it has. */
  drain?(cluster: HeldCluster, machine: Machine, forced: boolean): Promise<Verdict>;
  /** Undoes `retire`. */
  restore?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Takes the node out of the cluster for good, while its VM may still run. */
  leave?(cluster: HeldCluster, machine: Machine): Promise<void>;
  /** Removes what the cluster holds of a node whose VM is gone. */
  forget?(cluster: HeldCluster, machine: Machine): Promise<void>;
}

export interface Flavor {
  nodes: NodeHooks;
  /** The cluster's own view of its nodes, by name, including those that have no VM. */
  state(cluster: Cluster, machines: Machine[]): Promise<Map<string, Membership>>;
  /** Refuses a version that cannot be had. */
  checkVersion(cluster: Cluster, version: string): Promise<void>;
  /** Runs once all nodes of a new cluster are there. */
  configure(cluster: HeldCluster): Promise<void>;
  /** Makes the cluster expect masters of the recorded version. */
  beforeHop(cluster: HeldCluster, master: Machine): Promise<void>;
  /** Moves the rest of the cluster on, once every master runs the recorded version. */
  afterHop(cluster: HeldCluster, master: Machine): Promise<void>;
  /** Whether the cluster's own services are healthy. */
  validate(cluster: Cluster): Promise<Verdict>;
}
