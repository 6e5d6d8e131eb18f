import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import type { Machine } from '../../../model/cluster/node';
import { rolloutPolicyOf } from '../../../model/cluster/record';
import { Blocked, messageOf, ProviderError, someOf } from '../../../model/common/errors';
import { roleOf } from '../../../model/common/names';
import { closed } from '../../../model/common/obstacle';
import type { Verdict } from '../../../model/common/obstacle';
import type { ClusterContext, LeasedContext } from '../../context/cluster';
import { CONCURRENT_HOSTS } from '../../runtime/concurrency';
import { withoutSecrets } from '../../runtime/redact';
import type { FlavorDefinition, Host } from './definition';
import { hostOf, listHosts, runSpecScript } from './host';

function reasonOf(error: unknown): string {
  return withoutSecrets(error instanceof Blocked ? error.obstacle.reason : messageOf(error));
}

export async function workHasLeft(definition: FlavorDefinition, host: Host): Promise<Verdict> {
  const pending = await definition.drain?.(host);
  return pending
    ? closed(
        `Host ${host.name} is not drained: ${pending.slice(0, 500)}`,
        'Fix that, or send force to go on all the same.',
        { forcible: true },
      )
    : 'open';
}

/**
 * Drains a host, then runs its leave and unconfigure hooks. They count as part of the drain, so that `force` also
 * overrides their failure.
 */
export async function drain(
  definition: FlavorDefinition,
  cluster: LeasedContext,
  machine: Machine,
  forced: boolean,
): Promise<Verdict> {
  const { name, hostKey, marks: { joinStage, retirement } = {} } = machine;
  if (hostKey === undefined) return 'open';
  const host = hostOf(cluster, machine);
  const remedy = 'Fix that, or send force to remove the host all the same.';
  try {
    const isWorking = joinStage && retirement !== 'leaving' && !forced;
    const verdict = isWorking ? await workHasLeft(definition, host) : 'open';
    if (verdict !== 'open') return verdict;
    await cluster.provider.annotate(name, 'retirement', () => 'leaving');
    await withinDrainTimeout(cluster, machine, async () => {
      if (joinStage) await definition.leave?.(host);
      await unconfigure(definition, cluster, host);
    });
    return 'open';
  } catch (error) {
    if (error instanceof ProviderError || cancellationSignal().aborted) throw error;
    // A host that never joined may not be set up far enough for its script to work.
    if (forced || !joinStage) return 'open';
    throw new Blocked(closed(reasonOf(error), remedy, { forcible: true }));
  }
}

async function unconfigure(
  definition: FlavorDefinition,
  { record }: ClusterContext,
  host: Host,
): Promise<void> {
  await definition.unconfigure?.(host);
  await runSpecScript(host, 'unconfigure', record.spec.scripts?.unconfigure);
}

async function withinDrainTimeout(
  cluster: ClusterContext,
  { name, pool }: Machine,
  work: () => Promise<void>,
): Promise<void> {
  const { drainTimeout } = rolloutPolicyOf(cluster.record, pool);
  const finished = new AbortController();
  const overdue = sleep(cluster.milliseconds(drainTimeout), undefined, finished).then(() => {
    throw new Error(`${name} is not unconfigured after ${drainTimeout}.`);
  });
  await Promise.race([work(), overdue]).finally(() => finished.abort());
}

/**
 * Unconfigures every host before the cluster is deleted. Failures are only reported, so that they cannot block the
 * delete. Agents go first, because their scripts may need the masters.
 */
export async function unconfigureAll(
  definition: FlavorDefinition,
  cluster: LeasedContext,
): Promise<string[]> {
  if (!definition.unconfigure && !cluster.record.spec.scripts?.unconfigure) return [];
  if (cluster.record.unconfigured) return [];
  const machines = await listHosts(cluster);
  const limit = pLimit(CONCURRENT_HOSTS);
  const failures: string[] = [];
  const attempt = (machine: Machine): Promise<unknown> =>
    withinDrainTimeout(cluster, machine, () =>
      unconfigure(definition, cluster, hostOf(cluster, machine)),
    ).catch((error: unknown) => {
      if (machine.marks?.joinStage) failures.push(reasonOf(error));
    });
  for (const role of ['agent', 'master'])
    await Promise.all(
      machines.filter(({ pool }) => roleOf(pool) === role).map((each) => limit(attempt, each)),
    );
  if (failures.length > 0)
    return [`the hosts' configuration, because unconfigure failed: ${someOf(failures, ' ')}`];
  await cluster.amend({ unconfigured: true });
  return [];
}
