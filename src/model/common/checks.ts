import { LISTED, SlipwayError, someOf } from './errors';
import { closed } from './obstacle';
import type { Obstacle } from './obstacle';

export const CHECKS = [
  'version',
  'vm-image',
  'host-login',
  'host-in-use',
  'host-system',
  'host-resources',
  'host-ports',
  'host-clock',
  'host-identity',
  'host-network',
  'spare-host',
  'binaries',
  'container-images',
  'kubeadm-config',
  'hand-edits',
  'container-runtime',
  'etcd-version',
  'etcd-health',
  'node-health',
  'size',
  'quota',
  'addresses',
  'network',
  'egress',
  'allowed-cidrs',
  'identity',
  'addons',
  'host-secrets',
  'notifications',
  'network-policy',
  'removed-apis',
  'budgets',
  'pod-data',
  'local-data',
  'backup',
  'window',
  'webhooks',
  'certificates',
  'adoption',
] as const;

export type CheckName = (typeof CHECKS)[number];
export type SkippedChecks = (CheckName | 'all')[];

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
  /** Set if continuing would put data at risk. A check without this is also skipped by `all` and by any force. */
  skippable?: 'by name' | 'never';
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

/** A list with the item if the condition holds, and an empty one otherwise. */
export function when<T>(isSo: unknown, item: T): T[] {
  return isSo ? [item] : [];
}

/** Merges the findings that have the worst status. Returns `otherwise` if none is a failure or a warning. */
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

export function isSkipped(
  skipped: SkippedChecks,
  { name, skippable }: Pick<NamedFinding, 'name' | 'skippable'>,
): boolean {
  return skippable !== 'never' && (skipped.includes(name) || (!skippable && skipped.includes('all')));
}

export function resultsOf(findings: NamedFinding[], skipped: SkippedChecks): CheckResult[] {
  return CHECKS.flatMap((check) => findings.filter(({ name }) => name === check)).map(
    ({ name, status, evidence, remedy, skippable }) => ({
      name,
      status: status === 'failed' && isSkipped(skipped, { name, skippable }) ? 'skipped' : status,
      evidence,
      remedy,
    }),
  );
}

export function firstFailed(checks: CheckResult[]): CheckResult | undefined {
  return checks.find(({ status }) => status === 'failed');
}

/** The obstacle that the first failed check puts in an operation's way. */
export function checkObstacle(
  cluster: string,
  findings: NamedFinding[],
  skipped: SkippedChecks,
): Obstacle | undefined {
  const first = firstFailed(resultsOf(findings, skipped));
  if (!first) return undefined;
  const { name, evidence, remedy } = first;
  const { skippable } = findings.find((finding) => finding.name === name) ?? {};
  const wayPast = {
    always: ` To go on all the same, send force or skip the check ${name}.`,
    'by name': ` To go on all the same, run slipway force ${cluster} --check ${name}, or start with --skip-check ${name}.`,
    never: '',
  }[skippable ?? 'always'];
  return closed(`Check ${name} failed for cluster ${cluster}: ${evidence}`, `${remedy}${wayPast}`, {
    forcible: !skippable,
  });
}

export function assertNoneFinal(cluster: string, findings: NamedFinding[], skipped: SkippedChecks): void {
  const reasons = findings
    .filter((finding) => finding.final && !isSkipped(skipped, finding))
    .map(
      ({ name, evidence, remedy, skippable }) =>
        `Check ${name} failed for cluster ${cluster}: ${evidence} ${remedy} ${skippable === 'never' ? 'Nothing skips this check.' : `To go on all the same, skip the check ${name}.`}`,
    );
  if (reasons.length > 0) throw new SlipwayError('InvalidInput', reasons.join('\n'));
}

/** The checks that apply to an operation, all started at once. */
export type Checks = Partial<Record<CheckName, Promise<Finding> | Finding>>;
