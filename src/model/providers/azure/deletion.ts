import type { GenericResourceExpanded } from '@azure/arm-resources';
import type { ClusterRecord } from '../../cluster/record';
import { isSame } from '../../common/names';
import { azureOf } from '../../spec/provider-section';
import type { Found, Kind, Ref, Resource, ResourceOf } from './graph';
import { etcdDiskOf, untaggedNode } from './node-graph';
import { isOwned, isOwnedByWorkloads, TAGS } from './tags';

const LISTED_REMAINS = 20;

/**
 * `release` keeps a resource, but removes what the cluster added to it. `foreign` is someone else's resource that
 * has a name which the cluster would use.
 */
export type Fate = 'delete' | 'release' | 'keep' | 'foreign' | 'absent';

export function fateOf(resource: ResourceOf<Kind>, found: Found | undefined, isOwn: boolean): Fate {
  if (!found) return 'absent';
  if (resource.release && (isOwn || resource.borrowed)) return resource.release(found) ? 'release' : 'keep';
  if (isOwn) return 'delete';
  return resource.borrowed || resource.mayBorrow ? 'keep' : 'foreign';
}

export function remainsOf({ spec }: ClusterRecord, contents: GenericResourceExpanded[]): string[] {
  if (contents.length === 0) return [];
  const names = contents.slice(0, LISTED_REMAINS).map(({ type, name }) => `${type}/${name}`);
  return [`resource group ${azureOf(spec).resourceGroup}, which still holds ${names.join(', ')}`];
}

export function unseenGroup({ spec }: ClusterRecord): string {
  const group = azureOf(spec).resourceGroup;
  return `resource group ${group}, as the worker's role may not read all that could be in it. If it is empty, run: az group delete --name ${group}`;
}

export function keptDisk(name: string): string {
  return `disks/${name}, which holds a workload's data`;
}

function kindOf<K extends Kind>({ type = '' }: GenericResourceExpanded, kinds: K[]): K | undefined {
  return kinds.find((kind) => type.toLowerCase().endsWith(`/${kind.toLowerCase()}`));
}

/** The VM of a listed extension. An extension has no tags, and goes with its VM. */
export function vmOfExtension({ id = '' }: GenericResourceExpanded): string | undefined {
  return /\/virtualMachines\/([^/]+)\/extensions\/[^/]+$/i.exec(id)?.[1];
}

/** Returns the listed resource if the cloud provider created it for this cluster. */
export function ofWorkloads(record: ClusterRecord, listed: GenericResourceExpanded): Resource | undefined {
  const kind = kindOf(listed, ['loadBalancers', 'publicIPAddresses', 'disks']);
  return kind && isOwnedByWorkloads(record, kind, listed)
    ? { kind, name: listed.name ?? '', needs: [], ofWorkloads: true }
    : undefined;
}

/** The cluster's availability sets, and etcd's disks of masters of which nothing else is left. No node leads to these. */
export function detachedResources(
  record: ClusterRecord,
  listed: GenericResourceExpanded[],
  nodes: string[] = [],
): Resource[] {
  return listed.flatMap((each) => {
    const { name = '', tags } = each;
    const kind = kindOf(each, ['availabilitySets', 'disks']);
    if (!kind || !isOwned(record, each) || ofWorkloads(record, each)) return [];
    const node = tags?.[TAGS.node] ?? '';
    const isDetached = kind !== 'disks' || (isSame(name, etcdDiskOf(node).name) && !nodes.includes(node));
    return isDetached ? { kind, name, needs: [] } : [];
  });
}

/**
 * Returns a listed resource that lacks the cluster's tags, if this delete may have removed it all the same: the
 * cloud provider made it, or it is a node's, and the list does not show yet that its tags were put back.
 */
export function perhapsDeleted(record: ClusterRecord, listed: GenericResourceExpanded): Ref | undefined {
  const kind = kindOf(listed, ['virtualMachines', 'networkInterfaces', 'publicIPAddresses']);
  return kind && untaggedNode(record, listed)
    ? { kind, name: listed.name ?? '' }
    : ofWorkloads(record, listed);
}

/** What Kubernetes left in the cluster's resource group: the graph to delete, and the disks to keep. */
export function workloadRemains(
  record: ClusterRecord,
  listed: GenericResourceExpanded[],
  deleteDisks: boolean,
): { graph: Resource[]; kept: string[] } {
  const made = listed.flatMap((each) => ofWorkloads(record, each) ?? []);
  const all = (wanted: Kind): Resource[] => made.filter(({ kind }) => kind === wanted);
  const addresses = all('publicIPAddresses');
  const balancers = all('loadBalancers').map((balancer) => ({ ...balancer, needs: addresses }));
  return {
    graph: [...addresses, ...balancers, ...(deleteDisks ? all('disks') : [])],
    kept: deleteDisks ? [] : all('disks').map(({ name }) => keptDisk(name)),
  };
}
