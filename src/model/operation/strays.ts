import { inServiceCount } from '../cluster/node';
import type { NodeState, Observation } from '../cluster/node';
import type { ClusterRecord } from '../cluster/record';
import { STALE_TAINT } from '../kubernetes/nodes';
import { poolsOf } from '../spec/cluster-spec';

/** More names would not fit in the record's list of recent operations. */
const MOST_NAMED = 100;

function whyStray(node: NodeState, isSpare: boolean): string | undefined {
  if (node.vm === 'unrecognised') return "lacks the cluster's tags, and may be half made";
  if (node.vm === 'absent' || node.retirement === 'leaving') return 'is half removed';
  if (node.joinStage !== 'valid') return 'is half made';
  if (node.retirement === 'updating' || node.retirement === 'patching') return 'is cordoned and half updated';
  if (node.retirement) return 'is cordoned';
  if (isSpare) return 'is a spare';
  return node.hasStaleTaint ? `has the taint ${STALE_TAINT.key}` : undefined;
}

function listed(all: string[]): string {
  return `${all.slice(0, MOST_NAMED).join(', ')}${all.length > MOST_NAMED ? ` and ${all.length - MOST_NAMED} more` : ''}`;
}

/** The `left` entry for the nodes that an operation was working on, for when their state cannot be read. */
export function unseenStrays(names: string[]): string[] {
  return names.length > 0
    ? [`node ${listed([...new Set(names)])}, which may be a spare, half made or half removed.`]
    : [];
}

/** The `left` entry for an unfinished upgrade's spares, in pools that a successful operation did not change. */
export function sparesOfOthers({ spec }: ClusterRecord, nodes: NodeState[]): string[] {
  const names = new Set(nodes.map(({ name }) => name));
  const spares = nodes.filter(({ replaces = '' }) => names.has(replaces)).map(({ name }) => name);
  return spares.length > 0
    ? [
        `node ${spares.slice(0, MOST_NAMED).join(', ')}, a spare of an unfinished upgrade. Finish that with: slipway upgrade ${spec.name}`,
      ]
    : [];
}

/**
 * Safety rule 5 in docs/architecture.md: lists what a wind-down could not clean up, as entries of
 * `left`. `touched` names the nodes that the operation was working on, which is the only clue if the
 * cluster is unreachable.
 */
export function straysOf(record: ClusterRecord, observation: Observation, touched: string[]): string[] {
  const { nodes, vacancies = [], unreachable } = observation;
  const names = new Set(nodes.map(({ name }) => name));
  const byReason = new Map<string, string[]>();
  for (const node of nodes) {
    const isSpare = names.has(node.replaces ?? '');
    const isUnknown =
      isSpare || node.vm === 'absent' || touched.includes(node.name) || node.epoch === record.holder?.epoch;
    const why = unreachable ? isUnknown && 'may be half made or half removed' : whyStray(node, isSpare);
    if (why) byReason.set(why, [...(byReason.get(why) ?? []), node.name]);
  }
  const overfull = poolsOf(record.spec).filter(
    ({ name, count }) => inServiceCount(name, observation) > count,
  );
  return [
    ...[...byReason].map(([why, some]) => `node ${listed(some)}, which ${why}.`),
    ...overfull.map(({ name, count }) => `pool ${name}, with more than its ${count} nodes.`),
    ...(vacancies.length > 0
      ? [
          `the labels and taints that are kept for the replacement of ${listed(vacancies.map(({ name }) => name))}.`,
        ]
      : []),
  ];
}
