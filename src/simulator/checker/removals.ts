import type { Change } from '../changes';
import { isDaemon, isFinished, isMirror, isReady } from '../site/objects';
import type { NodeTerm } from '../site/objects';
import type { SiteState } from '../site/state';
import { all } from '../site/storage';
import { isStarting, MASTERS, nameOf, nodeOf, placeOf } from './facts';
import type { Facts, Vm } from './facts';
import { includes } from './orders';
import type { OrderBook } from './orders';

/** The running VMs that a change has stopped or deleted, or whose Node it has deleted. */
function takenBy(before: Facts, after: Facts): Vm[] {
  const now = new Map(after.vms.map((vm) => [vm.name, vm]));
  return before.vms.filter(
    ({ name, running }) =>
      running && (!now.get(name)?.running || (nodeOf(before, name) && !nodeOf(after, name))),
  );
}

/** Rule 8: a running, joined node is removed only if this operation's own request calls for it. */
export function causeObjections(
  { before, after, whole }: { before: Facts; after: Facts; whole: () => Facts },
  orders: OrderBook,
  wasThere: (vm: Vm) => boolean,
  lost: Vm[],
): string[] {
  return takenBy(before, after).flatMap((vm) => {
    const { tearDown, stop, restore, plain, causes } = orders.get(vm.cluster) ?? {};
    const node = nodeOf(before, vm.name);
    const hasJoined = plain
      ? vm.host?.scripts?.some(({ name }) => name === 'configure')
      : node && !isStarting(node);
    const isAlive = plain || (node !== undefined && isReady(node) && (vm.pool !== MASTERS || vm.etcdRuns));
    if (tearDown || stop || restore || !hasJoined || !isAlive || !wasThere(vm)) return [];
    if (includes(causes?.replaced, vm.pool) || includes(causes?.named, vm.name)) return [];

    const count = causes?.lowered[vm.pool ?? ''];
    if (count === undefined) return `${vm.name} was removed, and nothing that was asked for explains that`;
    // Someone else can delete a node while this one drains, so such nodes still count.
    const remaining = [...whole().vms.filter(({ doomed }) => !doomed), ...lost]
      .filter((each) => each.cluster === vm.cluster && each.pool === vm.pool && each.name !== vm.name)
      .map(({ name }) => name);
    return new Set(remaining).size < count
      ? `${vm.name} was removed, and its pool is now below the ${count} asked for`
      : [];
  });
}

/** Rule 9: a disk with local data is deleted only if that loss was accepted. `held` describes each node's data. */
export function dataObjections(
  before: Facts,
  after: Facts,
  orders: OrderBook,
  held: Map<string, string>,
): string[] {
  const isGoing = ({ resources }: Facts, key: string): boolean =>
    (resources[key]?.provisioningState ?? 'Deleting') === 'Deleting';
  return Object.entries(before.resources).flatMap(([key, resource]) => {
    if (held.size === 0 || isGoing(before, key) || !isGoing(after, key)) return [];
    const { storageProfile } = resource.properties as {
      storageProfile?: { osDisk: { deleteOption?: string } };
    };
    const takesDisk = resource.type.endsWith('/disks') || storageProfile?.osDisk.deleteOption === 'Delete';
    const node = nameOf(resource).replace(/-os$/, '');
    const { tearDown, losesData } = orders.get(placeOf(node).cluster) ?? {};
    const data = takesDisk && held.get(node);
    return data && !tearDown && !includes(losesData, node)
      ? `the disk of ${node} was deleted with ${data}`
      : [];
  });
}

/** The PersistentVolumes that are pinned to a node by its hostname, keyed by that node. */
export function localDataIn({ clusters }: SiteState): Map<string, string> {
  const held = new Map<string, string>();
  for (const cluster of Object.values(clusters))
    for (const { metadata, spec } of all(cluster, 'persistentvolumes')) {
      const { nodeAffinity } = spec as { nodeAffinity?: { required: { nodeSelectorTerms: NodeTerm[] } } };
      const requirements =
        nodeAffinity?.required.nodeSelectorTerms.flatMap((term) => term.matchExpressions ?? []) ?? [];
      for (const { key, values = [] } of requirements)
        if (key === 'kubernetes.io/hostname')
          for (const node of values) held.set(node, `the volume ${metadata.name}`);
    }
  return held;
}

/**
 * The hostPath folders outside /etc that pods can write to. The checker remembers these, because a drain removes
 * the pod but leaves the folder.
 */
export function foldersIn({ clusters }: Facts): [node: string, folder: string][] {
  return clusters
    .flatMap(({ pods }) => pods)
    .filter((pod) => !isDaemon(pod) && !isMirror(pod) && !isFinished(pod))
    .flatMap(({ spec: { nodeName = '', volumes = [], containers } }) =>
      volumes.flatMap(({ name, hostPath }): [string, string][] => {
        const isWritten = containers.some(({ volumeMounts = [] }) =>
          volumeMounts.some((each) => each.name === name && !each.readOnly),
        );
        return hostPath && isWritten && !hostPath.path.startsWith('/etc/')
          ? [[nodeName, `the folder ${hostPath.path}`]]
          : [];
      }),
    );
}

/** Rule 10: only an operation that is under way changes a cluster, and only with the owner's latest record. */
export function writerObjections({ target, kind }: Change, orders: OrderBook, ended: Set<string>): string[] {
  // Taking a backup and signing a kubeconfig's certificate need no lease.
  if (/read-snapshot|install-script|certificatesigningrequests/.test(kind)) return [];
  const isAbout = (cluster = ''): boolean => `${target}-`.startsWith(`${cluster}-`);
  const disowned = [...orders].find(
    ([cluster, { isDisowned }]) => isDisowned && (orders.size === 1 || isAbout(cluster)),
  );
  if (disowned) return [`cluster ${disowned[0]} was changed by a record that is not its latest`];
  // A defragmentation needs no lease either, but only the owner may run it.
  if (/^etcd-(compact|defragment|disarm)$/.test(kind)) return [];
  const idle = [...orders.keys()].some(isAbout) ? undefined : [...ended].find(isAbout);
  return idle === undefined ? [] : [`cluster ${idle} was changed with no operation under way`];
}
