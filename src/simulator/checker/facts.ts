import { groupIdOf } from '../arm/ids';
import type { Group, Resource, State } from '../arm/state';
import { VM_TYPE } from '../compute/vm-schema';
import type { Faults } from '../faults';
import { SYSTEM } from '../site/objects';
import type { Node, Pod } from '../site/objects';
import type { Cluster, Host, SiteState } from '../site/state';
import { all, find, podsOn } from '../site/storage';

export const CLUSTER_TAG = 'slipway-cluster';
export const NODE_TAG = 'slipway-node';
export const POOL_TAG = 'slipway-pool';
export const MASTERS = 'master';

export interface Vm {
  name: string;
  cluster?: string;
  pool?: string;
  /** Azure has accepted the deletion of the VM or of its group. */
  doomed: boolean;
  /** The VM is running, and Azure has accepted no request that will stop or delete it. */
  running: boolean;
  /** Neither a fault, a restart nor expired certificates keep the VM's etcd member down. */
  etcdRuns: boolean;
  /** Without its tags, the worker has no host key with which to log in. */
  isTagged: boolean;
  templateId?: string;
  host?: Host;
}

export interface ClusterFacts extends Pick<Cluster, 'id' | 'name' | 'members'> {
  hasAlarm: boolean;
  nodes: readonly Node[];
  pods: readonly Pod[];
  secrets: string[];
  configMaps: string[];
  proxyImage?: string;
}

/** A snapshot of the simulator's state. Nothing in it comes from Slipway's cluster record or progress reports. */
export interface Facts {
  groups: Record<string, Group>;
  resources: Record<string, Resource>;
  vms: Vm[];
  clusters: ClusterFacts[];
  nodes: Map<string, Node>;
  vmsByMember: Map<string | undefined, Vm>;
}

/**
 * Parses the cluster and pool from a node's name, for a VM that has lost its tags. The result is correct only if
 * the pool's name has no hyphen.
 */
export function placeOf(node: string): Pick<Vm, 'cluster' | 'pool'> {
  const [, cluster, pool] = /^(.+)-([a-z0-9]+)-\d+-\d+$/.exec(node) ?? [];
  return { cluster, pool };
}

export function nameOf({ id }: { id: string }): string {
  return id.slice(id.lastIndexOf('/') + 1);
}

/** The part of the state that one change can affect. */
export interface Scope {
  /** The keys of the VMs. */
  vms: string[];
  /** Leaves out the other clusters and their VMs. */
  cluster?: string;
  /** Limits the snapshot to this node's pods. If absent, all pods are included. */
  node?: string;
  withResources: boolean;
  /** The snapshot is only used to count nodes straight away, so it needs neither pods nor copies of the hosts. */
  onlyCounted?: boolean;
}

export function vmKeysOf({ resources }: State, { hosts }: SiteState): string[] {
  return [
    ...Object.keys(resources).filter((key) => resources[key]?.type === VM_TYPE.name),
    ...Object.keys(hosts).filter((key) => hosts[key]?.own),
  ];
}

export function claimedPool(host?: Host): string | undefined {
  const details = (host?.own?.claim ?? host?.own?.released)?.details;
  return details && (JSON.parse(atob(details)) as { pool: string }).pool;
}

/** A host of the user's own counts as a VM from its claim until its reset, or until it is given up for dead. A release changes nothing in that. */
function ownVm(host: Host): Omit<Vm, 'etcdRuns' | 'host'> | undefined {
  const { released, claim = released, isOff, isGivenUp } = host.own ?? {};
  if (!claim || (isGivenUp && isOff)) return undefined;
  const { computerName: name } = host;
  return {
    name,
    cluster: claim.cluster,
    pool: claimedPool(host),
    isTagged: true,
    doomed: false,
    running: !isOff && claim.condition !== 'halted',
  };
}

function azureVm(azure: State, key: string, host?: Host): ReturnType<typeof ownVm> {
  const vm = azure.resources[key];
  if (!vm) return undefined;
  const name = nameOf(vm);
  const doomed = vm.provisioningState === 'Deleting' || azure.groups[groupIdOf(key)]?.deletion !== undefined;
  return {
    name,
    cluster: vm.tags?.[CLUSTER_TAG] ?? (host && placeOf(name).cluster),
    pool: vm.tags?.[POOL_TAG] ?? (host && placeOf(name).pool),
    isTagged: vm.tags?.[CLUSTER_TAG] !== undefined,
    templateId: vm.tags?.['slipway-template'],
    doomed,
    running: !doomed && azure.guests[key]?.power === 'running',
  };
}

export function factsOf(azure: State, site: SiteState, faults: Faults, scope: Scope): Facts {
  const isInScope = (cluster?: string): boolean => !scope.cluster || !cluster || cluster === scope.cluster;
  const vms = scope.vms.flatMap((key): Vm[] => {
    const host = site.hosts[key];
    if (!isInScope(azure.resources[key]?.tags?.[CLUSTER_TAG])) return [];
    const vm = host?.own ? ownVm(host) : azureVm(azure, key, host);
    if (!vm) return [];
    return [
      {
        ...vm,
        etcdRuns:
          !host?.isRestarting &&
          !faults.on('etcd-down', vm.name) &&
          (host?.setup?.expiresAt ?? Infinity) > Date.now(),
        host: host && !scope.onlyCounted ? copyOf(host) : host,
      },
    ];
  });
  const inScope = Object.values(site.clusters).filter(({ name }) => isInScope(name));
  const clusters = inScope.map((cluster) => ({
    id: cluster.id,
    name: cluster.name,
    hasAlarm: cluster.space?.hasAlarm === true,
    members: cluster.members.map((member) => ({ ...member })),
    nodes: scope.node ? vms.flatMap(({ name }) => find(cluster, 'nodes', name) ?? []) : all(cluster, 'nodes'),
    pods: scope.onlyCounted ? [] : scope.node ? podsOn(cluster, scope.node) : all(cluster, 'pods'),
    secrets: all(cluster, 'secrets').map(({ metadata }) => metadata.name),
    configMaps: all(cluster, 'configmaps').map(({ metadata }) => metadata.name),
    proxyImage: find(cluster, 'daemonsets', 'kube-proxy', SYSTEM)?.spec.template.spec.containers[0]?.image,
  }));
  return {
    groups: scope.withResources ? structuredClone(azure.groups) : {},
    resources: scope.withResources ? { ...azure.resources } : {},
    vms,
    clusters,
    nodes: new Map(clusters.flatMap(({ nodes }) => nodes).map((node) => [node.metadata.name, node])),
    vmsByMember: new Map(vms.map((vm) => [vm.host?.setup?.member, vm])),
  };
}

/** Hosts are edited in place, so a snapshot needs its own copy. */
function copyOf({ setup, scripts, ...host }: Host): Host {
  const controlPlane = setup?.controlPlane && { ...setup.controlPlane };
  return { ...host, jobs: {}, scripts: scripts?.slice(), setup: setup && { ...setup, controlPlane } };
}

export function nodeOf({ nodes }: Facts, name: string): Node | undefined {
  return nodes.get(name);
}

export function hasRemains(facts: Facts, node: string): boolean {
  return (
    nodeOf(facts, node) !== undefined ||
    facts.vms.some(({ name, host }) => name === node && host?.own) ||
    Object.values(facts.resources).some(({ tags }) => tags?.[NODE_TAG] === node)
  );
}

export function isStarting({ spec }: Node): boolean {
  return (
    spec.taints?.some(({ key, effect }) => key.startsWith('slipway/') && effect === 'NoSchedule') ?? false
  );
}

/** The VM that holds an etcd member's data. */
export function vmOfMember({ vmsByMember }: Facts, id: string): Vm | undefined {
  return vmsByMember.get(id);
}
