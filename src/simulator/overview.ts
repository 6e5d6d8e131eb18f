import type { State } from './arm/state';
import { CLUSTER_TAG, nameOf } from './checker/facts';
import type { Fault } from './faults';
import { servesEtcd } from './site/etcd';
import { isReady } from './site/objects';
import { clusterOf } from './site/site';
import type { Site } from './site/site';
import { all, find } from './site/storage';

export interface VmOverview {
  name: string;
  cluster: string | null;
  provisioning: string;
  power: string | null;
  kubelet: string | null;
  node: 'Ready' | 'NotReady' | 'Cordoned' | null;
  etcd: 'leader' | 'voter' | 'learner' | 'down' | null;
  pods: number;
}

/** What `slipway sim` shows. */
export interface Overview {
  timeScale: number;
  faults: Fault[];
  /** The number of top-level resources of each type. */
  resources: Record<string, number>;
  vms: VmOverview[];
}

export function overviewOf({ resources, guests }: State, site: Site): Overview {
  const counts: Record<string, number> = {};
  const vms: VmOverview[] = [];
  for (const [key, resource] of Object.entries(resources)) {
    const [, type = '', child] = resource.type.split('/');
    if (!child) counts[type] = (counts[type] ?? 0) + 1;
    if (type !== 'virtualMachines') continue;

    const name = nameOf(resource);
    const host = site.state.hosts[key];
    const cluster = host && clusterOf(site, host);
    const node = cluster && find(cluster, 'nodes', name);
    const member = cluster?.members.find(({ id }) => id === host?.setup?.member);
    const standing = member?.id === cluster?.leader ? 'leader' : 'voter';
    vms.push({
      name,
      cluster: resource.tags?.[CLUSTER_TAG] ?? null,
      provisioning: resource.provisioningState,
      power: guests[key]?.power ?? null,
      kubelet: host?.programs?.kubelet ?? null,
      node: !node ? null : node.spec.unschedulable ? 'Cordoned' : isReady(node) ? 'Ready' : 'NotReady',
      etcd: !host || !member ? null : !member.voting ? 'learner' : servesEtcd(site, host) ? standing : 'down',
      pods: cluster ? all(cluster, 'pods').filter(({ spec }) => spec.nodeName === name).length : 0,
    });
  }
  vms.sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
  return { timeScale: site.pace.timeScale, faults: site.faults.inForce, resources: counts, vms };
}
