import { SlipwayError } from './errors';
import { GATEWAY_POOL, MASTER_POOL, roleOf } from './names';
import type { Role } from './names';
import { poolRollout } from './rollout';
import type { ClusterSpec, Image, KubernetesSpec, PoolSpec, Spot } from './spec';

/** Gateways, masters and agents under one shape. */
export type Pool = PoolSpec & { role: Role };

/** All that is built into a node. A node whose template is not its pool's is stale. */
export interface Template {
  size: string;
  /** What `size` was chosen for. It is no part of the template's ID. */
  sizing?: string;
  diskGb: number;
  image: Image;
  spot?: Spot;
  kubernetes?: KubernetesSpec;
  /** For masters: the etcd to run in place of kubeadm's own choice. */
  etcdVersion?: string;
  /** What the spec adds to the cloud provider's azure.json. */
  cloudConfig?: object;
  /** The spec's configure script. */
  script?: string;
  settings?: ClusterSpec['settings'];
}

export function poolsOf({ gateways, masters, pools }: ClusterSpec): Pool[] {
  const plain = { labels: {}, taints: [] };
  const maxUnavailable = 1 - masters.rollout.maxSurge;
  return [
    { name: GATEWAY_POOL, ...gateways, ...plain, rollout: poolRollout.parse({}) },
    { name: MASTER_POOL, ...masters, ...plain, rollout: { ...masters.rollout, maxUnavailable } },
    ...pools,
  ].map((pool) => ({ ...pool, role: roleOf(pool.name) }));
}

export function poolNamed(spec: ClusterSpec, name: string): Pool {
  const pool = poolsOf(spec).find((each) => each.name === name);
  if (!pool) throw new SlipwayError('Failed', `Cluster ${spec.name} has no pool ${name}.`);
  return pool;
}

/** The spec with some of each pool's fields changed, the gateways' and masters' too. */
export function withEachPool(
  spec: ClusterSpec,
  change: (pool: Pool) => Partial<Pick<Pool, 'count' | 'size' | 'diskGb' | 'spot' | 'version'>>,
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

/** As the record keeps it: there, only its template says which version a pool runs. */
export function withoutPoolVersions(spec: ClusterSpec): ClusterSpec {
  return withEachPool(spec, () => ({ version: undefined }));
}

/** `version` is the Kubernetes to run, if not the spec's. */
export function templateFor(
  { kubernetes, cloudProvider, scripts, settings }: ClusterSpec,
  { role, diskGb, spot, version: pinned }: Pool,
  { size, sizing, image, version }: Pick<Template, 'size' | 'sizing' | 'image'> & { version?: string },
): Template {
  const machine = { size, ...(sizing && { sizing }), diskGb, image, ...(spot && { spot }) };
  if (role === 'gateway') return machine;
  if (!kubernetes)
    return {
      ...machine,
      ...(scripts?.configure && { script: scripts.configure }),
      ...(settings && { settings }),
    };
  const config = cloudProvider?.config ?? {};
  // A change to the control plane's settings is no reason to replace an agent.
  const kubeadm = { ...kubernetes.kubeadm, ...(role === 'agent' && { clusterConfiguration: {} }) };
  return {
    ...machine,
    ...(Object.keys(config).length > 0 && { cloudConfig: config }),
    kubernetes: { ...kubernetes, kubeadm, version: version ?? pinned ?? kubernetes.version },
  };
}
