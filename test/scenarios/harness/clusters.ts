import { deployment, MARKER } from '../../support/workloads';
import { scenarioSpec } from '../shared/world';

export const NAME = 'prod';

/** At the tests' time scale, a node that never gets there blocks its operation after about two seconds. */
const LIMITS = { readyTimeout: '3m', drainTimeout: '3m' };

export function clusterSpec({ masters = 1, agents = 1, maxSurge = 1, network = {}, inPlace = false } = {}) {
  const rollout = { ...LIMITS, maxSurge, soak: '0s', ...(inPlace && { strategy: 'inPlace' }) };
  const spec = scenarioSpec({
    name: NAME,
    masters,
    masterRollout: rollout,
    pools: [{ name: 'web', count: agents, rollout }],
  });
  return { ...spec, network: { ...spec.network, ...network } };
}

/** A world's snapshot with a cluster of this shape, which holds data and runs a pod for each agent. */
export function clusterSnapshot(stage, shape = {}) {
  const spec = clusterSpec(shape);
  return stage.once(JSON.stringify(spec), () =>
    stage.inWorld({}, async (world) => {
      await (await world.slipway.create({ spec })).result();
      const api = await world.apiFor(NAME);
      await api.create(MARKER, deployment('web', spec.pools[0].count));
      await api.rolledOut('web');
      return world.snapshot();
    }),
  );
}

/** Runs `use` with a world that holds a cluster of this shape, and with that cluster's API. */
export async function inCluster(stage, shape, use) {
  const from = await clusterSnapshot(stage, shape);
  return stage.inWorld({ from }, async (world) => use(world, await world.apiFor(NAME)));
}
