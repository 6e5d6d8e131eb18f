import type { V1Node } from '@kubernetes/client-node';
import stableJson from 'fast-json-stable-stringify';
import countBy from 'lodash/countBy';
import groupBy from 'lodash/groupBy';
import kebabCase from 'lodash/kebabCase';
import pickBy from 'lodash/pickBy';
import sortBy from 'lodash/sortBy';
import { poolName, roleOf } from '../common/names';
import { KUBELET_DOCUMENT, KUBELET_DROP_INS } from '../kubernetes/node-defaults';
import { userMetadataOf } from '../kubernetes/node-metadata';
import { LABELS } from '../kubernetes/nodes';
import type { ListedHost } from '../spec/inventory-schema';
import { MAX_POOLS } from '../spec/schema';
import { commonTo, runningValues } from './differences';
import type { Difference } from './differences';
import { kubeletVersionOf } from './survey';
import type { HostSurvey } from './survey';

// Groups a running cluster's agents into pools.

export interface Agent {
  node: V1Node;
  listed: ListedHost;
  /** What its kubelet has that the cluster's stored settings lack. */
  kubeletEdits: Difference[];
}

const ROLE = 'node-role.kubernetes.io/';

/** A name that no host has a drop-in of yet, so that none is overwritten. */
export function freeDropInName(hosts: HostSurvey[]): string {
  const taken = new Set(hosts.flatMap(({ kubeletDropIns }) => kubeletDropIns));
  let number = 50;
  while (taken.has(`${number}-inherited.conf`)) number++;
  return `${number}-inherited.conf`;
}

/** The drop-in that keeps these edits when kubeadm rewrites the kubelet's own file. */
export function kubeletDropIn(name: string, edits: Difference[]): { hostConfiguration?: object } {
  const content = `${JSON.stringify({ ...KUBELET_DOCUMENT, ...runningValues(edits) }, null, 2)}\n`;
  return edits.length > 0
    ? { hostConfiguration: { files: [{ path: `${KUBELET_DROP_INS}/${name}`, content }] } }
    : {};
}

/** The keys of the labels that name single machines, such as a serial number. They stay on their Nodes. */
function identifyingKeys(agents: Agent[]): string[] {
  const labels = agents.flatMap(({ node }) => Object.entries(userMetadataOf(node).labels));
  return Object.entries(groupBy(labels, 0)).flatMap(([key, all]) =>
    all.length > 2 && Object.keys(countBy(all, 1)).length === all.length ? key : [],
  );
}

function groupsOf(agents: Agent[]): Agent[][] {
  const identifying = identifyingKeys(agents);
  const grouped = (isCompared: (label: string) => boolean): Agent[][] =>
    Object.values(
      groupBy(agents, ({ node, kubeletEdits }) => {
        const { labels, taints } = userMetadataOf(node);
        return stableJson([
          ...[node.metadata?.labels?.[LABELS.pool], kubeletVersionOf(node), runningValues(kubeletEdits)],
          ...[pickBy(labels, (_value, key) => isCompared(key)), sortBy(taints, 'key', 'effect')],
        ]);
      }),
    );
  const byAllLabels = grouped((key) => !identifying.includes(key));
  return byAllLabels.length <= MAX_POOLS ? byAllLabels : grouped((key) => key.startsWith(ROLE));
}

/** Names a pool after its former name, its role, its taint or its label, whichever first makes a name. */
function nameFor({ node }: Agent, labels: Record<string, string>, taken: Set<string>): string {
  const words = [
    node.metadata?.labels?.[LABELS.pool],
    ...Object.keys(labels).map((key) => (key.startsWith(ROLE) ? key.slice(ROLE.length) : undefined)),
    ...userMetadataOf(node).taints.flatMap(({ key, value }) => [value, key]),
    ...Object.entries(labels).flatMap(([key, value]) => [value, key]),
  ];
  const stem =
    words
      .map((word) =>
        poolName.safeParse(word).success ? String(word) : kebabCase(word?.replace(/.*\//, '')).slice(0, 16),
      )
      .find(
        (word) =>
          poolName.safeParse(word).success && roleOf(word) === 'agent' && !/^(true|false|yes|no)$/.test(word),
      ) ?? 'default';
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem.slice(0, 16)}-${number}`;
  taken.add(name);
  return name;
}

/** Agents share a pool if they have the same version, labels, taints and settings of the kubelet. */
export function poolsFor(agents: Agent[], mastersVersion: string, dropInName: string): object[] {
  const taken = new Set<string>();
  return groupsOf(agents).flatMap((group) => {
    const [first] = group;
    if (!first) return [];
    const labels = Object.fromEntries(
      commonTo(group.map(({ node }) => Object.entries(userMetadataOf(node).labels))),
    );
    const { taints } = userMetadataOf(first.node);
    const version = kubeletVersionOf(first.node);
    return {
      name: nameFor(first, labels, taken),
      ...(version !== mastersVersion && { version }),
      ...(Object.keys(labels).length > 0 && { labels }),
      ...(taints.length > 0 && { taints }),
      ...kubeletDropIn(dropInName, first.kubeletEdits),
      hosts: group.map(({ listed }) => listed),
    };
  });
}
