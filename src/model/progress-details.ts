import { describeChange } from './apply/changes';
import type { Progress } from './progress';

/** An indented block is shown as it is, whatever users' text it holds. */
function verbatim(lines: string[]): string {
  return lines
    .flatMap((line) => line.split(/\r\n?|\n/))
    .map((line) => `    ${line}`)
    .join('\n');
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
          `${name}: ${step} since ${since}${wait ? `. ${wait.reason}` : ''}`,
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
    ['Left', counts.left],
  ];
  return [
    `**The ${type} of ${cluster}: ${phase}.** ${stage}. Nodes created: ${counts.nodesCreated}, deleted: ${counts.nodesDeleted}.`,
    ...sections
      .filter(([, lines]) => lines.length > 0)
      .map(([title, lines]) => `**${title}**\n\n${verbatim(lines)}`),
  ].join('\n\n');
}
