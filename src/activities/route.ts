import type { Replacement } from '../model/messages';
import type { Observation } from '../model/node';
import { exactImage } from '../model/offers';
import { assertRunning } from '../model/record';
import type { Upgrade } from '../model/record';
import type { Image } from '../model/spec';
import { plainRoute, upgradeRoute, versionsOnTheWay } from '../model/upgrade/forward';
import type { Choices } from '../model/upgrade/forward';
import { aimOf, scopeOf, upgradeFor } from '../model/upgrade/request';
import { rollbackRoute } from '../model/upgrade/rollback';
import { rolloutsFor } from '../model/upgrade/route';
import type { Route } from '../model/upgrade/route';
import { runningIn } from '../model/upgrade/skew';
import { isExact } from '../model/versions';
import { listImageVersions } from './azure/catalogue';
import type { Cluster } from './cluster';
import { newestPatch } from './mirrors';

/** The route for a request, with the patches and the image that it leaves open looked up. It changes nothing. */
export async function routeFor(
  cluster: Cluster,
  request: Replacement,
  observation: Observation,
  epoch: number,
): Promise<Route> {
  const { record } = cluster;
  assertRunning(record);
  const schedule = { poolConcurrency: request.poolConcurrency, inBatches: request.schedule === 'batches' };
  if (request.type === 'rollback') {
    // The way back has been tried before, and a failing health gate may be the reason for taking it.
    const rollouts = rolloutsFor(record, request, { canary: 0, healthGates: [] });
    const running = record.spec.kubernetes && runningIn(record, observation);
    return { ...rollbackRoute(record, running, request.pools), ...schedule, rollouts };
  }

  const rollouts = rolloutsFor(record, request);
  const upgrade = upgradeFor(record, aimOf(request), epoch);
  const scope = scopeOf(record, upgrade, observation.nodes);
  return { ...(await forwardRoute(cluster, upgrade, observation, { scope })), ...schedule, rollouts };
}

export async function forwardRoute(
  cluster: Cluster,
  upgrade: Upgrade,
  observation: Observation,
  { scope, pins }: Pick<Choices, 'scope' | 'pins'>,
): Promise<Route> {
  const { record, resources } = cluster;
  const chooseImage = async (): Promise<Image> =>
    exactImage(
      record.spec,
      await listImageVersions(resources.clients, record.spec),
      upgrade.imageVersion ?? upgrade.aim.image,
    );
  if (!record.spec.kubernetes) return plainRoute(record, upgrade, { scope, image: await chooseImage() });

  const running = runningIn(record, observation);
  const versions: string[] = [];
  for (const version of versionsOnTheWay(record, upgrade, scope, running))
    versions.push(isExact(version) ? version : await newestPatch(cluster, version));
  return upgradeRoute(record, upgrade, running, { scope, pins, versions, image: await chooseImage() });
}
