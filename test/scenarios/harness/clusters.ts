import { deployment, MARKER } from '../../support/workloads';
import { OLD, scenarioSpec } from '../shared/world';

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

/** A cluster on hosts of the operator's own. Each letter stands for one host. */
export function ownSpec(world, { masters = 'a', agents = 'm' } = {}) {
  const rollout = { ...LIMITS, soak: '0s' };
  const hostsOf = (pool, letters) =>
    [...letters].map((letter) => world.listed(`${NAME}-${pool}-${letter}`, letter.charCodeAt(0)));
  return {
    apiVersion: 'slipway/v1',
    name: NAME,
    kubernetes: { version: OLD },
    hosts: { user: 'ops' },
    masters: { hosts: hostsOf('master', masters), rollout },
    pools: [{ name: 'web', hosts: hostsOf('web', agents), rollout }],
  };
}

/**
 * A world's snapshot with a cluster of this shape, which holds data and runs a pod for each agent. `own` is the shape of
 * one on hosts of the operator's own.
 */
export function clusterSnapshot(stage, shape = {}) {
  return stage.once(JSON.stringify(shape.own ?? clusterSpec(shape)), () =>
    stage.inWorld({}, async (world) => {
      const spec = shape.own ? ownSpec(world, shape.own) : clusterSpec(shape);
      await (await world.slipway.create({ spec })).result();
      const api = await world.apiFor(NAME);
      await api.create(MARKER, deployment('web', spec.pools[0].count ?? spec.pools[0].hosts.length));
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
