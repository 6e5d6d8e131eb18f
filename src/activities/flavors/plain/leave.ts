import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { Blocked, messageOf } from '../../../model/errors';
import { closed } from '../../../model/gate';
import type { Verdict } from '../../../model/gate';
import { TAGS } from '../../../model/ownership';
import { someOf } from '../../../model/lists';
import { roleOf } from '../../../model/names';
import type { Machine } from '../../../model/node';
import { rolloutOf } from '../../../model/record';
import { AzureError } from '../../azure/errors';
import { retag } from '../../azure/provision';
import type { Cluster, HeldCluster } from '../../cluster';
import { CONCURRENT_HOSTS } from '../../hosts/hosts';
import { withoutSecrets } from '../../hosts/redact';
import type { FlavorDefinition, Host } from './definition';
import { hostOf, listHosts, runSpecScript } from './host';

function reasonOf(error: unknown): string {
  return withoutSecrets(error instanceof Blocked ? error.obstacle.reason : messageOf(error));
}

/** Leaving and unconfiguring are part of the drain, so that force gets past a host on which they fail. */
export async function drain(
  definition: FlavorDefinition,
  cluster: HeldCluster,
  machine: Machine,
  forced: boolean,
): Promise<Verdict> {
  const { name, hostKey, marks: { stage, retirement } = {} } = machine;
  if (hostKey === undefined) return 'open';
  const host = hostOf(cluster, machine);
  const remedy = 'Mend that, or send force to remove the host all the same.';
  try {
    const isWorking = stage && retirement !== 'leaving' && !forced;
    const pending = isWorking ? await definition.drain?.(host) : undefined;
    if (pending)
      return closed(`Host ${name} is not drained: ${pending.slice(0, 500)}`, remedy, { forcible: true });
    await retag(cluster.resources, name, TAGS.retirement, () => 'leaving');
    await inTime(cluster, machine, async () => {
      if (stage) await definition.leave?.(host);
      await unconfigure(definition, cluster, host);
    });
    return 'open';
  } catch (error) {
    if (error instanceof AzureError || cancellationSignal().aborted) throw error;
    // One that never joined may have got too little way for its script to work.
    if (forced || !stage) return 'open';
    throw new Blocked(closed(reasonOf(error), remedy, { forcible: true }));
  }
}

async function unconfigure(definition: FlavorDefinition, { record }: Cluster, host: Host): Promise<void> {
  await definition.unconfigure?.(host);
  await runSpecScript(host, 'unconfigure', record.spec.scripts?.unconfigure);
}

async function inTime(cluster: Cluster, { name, pool }: Machine, work: () => Promise<void>): Promise<void> {
  const { drainTimeout } = rolloutOf(cluster.record, pool);
  const finished = new AbortController();
  const overdue = sleep(cluster.milliseconds(drainTimeout), undefined, finished).then(() => {
    throw new Error(`${name} is not unconfigured after ${drainTimeout}.`);
  });
  await Promise.race([work(), overdue]).finally(() => finished.abort());
}

/** Nothing holds up a delete: what fails is only reported. Agents go first, as their scripts may need the masters. */
export async function unconfigureAll(definition: FlavorDefinition, cluster: HeldCluster): Promise<string[]> {
  if (!definition.unconfigure && !cluster.record.spec.scripts?.unconfigure) return [];
  if (cluster.record.unconfigured) return [];
  const machines = await listHosts(cluster);
  const limit = pLimit(CONCURRENT_HOSTS);
  const failures: string[] = [];
  const attempt = (machine: Machine): Promise<unknown> =>
    inTime(cluster, machine, () => unconfigure(definition, cluster, hostOf(cluster, machine))).catch(
      (error: unknown) => {
        if (machine.marks?.stage) failures.push(reasonOf(error));
      },
    );
  for (const role of ['agent', 'master'])
    await Promise.all(
      machines.filter(({ pool }) => roleOf(pool) === role).map((each) => limit(attempt, each)),
    );
  if (failures.length > 0)
    return [`what unconfiguring the hosts would have undone: ${someOf(failures, ' ')}`];
  await cluster.amend({ unconfigured: true });
  return [];
}
