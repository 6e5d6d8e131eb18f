import groupBy from 'lodash/groupBy';
import type { Discovery } from '../../activities/takeover/discover';
import type { Finding } from '../../model/common/checks';
import { HAND_EDIT_REMEDY } from '../../model/takeover/comparison';

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', title, ...lines.map((line) => `  ${line.replaceAll('\n', '\n    ')}`)] : [];
}

/** A remedy that several findings share is given once, after them. */
function findings(title: string, all: Finding[]): string[] {
  const lines = Object.values(groupBy(all, ({ evidence, remedy }) => remedy ?? evidence)).flatMap((alike) => [
    ...alike.map(({ status, evidence }) => `${status.padEnd(7)}  ${evidence}`),
    ...(alike[0]?.remedy ? [`${''.padEnd(7)}  ${alike[0].remedy}`] : []),
  ]);
  return section(title, lines);
}

function verdictOf({ refusals, unexplained }: Discovery): string {
  if (refusals.length > 0) return 'Slipway cannot take this cluster over as it is.';
  return unexplained.length > 0
    ? `Slipway would not take this cluster over before those differences are explained. ${HAND_EDIT_REMEDY}`
    : 'Slipway can take this cluster over. Save the spec, and run: slipway adopt -f FILE';
}

export function describeDiscovery(discovery: Discovery): string {
  const { report, refusals, unexplained } = discovery;
  return [
    ...findings('Health', report.health),
    ...findings('Certificates', report.certificates),
    ...findings('Versions', report.versions),
    ...findings('etcd', report.etcd),
    ...findings('Missing protections', report.protections),
    ...section('Not in the spec, and left as it is', report.notCarriedOver),
    ...section('Not in the spec, and lost at an upgrade', unexplained),
    ...section(
      'Refused',
      refusals.map(({ name, reason, remedy }) => `${name}: ${reason} ${remedy}`),
    ),
    '',
    `Nothing was changed. ${verdictOf(discovery)}`,
  ].join('\n');
}
