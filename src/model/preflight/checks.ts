import { SlipwayError } from '../errors';
import { closed } from '../gate';
import type { Obstacle } from '../gate';
import { LISTED, someOf } from '../lists';

export const CHECKS = [
  'version',
  'vm-image',
  'binaries',
  'container-images',
  'kubeadm-config',
  'etcd-version',
  'etcd-health',
  'node-health',
  'size',
  'quota',
  'addresses',
  'network',
  'egress',
  'addons',
  'removed-apis',
  'budgets',
  'pod-data',
  'backup',
  'window',
  'webhooks',
  'certificates',
  'adoption',
] as const;

export type CheckName = (typeof CHECKS)[number];
export type SkippedChecks = CheckName[] | 'all';

export interface CheckResult {
  name: CheckName;
  /** `skipped` is a check that failed, and that the operator has chosen to ignore. */
  status: 'passed' | 'warning' | 'failed' | 'skipped';
  evidence: string;
  remedy: string | null;
}

/** What one check has found. */
export interface Finding extends Omit<CheckResult, 'name'> {
  /** The request itself is at fault, so waiting would not help. */
  final?: boolean;
}

export type NamedFinding = Finding & { name: CheckName };

export function passed(evidence: string): Finding {
  return { status: 'passed', evidence, remedy: null };
}

export function warning(evidence: string, remedy: string): Finding {
  return { status: 'warning', evidence, remedy };
}

export function failed(evidence: string, remedy: string): Finding {
  return { status: 'failed', evidence, remedy };
}

export function refused(evidence: string, remedy: string): Finding {
  return { ...failed(evidence, remedy), final: true };
}

/** The worst of several findings, with the evidence of all that are as bad. */
export function worstOf(findings: Finding[], otherwise: Finding): Finding {
  const worst = ['failed', 'warning']
    .map((status) => findings.filter((finding) => finding.status === status))
    .find(({ length }) => length > 0);
  if (!worst?.[0]) return otherwise;
  return {
    status: worst[0].status,
    evidence: someOf([...new Set(worst.map(({ evidence }) => evidence))], ' '),
    remedy: [...new Set(worst.map(({ remedy }) => remedy))].slice(0, LISTED).join(' '),
    final: worst.some(({ final }) => final),
  };
}

export function isSkipped(skipped: SkippedChecks, name: CheckName): boolean {
  return skipped === 'all' || skipped.includes(name);
}

export function resultsOf(findings: NamedFinding[], skipped: SkippedChecks): CheckResult[] {
  return CHECKS.flatMap((check) => findings.filter(({ name }) => name === check)).map(
    ({ name, status, evidence, remedy }) => ({
      name,
      status: status === 'failed' && isSkipped(skipped, name) ? 'skipped' : status,
      evidence,
      remedy,
    }),
  );
}

export function firstFailed(checks: CheckResult[]): CheckResult | undefined {
  return checks.find(({ status }) => status === 'failed');
}

export function checkObstacle(cluster: string, { name, evidence, remedy }: CheckResult): Obstacle {
  return closed(
    `Check ${name} failed for cluster ${cluster}: ${evidence}`,
    `${remedy} To go on all the same, send force or skip the check ${name}.`,
    { forcible: true },
  );
}

export function assertNoneFinal(cluster: string, findings: NamedFinding[], skipped: SkippedChecks): void {
  const reasons = findings
    .filter(({ name, final }) => final && !isSkipped(skipped, name))
    .map(
      ({ name, evidence, remedy }) =>
        `Check ${name} failed for cluster ${cluster}: ${evidence} ${remedy} To go on all the same, skip the check ${name}.`,
    );
  if (reasons.length > 0) throw new SlipwayError('InvalidInput', reasons.join('\n'));
}
