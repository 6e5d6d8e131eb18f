import { SlipwayError } from '../common/errors';
import { GATEWAY_POOL, MASTER_POOL, roleOf } from '../common/names';
import type { Role } from '../common/names';
import { ANY_HOST } from './inventory';
import { poolRollout } from './rollout-policy';
import type { Image, WrittenPool, WrittenSpec } from './schema';

/** On Azure, it also has `size` and `diskGb`. */
export type Counted<T> = T & { count: number };

export type AzureSection = NonNullable<WrittenSpec['azure']> & { resourceGroup: string; image: Image };

export type KubernetesSpec = NonNullable<WrittenSpec['kubernetes']>;
export type PoolSpec = Counted<WrittenPool>;

/** A spec with every default filled in. It is valid input too. */
export interface ClusterSpec extends Omit<WrittenSpec, 'complexity' | 'masters' | 'pools'> {
  azure?: AzureSection;
  gateways: Counted<WrittenSpec['gateways']>;
  masters: Counted<WrittenSpec['masters']>;
  pools: PoolSpec[];
}

/** One shape for gateways, masters and pools of agents. */
export type Pool = PoolSpec & { role: Role; size: string; diskGb: number };

export function poolsOf({ gateways, masters, pools }: ClusterSpec): Pool[] {
  const plain = { labels: {}, taints: [] };
  const maxUnavailable = 1 - masters.rollout.maxSurge;
  return [
    { name: GATEWAY_POOL, ...gateways, ...plain, rollout: poolRollout.parse({}) },
    { name: MASTER_POOL, ...masters, ...plain, rollout: { ...masters.rollout, maxUnavailable } },
    ...pools,
  ].map((pool) => ({ size: ANY_HOST.size, diskGb: ANY_HOST.diskGb, ...pool, role: roleOf(pool.name) }));
}

export function poolNamed(spec: ClusterSpec, name: string): Pool {
  const pool = poolsOf(spec).find((each) => each.name === name);
  if (!pool) throw new SlipwayError('Failed', `Cluster ${spec.name} has no pool ${name}.`);
  return pool;
}

/** Returns the spec with `change` applied to every pool, including the gateways and the masters. */
export function withEachPool(
  spec: ClusterSpec,
  change: (
    pool: Pool,
  ) => Partial<
    Pick<
      Pool,
      'count' | 'autoscaling' | 'hosts' | 'size' | 'diskGb' | 'spot' | 'version' | 'hostConfiguration'
    >
  >,
): ClusterSpec {
  const changes = new Map(poolsOf(spec).map((pool) => [pool.name, change(pool)]));
  const changed = <T extends object>(name: string, section: T): T =>
    Object.fromEntries(
      Object.entries({ ...section, ...changes.get(name) }).filter(([, value]) => value !== undefined),
    ) as T;
  return {
    ...spec,
    gateways: changed(GATEWAY_POOL, spec.gateways),
    masters: changed(MASTER_POOL, spec.masters),
    pools: spec.pools.map((pool) => changed(pool.name, pool)),
  };
}

/** The spec as the record stores it. In the record, only a pool's template says which version the pool runs. */
export function withoutPoolVersions(spec: ClusterSpec): ClusterSpec {
  return withEachPool(spec, () => ({ version: undefined }));
}
