import { SlipwayError } from './errors';
import { GATEWAY_POOL, MASTER_POOL, roleOf } from './names';
import type { Role } from './names';
import { poolRollout } from './rollout';
import type { Rollout } from './rollout';
import { validateSpec } from './spec';
import type { ClusterSpec, Image, Taint } from './spec';

/** Gateways, masters and agents under one shape. */
export interface Pool {
  name: string;
  role: Role;
  count: number;
  size: string;
  diskGb: number;
  labels: Record<string, string>;
  taints: Taint[];
  rollout: Rollout;
}

/** All that is built into a node. A node whose template is not its pool's is stale. */
export interface Template {
  size: string;
  diskGb: number;
  image: Image;
  kubernetes?: ClusterSpec['kubernetes'];
  /** For masters: the etcd to run in place of kubeadm's own choice. */
  etcdVersion?: string;
}

export function poolsOf({ gateways, masters, pools }: ClusterSpec): Pool[] {
  const plain = { labels: {}, taints: [] };
  return [
    { name: GATEWAY_POOL, ...gateways, ...plain, rollout: poolRollout.parse({}) },
    { name: MASTER_POOL, ...masters, ...plain, rollout: { ...masters.rollout, maxUnavailable: 0 } },
    ...pools,
  ].map((pool) => ({ ...pool, role: roleOf(pool.name) }));
}

export function poolNamed(spec: ClusterSpec, name: string): Pool {
  const pool = poolsOf(spec).find((each) => each.name === name);
  if (!pool) throw new SlipwayError('Failed', `Cluster ${spec.name} has no pool ${name}.`);
  return pool;
}

export function templateFor(
  { role, size, diskGb }: Pool,
  image: Image,
  kubernetes: ClusterSpec['kubernetes'],
): Template {
  return { size, diskGb, image, ...(role !== 'gateway' && { kubernetes }) };
}

/** The agent pool that a request means: the named one, or the only one. */
export function chooseAgentPool(
  { name: cluster, pools }: ClusterSpec,
  name?: string,
): ClusterSpec['pools'][number] {
  const [pool, ...others] = pools.filter((each) => name === undefined || each.name === name);
  if (pool && others.length === 0) return pool;
  const problem =
    name === undefined
      ? `Say which pool of cluster ${cluster} to scale`
      : `Cluster ${cluster} has no pool ${name}`;
  throw new SlipwayError(
    'InvalidInput',
    `${problem}. Its pools: ${pools.map((each) => each.name).join(', ') || 'none'}.`,
  );
}

export function withPoolCount(spec: ClusterSpec, name: string, count: number): ClusterSpec {
  const pools = spec.pools.map((pool) => (pool.name === name ? { ...pool, count } : pool));
  return validateSpec({ ...spec, pools }, `Cluster ${spec.name} with ${count} nodes in pool ${name}`);
}
