import stableJson from 'fast-json-stable-stringify';
import { claimedHosts, droppedHosts, hostNamed, withListsFitted } from '../cluster/claims';
import { noSuchNode, refusal } from '../cluster/guards';
import { slotCount, inServiceCount } from '../cluster/node';
import type { NodeRef, Observation } from '../cluster/node';
import { poolRecord } from '../cluster/record';
import type { Amendment, ClusterRecord, Scaling } from '../cluster/record';
import { GATEWAY_POOL, MASTER_POOL } from '../common/names';
import { poolNamed, poolsOf, withEachPool } from '../spec/cluster-spec';
import type { ClusterSpec, Pool } from '../spec/cluster-spec';
import { newPool } from '../spec/defaults';
import { hasInventory, inventoryOf, resolveHost } from '../spec/inventory';
import { countProblems } from '../spec/rules';
import { sizingOf } from '../spec/sizing';
import { withinRange } from '../spec/upkeep-schema';
import type { ScaleRequest } from './requests';

export function scaleCommand({ name, pool, count, by, remove }: ScaleRequest): string {
  const flags = Object.entries({ pool, count, by, remove: remove?.join() }).filter(
    ([, value]) => value !== undefined,
  );
  return ['slipway scale', name, ...flags.map(([flag, value]) => `--${flag} ${value}`)].join(' ');
}

/** The counts that a request leads to. Repeating an unfinished scale does not apply its change a second time. */
export function scalingFor(
  record: ClusterRecord,
  request: ScaleRequest,
  observation: Observation = { nodes: [] },
): Scaling {
  if (hasInventory(record.spec))
    throw refusal(
      record,
      'it is on hosts of your own, and Slipway cannot make more. Add or remove hosts in its spec, and run slipway apply.',
    );
  const { pool, count, by, size } = request;
  const remove = request.remove && [...new Set(request.remove)].sort();
  const asked = stableJson({ pool, count, by, size, remove });
  if (record.scaling?.asked === asked) return { ...record.scaling, isLeftOver: undefined };
  if (remove) return { asked, remove, counts: countsWithout(record, observation, remove, pool) };

  const name = poolMeant(record, request);
  const recorded = poolsOf(record.spec).find((each) => each.name === name)?.count;
  const from = Math.max(recorded ?? 0, inServiceCount(name, observation));
  if (count === undefined && from > (recorded ?? 0))
    throw refusal(
      record,
      `pool ${name} has ${from} nodes and its record says ${recorded}, so it is not clear what to count from. Give the number to end with: slipway scale ${record.spec.name} --pool ${name} --count N`,
    );
  const to = count ?? from + (by ?? 0);
  if (to < 0) throw refusal(record, `pool ${name} has ${from} nodes, and cannot lose ${-(by ?? 0)}.`);
  return { asked, counts: { [name]: { from, to } }, ...(recorded === undefined && { added: [name] }) };
}

export function scaleHazards({ spec }: ClusterRecord, { counts }: Scaling): string[] {
  return Object.entries(counts).flatMap(([pool, { from, to }]) => {
    if (to >= from) return [];
    if (pool === MASTER_POOL)
      return `It removes ${from - to} of the ${from} masters, so the cluster survives fewer failures.`;
    return spec.protected && to === 0
      ? `The cluster is protected, and this removes all ${from} nodes of pool ${pool}.`
      : [];
  });
}

/** The named pool, or else the only pool of agents. If the request has a size, the pool may be a new one. */
function poolMeant(record: ClusterRecord, { pool, size }: ScaleRequest): string {
  const agents = record.spec.pools.map(({ name }) => name);
  const known = `Its pools: ${[...agents, MASTER_POOL].join(', ')}.`;
  const name = pool ?? (agents.length === 1 ? agents[0] : undefined);
  if (name === undefined) throw refusal(record, `say which pool to scale. ${known}`);
  if (name === GATEWAY_POOL) throw refusal(record, 'only apply changes its number of gateways.');
  if (name !== MASTER_POOL && !agents.includes(name)) {
    if (size === undefined)
      throw refusal(record, `it has no pool ${name}. ${known} To add one, give its size.`);
    return name;
  }
  const { size: own, sizing } = poolRecord(record, name).template;
  if (size === undefined || size === sizing || sizingOf(size).template?.toLowerCase() === own.toLowerCase())
    return name;
  throw refusal(
    record,
    `pool ${name} is of size ${sizing ?? own}. Name a new pool for nodes of another size, or resize this one with apply.`,
  );
}

/** The counts after removing the named nodes. Removing a node that already has a spare does not lower the count. */
function countsWithout(
  record: ClusterRecord,
  observation: Observation,
  named: string[],
  only?: string,
): Scaling['counts'] {
  const { nodes, vacancies = [] } = observation;
  const pools = named.map((name) => {
    const { pool } = nodes.find((node) => node.name === name) ?? {};
    if (pool === undefined) throw noSuchNode(record, name);
    if (pool === GATEWAY_POOL) throw refusal(record, 'only apply changes its number of gateways.');
    if (pool !== (only ?? pool)) throw refusal(record, `node ${name} is not in pool ${only}.`);
    return pool;
  });
  const stays = ({ name }: NodeRef): boolean => !named.includes(name);
  const rest = { nodes: nodes.filter(stays), vacancies: vacancies.filter(stays) };
  return Object.fromEntries(
    [...new Set(pools)].map((pool) => {
      const from = Math.max(poolNamed(record.spec, pool).count, inServiceCount(pool, observation));
      return [pool, { from, to: Math.max(0, from - slotCount(pool, observation) + slotCount(pool, rest)) }];
    }),
  );
}

export function scaledSpec(
  record: ClusterRecord,
  { counts, added = [] }: Scaling,
  size?: string,
): ClusterSpec {
  const { spec, profile } = record;
  const fresh = added
    .filter((name) => !Object.hasOwn(record.pools, name))
    .map((name) => newPool({ name, size }, profile));
  const wanted = new Map(Object.entries(counts));
  for (const { name, autoscaling } of spec.pools) {
    const { to } = wanted.get(name) ?? {};
    if (autoscaling && to !== undefined && withinRange(to, autoscaling) !== to)
      throw refusal(
        record,
        `pool ${name} scales itself between ${autoscaling.min} and ${autoscaling.max} nodes. To reach ${to}, apply a spec with another range.`,
      );
  }
  const scaled = withEachPool({ ...spec, pools: [...spec.pools, ...fresh] }, ({ name, count }) => ({
    count: wanted.get(name)?.to ?? count,
  }));
  const [problem] = countProblems(scaled, profile);
  if (problem) throw refusal(record, `${problem.path.join('.')}: ${problem.message}.`);
  return scaled;
}

/** The change of counts between two specs. It lists every pool, as a spec also asks for the unchanged counts. */
export function scalingBetween(record: ClusterRecord, after: ClusterSpec): Scaling {
  const { spec: before } = record;
  const earlier = new Map(poolsOf(before).map(({ name, count }) => [name, count]));
  const counts = poolsOf(after).map(
    ({ name, count }) => [name, { from: earlier.get(name) ?? 0, to: count }] as const,
  );
  return {
    counts: Object.fromEntries(counts),
    added: after.pools.map(({ name }) => name).filter((name) => !earlier.has(name)),
    ...(hasInventory(after) && {
      remove: droppedHosts(record, after).map(({ name }) => name),
      inventory: inventoryOf(before).map(({ pool, listed }) => ({ pool, listed })),
    }),
  };
}

/** Reverts a scaling in the record only. It does not need the cluster, which may be unreachable. */
export function withdrawn(record: ClusterRecord, scaling: Scaling): Amendment {
  const counts = new Map(Object.entries(scaling.counts));
  const spec = withEachPool(record.spec, ({ name, count }) => ({ count: counts.get(name)?.from ?? count }));
  // A host keeps the latest login, as its old key may be gone.
  const before = (scaling.inventory ?? [])
    .map(({ pool, listed }) => resolveHost(spec, pool, listed))
    .map((host) => {
      const latest = hostNamed(record, host.name);
      return latest?.address === host.address && latest.pool === host.pool ? latest : host;
    });
  return { spec: withListsFitted(spec, [...before, ...claimedHosts(record)]), scaling: null };
}

/** Ends a scaling at the counts reached so far: finished nodes stay, and removed nodes are not recreated. */
export function settled(record: ClusterRecord, scaling: Scaling, observation: Observation): Amendment {
  const { spec, profile } = record;
  const counts = new Map(Object.entries(scaling.counts));
  const countOf = ({ name, count }: Pool): number => {
    const { from = count, to = count } = counts.get(name) ?? {};
    const reached = Math.max(
      Math.min(from, to),
      Math.min(inServiceCount(name, observation), Math.max(from, to)),
    );
    if (!profile.quorum || name !== MASTER_POOL || reached % 2 === 1) return reached;
    // etcd should have an odd number of members. To get one, remove a master only if this operation added it.
    // https://etcd.io/docs/v3.6/faq/#why-an-odd-number-of-cluster-members
    return reached > from ? reached - 1 : reached + 1;
  };
  const staying = new Set(
    observation.nodes.flatMap(({ name, joinStage, retirement }) =>
      joinStage === 'valid' && retirement !== 'leaving' ? name : [],
    ),
  );
  const claimed = claimedHosts(record);
  const hosts = [...claimed.filter(({ name }) => staying.has(name)), ...inventoryOf(spec), ...claimed];
  return {
    spec: withListsFitted(
      withEachPool(spec, (pool) => ({ count: countOf(pool) })),
      hosts,
    ),
  };
}
