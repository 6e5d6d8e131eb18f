import type { Group, Resource, State } from '../arm/state';
import type { Faults } from '../faults';
import type { Cluster, Host, SiteState } from '../hosts/state';
import { all } from '../kubernetes/objects';
import type { Node, Pod } from '../kubernetes/objects';

export const CLUSTER_TAG = 'slipway-cluster';
export const NODE_TAG = 'slipway-node';
export const MASTERS = 'master';

export interface Vm {
  name: string;
  cluster?: string;
  pool?: string;
  /** Its deletion has been accepted. */
  doomed: boolean;
  /** It runs, and nothing has been accepted that will end that. */
  running: boolean;
  /** Its etcd is not held down by a fault. */
  etcdRuns: boolean;
  host?: Host;
}

export interface ClusterFacts extends Pick<Cluster, 'id' | 'name' | 'members'> {
  nodes: Node[];
  pods: Pod[];
  secrets: string[];
  configMaps: string[];
  proxyImage?: string;
}

/** The simulator's state at one moment. Nothing in it is taken from Slipway's record or its progress. */
export interface Facts {
  groups: Record<string, Group>;
  resources: Record<string, Resource>;
  vms: Vm[];
  clusters: ClusterFacts[];
}

export function nameOf({ id }: { id: string }): string {
  return id.slice(id.lastIndexOf('/') + 1);
}

export function factsOf(azure: State, site: SiteState, faults: Faults): Facts {
  const vms = Object.entries(azure.resources)
    .filter(([, { type }]) => type.endsWith('/virtualMachines'))
    .map(([key, vm]): Vm => {
      const name = nameOf(vm);
      const group = azure.groups[key.split('/', 5).join('/')];
      const doomed = vm.provisioningState === 'Deleting' || group?.deletion !== undefined;
      const host = site.hosts[key];
      return {
        name,
        cluster: vm.tags?.[CLUSTER_TAG],
        pool: vm.tags?.['slipway-pool'],
        doomed,
        running: !doomed && azure.guests[key]?.power === 'running',
        etcdRuns: !faults.on('etcd-down', name),
        host: host && {
          ...host,
          jobs: {},
          scripts: host.scripts?.slice(),
          setup: structuredClone(host.setup),
        },
      };
    });
  const clusters = Object.values(site.clusters).map((cluster) => ({
    id: cluster.id,
    name: cluster.name,
    members: structuredClone(cluster.members),
    nodes: all(cluster, 'nodes'),
    pods: all(cluster, 'pods'),
    secrets: all(cluster, 'secrets').map(({ metadata }) => metadata.name),
    configMaps: all(cluster, 'configmaps').map(({ metadata }) => metadata.name),
    proxyImage: all(cluster, 'daemonsets').find(({ metadata }) => metadata.name === 'kube-proxy')?.spec
      .template.spec.containers[0]?.image,
  }));
  return { groups: structuredClone(azure.groups), resources: { ...azure.resources }, vms, clusters };
}

export function nodeOf({ clusters }: Facts, name: string): Node | undefined {
  return clusters.flatMap(({ nodes }) => nodes).find(({ metadata }) => metadata.name === name);
}

export function hasRemains(facts: Facts, node: string): boolean {
  return (
    nodeOf(facts, node) !== undefined ||
    Object.values(facts.resources).some(({ tags }) => tags?.[NODE_TAG] === node)
  );
}

export function isStarting({ spec }: Node): boolean {
  return (
    spec.taints?.some(({ key, effect }) => key.startsWith('slipway/') && effect === 'NoSchedule') ?? false
  );
}

/** The VM that holds a member's data. */
export function vmOfMember({ vms }: Facts, id: string): Vm | undefined {
  return vms.find(({ host }) => host?.setup?.member === id);
}
