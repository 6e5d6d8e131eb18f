import type { Replacement } from '../model/messages';
import type { Observation } from '../model/node';
import { exactImage } from '../model/offers';
import { assertCreated } from '../model/record';
import { upgradeRoute, versionsOnTheWay } from '../model/upgrade/forward';
import { scopeOf, upgradeFor } from '../model/upgrade/request';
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
  const { record, resources } = cluster;
  assertCreated(record);
  const running = runningIn(record, observation);
  if (request.type === 'rollback') {
    // The way back has been tried before, and a failing health gate may be the reason for taking it.
    const rollouts = rolloutsFor(record, request, { canary: 0, healthGates: [] });
    return { ...rollbackRoute(record, running, request.pools), rollouts };
  }

  const rollouts = rolloutsFor(record, request);
  const upgrade = upgradeFor(record, request, epoch);
  const scope = scopeOf(record, upgrade, observation.nodes);
  const versions: string[] = [];
  for (const version of versionsOnTheWay(record, upgrade, scope, running))
    versions.push(isExact(version) ? version : await newestPatch(cluster, version));
  const offered = await listImageVersions(resources.clients, record.spec);
  const image = exactImage(record.spec, offered, upgrade.imageVersion ?? upgrade.aim.image);
  return { ...upgradeRoute(record, upgrade, running, { scope, versions, image }), rollouts };
}
