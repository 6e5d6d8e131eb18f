import { randomUUID } from 'node:crypto';
import { cancellationSignal } from '@temporalio/activity';
import uniq from 'lodash/uniq';
import pLimit from 'p-limit';
import { assertCreated, assertNotBeingRestored } from '../../model/cluster/guards';
import type { Machine } from '../../model/cluster/node';
import type { ClusterRecord } from '../../model/cluster/record';
import { assertCanCarry } from '../../model/cluster/shared-parts';
import { assertNoneFinal, resultsOf } from '../../model/common/checks';
import type { CheckResult, NamedFinding, SkippedChecks } from '../../model/common/checks';
import { Blocked, messageOf, SlipwayError } from '../../model/common/errors';
import { MASTER_POOL } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import { assertFollowable } from '../../model/spec/defaults';
import { inventoryOf } from '../../model/spec/inventory';
import { handEditsFinding, unexplainedInConfigMaps } from '../../model/takeover/comparison';
import { misdescriptionsIn, takeoverRecord } from '../../model/takeover/record';
import { refusalsOf, silenceOf } from '../../model/takeover/refusals';
import { backupFinding } from '../context/backups';
import { markNodes, unmarkNodes } from '../flavors/k8s/inherited';
import type { Provider } from '../providers/provider';
import { Cluster } from '../reconcile/cluster';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { CONCURRENT_HOSTS } from '../runtime/concurrency';
import { templateId } from '../runtime/template-id';
import { findUnexplained } from '../takeover/compare';
import { Surveyor } from '../takeover/surveyor';

// Takes over a cluster that someone else has built, and lets go of a cluster.

const MOST_REFUSALS_SHOWN = 30;

function refused(cluster: string, reasons: string[]): SlipwayError {
  const shown = reasons.slice(0, MOST_REFUSALS_SHOWN);
  return new SlipwayError(
    'InvalidInput',
    [`Cluster ${cluster} cannot be taken over. Nothing was changed.`, ...shown].join('\n'),
  );
}

/** Checks a running cluster against its spec, and drafts its record. `claimedAs` is the ID from an earlier attempt. Changes nothing. */
export async function draftTakeover(
  services: Services,
  bare: ClusterRecord,
  claimedAs: string | undefined,
  skipped: SkippedChecks,
): Promise<{ record: ClusterRecord; checks: CheckResult[] }> {
  const { spec } = bare;
  const { name } = spec;
  assertFollowable(spec);
  const record = takeoverRecord({ ...bare, id: claimedAs ?? randomUUID() }, templateId);
  assertCanCarry(name, [spec, record]);

  const surveyor = new Surveyor(services.ssh, cancellationSignal());
  const listed = inventoryOf(spec);
  const masters = listed.filter(({ pool }) => pool === MASTER_POOL);
  const cluster = await Promise.any(masters.map((master) => surveyor.cluster(master))).catch(
    ({ errors }: AggregateError) => {
      throw refused(name, errors.map(messageOf));
    },
  );
  const { hosts, silent } = await surveyor.hosts(listed);
  const survey = {
    cluster,
    silent,
    hosts: hosts.map((host) =>
      host.managedAs === name && claimedAs ? { ...host, managedAs: undefined } : host,
    ),
  };
  const refusals = [...refusalsOf(survey), ...silenceOf(survey), ...misdescriptionsIn(spec, survey)];
  if (refusals.length > 0)
    throw refused(
      name,
      refusals.map((each) => `${each.name}: ${each.reason} ${each.remedy}`),
    );

  const unexplained = [
    ...unexplainedInConfigMaps(cluster, record),
    ...(await findUnexplained(surveyor, survey, record)),
  ];
  const findings: NamedFinding[] = [
    { ...handEditsFinding(unexplained), name: 'hand-edits' },
    { ...(await backupFinding(new Cluster(services, record), true)), name: 'backup' },
  ];
  assertNoneFinal(
    name,
    findings.map((finding) => ({ ...finding, final: finding.status === 'failed' })),
    skipped,
  );
  return { record, checks: resultsOf(findings, skipped) };
}

function custodyOf({ provider, name }: HeldCluster): NonNullable<Provider['custody']> {
  if (provider.custody) return provider.custody;
  throw new SlipwayError(
    'InvalidInput',
    `Cluster ${name} runs on machines that Slipway has made, and only a cluster on hosts of your own can be released. To move it to another Temporal namespace, run slipway adopt -f FILE --take-over there.`,
  );
}

/** Works on every host before it fails, so that one host does not hold up the others. */
async function onEveryHost<T>(cluster: HeldCluster, work: (machine: Machine) => Promise<T>): Promise<T[]> {
  const limit = pLimit(CONCURRENT_HOSTS);
  const results = (await cluster.provider.listMachines()).map((machine) => limit(work, machine));
  await Promise.allSettled(results);
  return Promise.all(results);
}

export function isTakingOver({ record }: HeldCluster): Promise<boolean> {
  if (record.unfinished === 'release') assertCreated(record);
  return Promise.resolve(record.unfinished === 'takeover');
}

/** Marks each host as the cluster's, and installs the tools that Slipway's script needs. */
export async function inheritHosts(cluster: HeldCluster): Promise<void> {
  await onEveryHost(cluster, async (machine) => {
    await custodyOf(cluster).takeOver(machine.name);
    await cluster.hosts.runJob(
      machine,
      'prepare-inherited',
      { files: [], packages: [] },
      'The installation of jq and curl',
    );
  });
}

export async function finishTakeover(cluster: HeldCluster): Promise<void> {
  await markNodes(cluster);
  await onEveryHost(cluster, ({ name }) => cluster.provider.annotate(name, 'joinStage', () => undefined));
  await cluster.amend({ unfinished: null });
}

export async function beginRelease(cluster: HeldCluster): Promise<void> {
  const { record } = cluster;
  custodyOf(cluster);
  if (!record.unfinished) assertCreated(record);
  assertNotBeingRestored(record);
  await cluster.amend({ unfinished: 'release' });
}

/** The way to the API leads through the masters' claims, so this cannot be repeated once one of those has ended. */
export async function releaseNodes(cluster: HeldCluster): Promise<string[]> {
  const { record, provider } = cluster;
  const masters = (await provider.listMachines()).filter(({ pool }) => pool === MASTER_POOL);
  const states = await Promise.all(masters.map((master) => provider.readMachine(master)));
  const hasAllMasters =
    masters.length >= record.spec.masters.count && states.every(({ vm }) => vm !== 'unrecognised');
  if (!record.spec.kubernetes || !hasAllMasters) return [];
  return unmarkNodes(cluster).catch((error: unknown) => {
    if (error instanceof SlipwayError) throw error;
    const remedy =
      "Fix that, or send force to leave Slipway's annotations on the Nodes, where they do no harm.";
    throw new Blocked(closed(`The Nodes cannot be changed: ${messageOf(error)}`, remedy, { forcible: true }));
  });
}

export async function releaseHosts(cluster: HeldCluster): Promise<string[]> {
  return uniq((await onEveryHost(cluster, ({ name }) => custodyOf(cluster).letGo(name))).flat());
}

export async function finishRelease(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ lifecycle: 'deleted' });
}

export const takeoverSteps = {
  isTakingOver,
  inheritHosts,
  finishTakeover,
  beginRelease,
  releaseNodes,
  releaseHosts,
  finishRelease,
};
