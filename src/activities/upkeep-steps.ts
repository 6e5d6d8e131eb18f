import { Blocked, messageOf } from '../model/errors';
import { closed } from '../model/gate';
import type { Closure } from '../model/planner/types';
import { diagnose, haveRecovered, stoodDown, toSwitchOff, whyLeftAlone } from '../model/repair';
import { routinesOf } from '../model/schedules';
import { deallocateVm } from './azure/power';
import { takeBackup } from './backups';
import type { HeldCluster } from './cluster';
import { withoutSecrets } from './hosts/redact';
import { observe } from './observe';

/** `taskQueue` is where the workflows run, which may not be where this does. */
export async function setSchedules(
  { record, services, name }: HeldCluster,
  taskQueue: string,
): Promise<void> {
  for (const routine of routinesOf(record)) await services.schedules.set(name, routine, taskQueue);
}

export function checkWindow(cluster: HeldCluster): Promise<Closure | undefined> {
  return Promise.resolve(cluster.windowClosure());
}

export async function backUpBeforeHop(cluster: HeldCluster, id: string): Promise<void> {
  await takeBackup(cluster, id).catch((error: unknown) => {
    const reason = `The backup before this hop has failed: ${withoutSecrets(messageOf(error))}`;
    throw new Blocked(closed(reason, 'Mend that, or send force to go on without one.', { forcible: true }));
  });
}

/** Looks again, now under the lease. Resolves to whether there is still something to repair. */
export async function switchOffUnhealthy(cluster: HeldCluster, overdue: string[]): Promise<boolean> {
  const { record, resources } = cluster;
  const observation = await observe(cluster);
  const { unhealthy, standsDown = whyLeftAlone(record) } = diagnose(record, observation);
  if (standsDown) throw stoodDown(record, standsDown);
  await Promise.all(toSwitchOff(observation.nodes, overdue).map(({ name }) => deallocateVm(resources, name)));
  return !haveRecovered(overdue, observation.nodes, unhealthy);
}
