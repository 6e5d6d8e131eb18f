import { createHash } from 'node:crypto';
import { rootIdOf } from '../arm/ids';
import type { Faults } from '../faults';
import { CLUSTER_TAG, MASTERS, nameOf, NODE_TAG, nodeOf, vmOfMember } from './facts';
import type { Facts, Vm } from './facts';
import type { Orders } from './orders';
import { etcdOf } from './quorum';

export interface Stray {
  /** The name of the node, pool or resource, as `left` would list it. */
  name: string;
  what: string;
  /** The leftover is visible only in Kubernetes or etcd, not in Azure. */
  isInCluster?: boolean;
}

/** Rule 5: lists the leftovers that a finished operation should have removed. */
export function straysOf(
  facts: Facts,
  cluster: string,
  { tearDown, plain, pools }: Orders,
  isTheirs: (key: string) => boolean,
  isListed: (name: string) => boolean,
): Stray[] {
  const owned = Object.entries(facts.resources).filter(
    ([key]) => facts.resources[rootIdOf(key)]?.tags?.[CLUSTER_TAG] === cluster && !isTheirs(key),
  );
  // Children that the worker added to others' resources name no cluster, so they count only if there is just one.
  const isAlone = Object.values(facts.resources).every(
    ({ tags }) => (tags?.[CLUSTER_TAG] ?? cluster) === cluster,
  );
  const added = Object.entries(facts.resources)
    .filter(([key]) => isAlone && isTheirs(rootIdOf(key)) && !isTheirs(key))
    .map(([, resource]) => resource);
  const vms = facts.vms.filter((vm) => vm.cluster === cluster);
  if (tearDown) {
    const groups = Object.values(facts.groups).filter(({ tags }) => tags?.[CLUSTER_TAG] === cluster);
    const roots = owned.filter(([key]) => key === rootIdOf(key)).map(([, resource]) => resource);
    const claimed = vms.flatMap(({ host }) => (host?.own ? host : []));
    return [...groups, ...roots, ...added, ...claimed].map((each) => ({
      name: nameOf(each),
      what: `${each.id} is still there`,
    }));
  }

  const hasVm = (name: string): boolean => vms.some((vm) => vm.name === name);
  const {
    nodes = [],
    members = [],
    configMaps = [],
  } = facts.clusters.findLast(({ name }) => name === cluster) ?? {};
  // An etcd member that never started has no name, so it is attributed to the master that was joining.
  const joining = vms.find(({ pool, host }) => pool === MASTERS && host?.joins && !host.setup?.member)?.name;
  const strays: Stray[] = [];
  const stray = (name: string, what: string): number => strays.push({ name, what });
  const strayInCluster = (name: string, what: string): number =>
    strays.push({ name, what, isInCluster: true });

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
    const own = vms.filter((vm) => vm.pool === pool && !isListed(vm.name));
    if (own.length > most)
      stray(`pool ${pool}`, `pool ${pool} has ${own.length} VMs, and should have ${most}`);
  }
  for (const node of nodes) {
    const { name } = node.metadata;
    if (!hasVm(name)) strayInCluster(name, `Node ${name} has no VM`);
    if (node.spec.unschedulable) strayInCluster(name, `Node ${name} is cordoned`);
    for (const { key } of node.spec.taints ?? [])
      if (key.startsWith('slipway/')) strayInCluster(name, `Node ${name} has the taint ${key}`);
  }
  for (const name of configMaps.filter((each) => each.startsWith('slipway-')))
    strayInCluster(name.replace(/^slipway-node-/, ''), `ConfigMap ${name} is still there`);
  for (const { id, name, address, voting } of members)
    if (!voting || !vmOfMember(facts, id))
      strayInCluster(name || (joining ?? id), `the etcd member at ${address} has no VM or no vote`);
  return strays;
}

/** The cluster's join tokens, except those of the `excused` nodes. A token's ID is the end of its node name's hash. */
export function tokensOf({ clusters }: Facts, cluster: string, excused: string[]): string[] {
  const { secrets = [] } = clusters.findLast(({ name }) => name === cluster) ?? {};
  const idOf = (node: string): string =>
    BigInt(`0x${createHash('sha256').update(node).digest('hex')}`)
      .toString(36)
      .slice(-6);
  const excusedTokens = excused.map((node) => `bootstrap-token-${idOf(node)}`);
  return secrets.filter((name) => name.startsWith('bootstrap-token-') && !excusedTokens.includes(name));
}

function isAzureDown({ inForce }: Faults): boolean {
  return inForce.some(({ name, times }) => name === 'html-503' && times === undefined);
}

/** Whether the worker cannot reach either the cluster's API or Azure. */
export function isCutOff(facts: Facts, cluster: string, faults: Faults): boolean {
  const answers = ({ name, running, isTagged, host }: Vm): boolean =>
    running &&
    host?.running !== false &&
    isTagged &&
    !faults.on('host-key-changes', name) &&
    !faults.on('commands-hang', name);
  const inPool = (pool: string): Vm[] => facts.vms.filter((vm) => vm.cluster === cluster && vm.pool === pool);
  const takesWrites = facts.clusters.some(
    ({ id, name, hasAlarm }) => name === cluster && !hasAlarm && etcdOf(facts, id).hasQuorum,
  );
  const hasWayIn =
    inPool(MASTERS).some(({ host }) => host?.own) ||
    (!isAzureDown(faults) && inPool('gateway').some(answers));
  return !hasWayIn || !takesWrites || !inPool(MASTERS).some(answers);
}
