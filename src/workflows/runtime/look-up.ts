import type { OpenActivities } from '../../activities';
import { openActivities } from './activity-proxies';
import { asFailure } from './failures';

export async function lookUp<T>(
  cluster: string,
  ask: (activities: OpenActivities) => Promise<T>,
  options?: { unattended: boolean },
): Promise<T> {
  try {
    return await ask(openActivities(await openActivities(undefined, options).taskQueueOf(cluster), options));
  } catch (error) {
    throw asFailure(error);
  }
}
