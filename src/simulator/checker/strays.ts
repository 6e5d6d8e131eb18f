import { rootIdOf } from '../arm/ids';
import { CLUSTER_TAG, nameOf, NODE_TAG, nodeOf, vmOfMember } from './facts';
import type { Facts } from './facts';
import type { Orders } from './orders';

export interface Stray {
  /** The node, pool or resource by which `left` would list it. */
  name: string;
  what: string;
}

/** Rule 5: what an operation that has ended should not have left. */
export function straysOf(
  facts: Facts,
  cluster: string,
  { tearDown, plain, pools }: Orders,
  isTheirs: (key: string) => boolean,
): Stray[] {
  const owned = Object.entries(facts.resources).filter(
    ([key]) => facts.resources[rootIdOf(key)]?.tags?.[CLUSTER_TAG] === cluster && !isTheirs(key),
  );
  // Nothing says for which cluster the worker has added these, so they count only while there is no other.
  const isAlone = Object.values(facts.resources).every(
    ({ tags }) => (tags?.[CLUSTER_TAG] ?? cluster) === cluster,
  );
  const added = Object.entries(facts.resources)
    .filter(([key]) => isAlone && isTheirs(rootIdOf(key)) && !isTheirs(key))
    .map(([, resource]) => resource);
  if (tearDown) {
    const groups = Object.values(facts.groups).filter(({ tags }) => tags?.[CLUSTER_TAG] === cluster);
    const roots = owned.filter(([key]) => key === rootIdOf(key)).map(([, resource]) => resource);
    return [...groups, ...roots, ...added].map((each) => ({
      name: nameOf(each),
      what: `${each.id} is still there`,
    }));
  }

  const vms = facts.vms.filter((vm) => vm.cluster === cluster);
  const hasVm = (name: string): boolean => vms.some((vm) => vm.name === name);
  const {
    nodes = [],
    members = [],
    configMaps = [],
  } = facts.clusters.find(({ name }) => name === cluster) ?? {};
  const strays: Stray[] = [];
  const stray = (name: string, what: string): number => strays.push({ name, what });

  for (const [, resource] of owned) {
    const isRoute = resource.type.endsWith('/routes');
    const node = isRoute ? nameOf(resource) : resource.tags?.[NODE_TAG];
    if (node !== undefined && !hasVm(node)) stray(node, `${resource.id} has no VM`);
  }
  for (const route of added.filter(({ type }) => type.endsWith('/routes'))) {
    const node = nameOf(route).replace(/-[^-]+$/, '');
    if (!hasVm(node)) stray(node, `${route.id} has no VM`);
  }
  for (const { name, pool } of vms)
    if (!plain && pool !== 'gateway' && !nodeOf(facts, name)) stray(name, `VM ${name} is not a node`);
  for (const [pool, { most }] of Object.entries(pools)) {
    const own = vms.filter((vm) => vm.pool === pool);
    if (own.length > most)
      stray(`${cluster}-${pool}`, `pool ${pool} has ${own.length} VMs, and should have ${most}`);
  }
  for (const node of nodes) {
    const { name } = node.metadata;
    if (!hasVm(name)) stray(name, `Node ${name} has no VM`);
    if (node.spec.unschedulable) stray(name, `Node ${name} is cordoned`);
    for (const { key } of node.spec.taints ?? [])
      if (key.startsWith('slipway/')) stray(name, `Node ${name} has the taint ${key}`);
  }
  for (const name of configMaps.filter((each) => each.startsWith('slipway-')))
    stray(name, `ConfigMap ${name} is still there`);
  for (const { id, name, address, voting } of members)
    if (!voting || !vmOfMember(facts, id))
      stray(name || `${cluster}-master`, `the etcd member at ${address} has no VM or no vote`);
  return strays;
}

export function tokensOf({ clusters }: Facts, cluster: string): string[] {
  const { secrets = [] } = clusters.find(({ name }) => name === cluster) ?? {};
  return secrets.filter((name) => name.startsWith('bootstrap-token-'));
}
