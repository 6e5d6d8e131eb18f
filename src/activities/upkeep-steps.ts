import { toldBy } from '../model/backups';
import { Blocked, messageOf, SlipwayError } from '../model/errors';
import { closed } from '../model/gate';
import type { Closure } from '../model/planner/types';
import { haveRecovered, stoodDown, toSwitchOff, whyLeftAlone } from '../model/repair';
import { routinesOf } from '../model/schedules';
import { deallocateVm } from './azure/power';
import { takeBackup } from './backups';
import type { HeldCluster } from './cluster';
import { withoutSecrets } from './hosts/redact';
import { observe } from './observe';
import { diagnoseNow } from './repair';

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

/** A create that is run again on a finished cluster takes no second first backup. */
export async function backUp(cluster: HeldCluster, id: string): Promise<void> {
  if (toldBy(id).kind === 'create' && cluster.record.lastBackup) return;
  await takeBackup(cluster, id).catch((error: unknown) => {
    if (error instanceof SlipwayError && error.code === 'NotOwner') throw error;
    const reason = `The backup has failed: ${withoutSecrets(messageOf(error))}`;
    throw new Blocked(closed(reason, 'Mend that, or send force to go on without one.', { forcible: true }));
  });
}

/** Looks again, now under the lease. Resolves to whether there is still something to repair. */
export async function switchOffUnhealthy(cluster: HeldCluster, overdue: string[]): Promise<boolean> {
  const { record, resources } = cluster;
  const observation = await observe(cluster);
  const { unhealthy, standsDown = whyLeftAlone(record) } = await diagnoseNow(cluster, observation);
  if (standsDown) throw stoodDown(record, standsDown);
  const due = overdue.filter((name) => unhealthy.includes(name));
  await Promise.all(toSwitchOff(observation.nodes, due).map(({ name }) => deallocateVm(resources, name)));
  return !haveRecovered(overdue, observation.nodes, unhealthy);
}
