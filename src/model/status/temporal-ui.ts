import { operationsIn } from '../cluster/lease';
import type { ClusterRecord } from '../cluster/record';
import { describeMember, describeStage } from '../fleet/state';
import type { FleetProgress } from '../fleet/state';
import type { Progress } from '../operation/progress';
import { describeChange } from '../spec/changes';
import { poolsOf } from '../spec/cluster-spec';
import { hasInventory } from '../spec/inventory';
import { summaryOf } from './summary';

/** Wraps text in a Markdown code span, so that users' text is shown literally. Unlike a code block, a span wraps. */
function verbatim(line: string): string {
  const longest = (line.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const fence = '`'.repeat(longest + 1);
  return `${fence} ${line} ${fence}`;
}

function listed(text: string): string {
  const lines = text.split(/[\r\n]+/).filter((line) => line.trim() !== '');
  return `- ${lines.map(verbatim).join('\\\n  ')}`;
}

/** An operation's progress, in Markdown, for Temporal's UI. */
export function detailsOf({
  cluster,
  type,
  phase,
  stage,
  waitingFor,
  nodes,
  checks,
  changes = [],
  notice,
  ...counts
}: Progress): string {
  const sections: [string, string[]][] = [
    ['Waiting for', waitingFor ? [waitingFor.reason, waitingFor.remedy] : []],
    [
      'Nodes',
      nodes.map(
        ({ name, step, since, waitingFor: wait }) =>
          `${name}: ${step} since ${since}${wait && wait.reason !== waitingFor?.reason ? `. ${wait.reason}` : ''}`,
      ),
    ],
    [
      'Checks',
      checks
        .filter(({ status }) => status !== 'passed')
        .map(({ name, status, evidence }) => `${name}, ${status}: ${evidence}`),
    ],
    ['Changes', changes.map(describeChange)],
    ['Notice', notice ? [notice] : []],
    ['Warnings', counts.warnings],
    ['Left', counts.left],
  ];
  return markdown(
    `**The ${type} of ${cluster}: ${phase}.** ${stage}. Nodes created: ${counts.nodesCreated}, deleted: ${counts.nodesDeleted}${counts.nodesUpdated ? `, updated in place: ${counts.nodesUpdated}` : ''}.`,
    sections,
  );
}

/** A cluster's record, in Markdown, for Temporal's UI. */
export function recordDetails(record: ClusterRecord): string {
  const { name, state, location, kubernetesVersion, flavor } = summaryOf(record);
  const { operations, autoscaler, troubles = {} } = record;
  const kind = kubernetesVersion ? `Kubernetes ${kubernetesVersion}` : `Flavor ${flavor}`;
  return markdown(`**Cluster ${name}: ${state} when last seen.** ${kind}, in ${location}.`, [
    [
      'Pools',
      hasInventory(record.spec)
        ? poolsOf(record.spec).flatMap(({ name, hosts }) =>
            hosts ? `${name}: ${hosts.length} of your hosts` : [],
          )
        : poolsOf(record.spec).map(
            ({ name, count }) => `${name}: ${count} of ${record.pools[name]?.template.size}`,
          ),
    ],
    [
      'Under way',
      operationsIn(record).map((each) => `${each.type} ${each.workflowId}, since ${each.startedAt}`),
    ],
    [
      'Trouble',
      Object.entries(troubles).flatMap(([kind, trouble]) =>
        trouble ? `${kind}, since ${trouble.since}: ${trouble.reason}` : [],
      ),
    ],
    ['Autoscaling', autoscaler?.decisions.slice(-5).map(({ at, message }) => `${at} ${message}`) ?? []],
    [
      'Recent operations',
      operations
        .map(({ type, workflowId, outcome, endedAt }) => `${endedAt} ${type} ${workflowId}: ${outcome}`)
        .reverse(),
    ],
  ]);
}

/** A fleet's progress, in Markdown, for Temporal's UI. */
export function fleetDetails({ phase, stage, stages, waitingFor, notice }: FleetProgress): string {
  return markdown(`**The upgrade of the fleet: ${phase}.** Stage ${stage}.`, [
    ['Waiting for', waitingFor ? [waitingFor.reason, waitingFor.remedy] : []],
    ['Notice', notice ? [notice] : []],
    ...stages.map((each): [string, string[]] => [describeStage(each), each.clusters.map(describeMember)]),
  ]);
}

function markdown(headline: string, sections: [title: string, lines: string[]][]): string {
  return [
    headline,
    ...sections
      .filter(([, lines]) => lines.length > 0)
      .map(([title, lines]) => `**${title}**\n\n${lines.map(listed).join('\n')}`),
  ].join('\n\n');
}

/** Keyword search attributes, for finding clusters and operations in Temporal's UI. The namespace needs them all. */
export const SEARCH_ATTRIBUTES = [
  'SlipwayCluster',
  'SlipwayState',
  'SlipwayVersion',
  'SlipwayPhase',
] as const;

export type Keywords = Partial<Record<(typeof SEARCH_ATTRIBUTES)[number], string>>;

export function clusterKeywords(record: ClusterRecord): Keywords {
  const { name, state, kubernetesVersion } = summaryOf(record);
  return { SlipwayCluster: name, SlipwayState: state, SlipwayVersion: kubernetesVersion ?? undefined };
}

export function operationKeywords({ cluster, phase }: Progress): Keywords {
  return { SlipwayCluster: cluster, SlipwayPhase: phase };
}
