import { outlineOf } from '../model/apply/application';
import type { Application } from '../model/apply/application';
import {
  assertChangeable,
  assertSameFlavor,
  changesTo,
  disturbsPods,
  hazardsOf,
} from '../model/apply/changes';
import type { Observation } from '../model/node';
import { assertCreated, assertNotBeingRestored, currentSpec } from '../model/record';
import { completeSpec } from '../model/spec';
import type { WrittenSpec } from '../model/spec';
import { upgradeFor } from '../model/upgrade/request';
import { readCatalogue } from './azure/catalogue';
import type { Cluster } from './cluster';
import { observe, observeWithPower } from './observe';
import { forwardRoute } from './route';
import { templateId } from './template-id';

/** Works out how a cluster gets to a spec. It changes nothing. */
export async function applicationFor(
  cluster: Cluster,
  written: WrittenSpec,
  epoch: number,
  look: () => Promise<Observation> = () => observe(cluster),
): Promise<Application & { observation: Observation }> {
  const { record, resources } = cluster;
  assertCreated(record);
  assertNotBeingRestored(record);
  assertSameFlavor(record, written);
  const spec = completeSpec(written, record.profile, currentSpec(record));
  const changes = changesTo(record, spec);
  assertChangeable(record, changes);

  const offline = Boolean(record.stopped);
  const observation = offline ? { nodes: [] } : await (record.partlyOff ? observeWithPower(cluster) : look());
  const catalogue = await readCatalogue(resources.clients, spec);
  const { start, target, scope, aim, pins } = outlineOf(record, spec, observation, catalogue, templateId);
  // The image is the spec's, whatever an unfinished run had picked.
  const upgrade = {
    ...upgradeFor(record, aim, epoch),
    aim,
    imageVersion: undefined,
    replaceBefore: undefined,
  };
  const rolling =
    scope.length > 0 && !offline
      ? await forwardRoute(cluster.with(target), upgrade, observation, { scope, pins })
      : { legs: [] };
  // A lower version is a hazard here, which `confirm` answers for.
  const route = { ...rolling, remarks: [], start, endSpec: spec };
  const disrupts = route.legs.length > 0 || disturbsPods(record, spec, changes);
  return {
    disrupts,
    changes,
    hazards: hazardsOf(record, spec, observation),
    route,
    spec,
    offline,
    observation,
  };
}
