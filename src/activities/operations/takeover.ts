import { randomUUID } from 'node:crypto';
import { cancellationSignal } from '@temporalio/activity';
import { assertCreated } from '../../model/cluster/guards';
import type { ClusterRecord } from '../../model/cluster/record';
import { assertCanCarry } from '../../model/cluster/shared-parts';
import { assertNoneFinal, resultsOf } from '../../model/common/checks';
import type { CheckResult, NamedFinding, SkippedChecks } from '../../model/common/checks';
import { messageOf, SlipwayError } from '../../model/common/errors';
import { MASTER_POOL } from '../../model/common/names';
import { assertFollowable } from '../../model/spec/defaults';
import { inventoryOf } from '../../model/spec/inventory';
import { handEditsFinding, unexplainedInConfigMaps } from '../../model/takeover/comparison';
import { misdescriptionsIn, takeoverRecord } from '../../model/takeover/record';
import { refusalsOf, silenceOf } from '../../model/takeover/refusals';
import { backupFinding } from '../context/backups';
import { markNodes } from '../flavors/k8s/inherited';
import { Cluster } from '../reconcile/cluster';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { templateId } from '../runtime/template-id';
import { findUnexplained } from '../takeover/compare';
import { Surveyor } from '../takeover/surveyor';
import { custodyOf, onEveryHost } from './custody';

// Takes over a cluster that someone else has built.

const MOST_REFUSALS_SHOWN = 30;

function refused(cluster: string, reasons: string[]): SlipwayError {
  const shown = reasons.slice(0, MOST_REFUSALS_SHOWN);
  return new SlipwayError(
    'InvalidInput',
    [`Cluster ${cluster} cannot be taken over. Nothing was changed.`, ...shown].join('\n'),
  );
}

/**
 * Checks a running cluster against its spec, and drafts its record. Changes nothing. `claimedAs` is the ID that an
 * earlier attempt has left on some hosts.
 */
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

export const takeoverSteps = { isTakingOver, inheritHosts, finishTakeover };
