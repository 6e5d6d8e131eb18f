import { sleep } from '@temporalio/activity';
import pLimit from 'p-limit';
import {
  describeExpiry,
  expiresSoon,
  expiryBeforeStop,
  hasExpired,
  worthAsking,
} from '../../model/cluster/certificates';
import { claimedHosts } from '../../model/cluster/claims';
import { assertConfirmed, assertCreated, assertNotBeingRestored, refusal } from '../../model/cluster/guards';
import { isInService, isKeptOff } from '../../model/cluster/node';
import type { NodeState } from '../../model/cluster/node';
import { rolloutPolicyOf } from '../../model/cluster/record';
import { resultsOf, warning } from '../../model/common/checks';
import type { CheckResult, Finding, NamedFinding } from '../../model/common/checks';
import { messageOf, SlipwayError, someOf } from '../../model/common/errors';
import { MASTER_POOL } from '../../model/common/names';
import { closed, firstClosed } from '../../model/common/obstacle';
import type { Verdict } from '../../model/common/obstacle';
import { poolsOf } from '../../model/spec/cluster-spec';
import { poolsReady, whyOff } from '../../model/status/status';
import type { HeldCluster } from '../reconcile/cluster';
import { observe, observeMachines, observeEachMachine } from '../reconcile/observe';
import { CONCURRENT_HOSTS } from '../runtime/concurrency';
import { withoutSecrets } from '../runtime/redact';
import { untilOpen } from '../runtime/wait';
import { earliestOn } from './certificates';

/** Warns of anything that could keep the cluster from starting again. The warnings never block the stop. */
export async function checkStop(cluster: HeldCluster, confirm: string | null): Promise<CheckResult[]> {
  const { record, flavor, provider } = cluster;
  assertCreated(record);
  if (provider.whyCannotStop) throw refusal(record, provider.whyCannotStop);
  if (record.stopped) return [];
  const asked = { deed: 'Stopping', command: `slipway stop ${cluster.name}` };
  const hazards = record.spec.protected
    ? ['It is protected, and a stop ends all of its workloads at once.']
    : [];
  assertConfirmed(record, asked, hazards, confirm ?? undefined);
  const hazard = await restartHazards(cluster);
  const findings: NamedFinding[] = hazard ? [{ ...hazard, name: 'webhooks' }] : [];
  if (flavor.nodes.certificates) {
    const certificates = await earliestOn(cluster, await provider.listMachines());
    if (certificates) await cluster.amend({ certificates });
    findings.push({ ...expiryBeforeStop(certificates, Date.now()), name: 'certificates' });
  }
  return resultsOf(findings, []);
}

async function restartHazards(cluster: HeldCluster): Promise<Finding | undefined> {
  try {
    return await cluster.flavor.restartHazards?.(cluster);
  } catch (error) {
    return warning(
      `The cluster could not be asked: ${withoutSecrets(messageOf(error))}`,
      'No action is needed.',
    );
  }
}

/**
 * Marks the cluster as stopped. A start does this too, so that a node that is off is not mistaken for dead until
 * the start has finished. Resolves to whether the certificates have expired or are about to.
 */
export async function markStopped(cluster: HeldCluster): Promise<boolean> {
  assertCreated(cluster.record);
  assertNotBeingRestored(cluster.record);
  const { provider, record } = cluster;
  // Only a restore that was undone leaves hosts for a start. A needless one could leave the cluster marked as stopped.
  const isAnyHalted = claimedHosts(record).some(({ claim }) => claim.isHalted);
  if (provider.whyCannotStop && !record.stopped && !record.partlyOff && !isAnyHalted)
    throw refusal(record, provider.whyCannotStop);
  await cluster.amend({ stopped: true });
  const { certificates, spec } = cluster.record;
  // A cluster that was adopted while stopped has no recorded expiry, so assume that it needs a renewal.
  return certificates ? expiresSoon(certificates, Date.now()) : spec.kubernetes !== undefined;
}

export async function markStarted(cluster: HeldCluster): Promise<void> {
  const { nodes } = await observeMachines(cluster, await cluster.provider.listMachines());
  await cluster.services.records.note(cluster.record, { backupsDueSince: new Date().toISOString() });
  await cluster.amend({ stopped: false, partlyOff: nodes.some(isKeptOff) });
}

export function awaitMasters(cluster: HeldCluster): Promise<void> {
  return untilOpen(async () => {
    const { nodes, unreachable } = await observeEachMachine(cluster, MASTER_POOL);
    if (!unreachable) return 'open';
    const expiry = await earliestOn(cluster, worthAsking({ nodes, unreachable }));
    if (expiry && hasExpired(expiry, Date.now()))
      return closed(describeExpiry(cluster.name, expiry, Date.now()), 'Cancel this operation first.');
    const off = whyOff(nodes.filter(({ pool }) => pool === MASTER_POOL));
    return { ...unreachable, reason: [...off, unreachable.reason].join(' ') };
  }, cluster.readyTimeout(MASTER_POOL));
}

/** Waits for each running node, up to its pool's `readyTimeout`. Fails if the cluster is degraded after that. */
export async function awaitStarted(cluster: HeldCluster): Promise<void> {
  const began = Date.now();
  const isOverdue = (pool: string): boolean =>
    Date.now() - began >= cluster.milliseconds(rolloutPolicyOf(cluster.record, pool).readyTimeout);
  const { nodes, unreachable } = await observeEachMachine(cluster);
  if (unreachable) throw new Error(unreachable.reason);

  const limit = pLimit(CONCURRENT_HOSTS);
  const pollUntilOverdue = async (
    pool: string,
    check: () => Promise<Verdict> | undefined,
  ): Promise<string[]> => {
    for (;;) {
      const isLast = isOverdue(pool);
      // A host that is still booting does not answer.
      const verdict = await limit(check).catch((error: unknown) =>
        closed(withoutSecrets(messageOf(error)), ''),
      );
      if (verdict === undefined || verdict === 'open') return [];
      if (isLast) return [verdict.reason];
      await sleep(cluster.services.intervals.pollMs);
    }
  };
  const untilBack = (node: NodeState): Promise<string[]> => {
    const hooks = cluster.hooksFor(node);
    return pollUntilOverdue(node.pool, () => (hooks.validateRestarted ?? hooks.validate)?.(cluster, node));
  };
  const isWhole = async (): Promise<Verdict> =>
    firstClosed([
      poolsReady(poolsOf(cluster.record.spec), (await observe(cluster)).nodes),
      (await cluster.flavor.validate?.(cluster)) ?? 'open',
    ]);

  const problems = [
    ...whyOff(nodes),
    ...(await Promise.all(nodes.filter(isInService).map(untilBack))).flat(),
  ];
  if (problems.length === 0) problems.push(...(await pollUntilOverdue(MASTER_POOL, isWhole)));
  if (problems.length === 0) return;

  const hazard = await restartHazards(cluster);
  throw new SlipwayError(
    'Failed',
    [
      `Cluster ${cluster.name} has started, but is degraded: ${someOf(problems, ' ')}`,
      ...(hazard?.status === 'warning' ? [hazard.evidence] : []),
      'Fix that and run start again, or run apply to replace the nodes that are off or gone.',
    ].join(' '),
  );
}

export const powerSteps = { checkStop, markStopped, markStarted, awaitMasters, awaitStarted };
