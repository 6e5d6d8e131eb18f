import type {
  CheckResult,
  Checkup,
  Deletion,
  PlannedStage,
  PlannedStep,
  RestorePreview,
  SpecChange,
  UpgradePlan,
} from '../client';
import { describeLocalData } from '../model/kubernetes/local-data';
import type { DataLoss } from '../model/preflight/workloads';
import { describeChange } from '../model/spec/changes';
import type { VerifyCheck } from '../model/verify/checks';

export function checkLine({ name, status, evidence, remedy }: CheckResult | Checkup | VerifyCheck): string {
  return `${name}, ${status}: ${evidence}${remedy === null ? '' : ` ${remedy}`}`;
}

export function describeChanges(changes: SpecChange[]): string {
  return section('Changes', changes.map(describeChange));
}

/** Formats a dry run's plan as text. */
export function describePlan(
  { hops, stages, peak, dataLoss, checks, hazards = [], ready }: UpgradePlan,
  changes?: SpecChange[],
): string {
  return [
    ...(changes ? [describeChanges(changes)] : []),
    ...(hops.length > 0 ? [`Hops: ${hops.join(', ')}`] : []),
    ...stages.map(describeStage),
    `At the peak: ${peak.vms} more VMs and ${peak.cores} more cores than now.`,
    section('Data that would be lost', dataLoss.map(describeLoss)),
    section('Checks', checks.map(checkLine)),
    ...(hazards.length > 0 ? [section('It needs confirmation', hazards)] : []),
    `Nothing was changed. ${ready ? 'Nothing stands in the way.' : 'This run would be stopped as shown above.'}`,
  ].join('\n\n');
}

export function describeDeletion({ deletes, releases, keeps }: Deletion): string {
  return [
    section('It would delete', deletes),
    ...(releases.length > 0
      ? [section("It would detach the cluster's route table, security group or NAT gateway from", releases)]
      : []),
    section('It would keep', keeps),
    'Nothing was changed.',
  ].join('\n\n');
}

const ETCD_STATES: Record<RestorePreview['etcd'], string> = {
  serving: 'has a quorum, so a restore would be refused now',
  lost: 'is lost',
  unknown: 'is not known to be lost',
};

export function describeRestore(
  cluster: string,
  { backup, etcd, steps, checks, obstacles }: RestorePreview,
): string {
  return [
    ...(backup
      ? [
          `It would use backup ${backup.id}, of Kubernetes ${backup.kubernetesVersion}. That was read whole, and is intact.`,
        ]
      : []),
    `The etcd of ${cluster} ${ETCD_STATES[etcd]}.`,
    section(
      etcd === 'lost' ? 'A restore would' : 'If etcd were lost, a restore would',
      steps.map((step, index) => `${index + 1}. ${step}`),
    ),
    section('Checks', checks.map(checkLine)),
    ...(obstacles.length > 0 ? [section('In the way', obstacles)] : []),
    'Nothing was changed.',
  ].join('\n\n');
}

function describeLoss({ pod, node, kind, volume = '', policy }: DataLoss): string {
  if (kind === 'localData')
    return `${describeLocalData({ node, volume, pod })} is on the disk of ${node}, and would ${policy === 'block' ? 'block its removal' : 'be deleted with it'}`;
  return `${pod} on ${node} ${kind === 'emptyDir' ? 'has emptyDir data' : 'has no controller'}, and would ${policy === 'block' ? 'block the drain' : 'be evicted'}`;
}

function describeStage({ title, stale, waves, canaries, obstacle }: PlannedStage): string {
  return section(title, [
    ...stale.map(({ node, reasons }) => `${node}: ${reasons.join('; ')}`),
    ...waves.map((steps, index) => `${index + 1}. ${steps.map(describeStep).join(', ')}`),
    ...(canaries.length > 0 ? [`It pauses after the canaries of pool ${canaries.join(', ')}.`] : []),
    ...(obstacle ? [`It would block: ${obstacle.reason} ${obstacle.remedy}`] : []),
  ]);
}

function describeStep({ action, node, zone, replaces, cause }: PlannedStep): string {
  const made = [zone && `in zone ${zone}`, replaces && `for ${replaces}`];
  return [action, node, ...(action === 'create' ? made : [cause && `(${cause})`])].filter(Boolean).join(' ');
}

function section(title: string, lines: string[]): string {
  return lines.length === 0 ? `${title}: none.` : [`${title}:`, ...lines].join('\n  ');
}
