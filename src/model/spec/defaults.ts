import omit from 'lodash/omit';
import pick from 'lodash/pick';
import { z } from 'zod';
import { parse } from '../common/parse';
import type { ClusterSpec, Counted, PoolSpec } from './cluster-spec';
import { BUILT_IN_PROFILES } from './flavor-profile';
import type { FlavorProfile } from './flavor-profile';
import { providerProblems } from './inventory-rules';
import { withNetworkDefaults } from './network-rules';
import { hostsSection } from './inventory-schema';
import { policyFor } from './network';
import { passedOnProblems } from './passed-on-rules';
import { specProblems, writtenProblems } from './rules';
import { DISK_GB, pool, writtenSpec } from './schema';
import type { WrittenPool, WrittenSpec } from './schema';
import { sizingOf } from './sizing';
import { withinRange } from './upkeep-schema';

export type { ClusterSpecInput, Image, Spot, Taint, WrittenSpec } from './schema';

function sized<T extends { size?: string; diskGb?: number; count?: number }>(
  written: T,
  defaults: { size: string; count: number },
): Counted<T> {
  const size = written.size ?? defaults.size;
  const { disk: { min = 0, max = Infinity } = {}, count } = sizingOf(size);
  return {
    ...written,
    count: written.count ?? count?.min ?? defaults.count,
    size,
    diskGb: written.diskGb ?? Math.min(max, Math.max(min, DISK_GB)),
  };
}

export function newPool(written: z.input<typeof pool>, { sizes }: FlavorProfile): PoolSpec {
  return sized(parse(pool, written, `Pool ${written.name}`), { size: sizes.agent, count: 0 });
}

type ProviderParts = Pick<ClusterSpec, 'azure' | 'hosts' | 'network' | 'gateways' | 'masters' | 'pools'>;

/** If a spec omits sizes or the image, an existing cluster keeps its own, even if the defaults differ. */
function cloudDefaults(
  { complexity = 'small', ...spec }: WrittenSpec,
  azure: NonNullable<WrittenSpec['azure']>,
  profile: FlavorProfile,
  current?: ClusterSpec,
): ProviderParts {
  const { sizes, image } = profile;
  const { masters, agents } = profile.counts[complexity];
  const pools = spec.pools ?? [pool.parse({ name: 'default', count: agents })];
  const sizeOf = ({ name }: WrittenPool): string =>
    current?.pools.find((each) => each.name === name)?.size ?? sizes.agent;
  // The count of a pool that scales itself is the autoscaler's. A spec gives only the one to begin with.
  const counted = (written: WrittenPool): WrittenPool => {
    const { count = written.count ?? 0 } = current?.pools.find(({ name }) => name === written.name) ?? {};
    return written.autoscaling ? { ...written, count: withinRange(count, written.autoscaling) } : written;
  };
  return {
    azure: {
      ...azure,
      resourceGroup: azure.resourceGroup ?? spec.name,
      image: azure.image ?? current?.azure?.image ?? { ...image, version: 'latest' },
    },
    network: {
      ...pick(current?.network, 'ipForwarding'),
      ...withNetworkDefaults(spec.network),
      podNetwork: spec.network.podNetwork ?? 'routes',
    },
    gateways: sized(
      { ...spec.gateways, count: spec.gateways.count ?? 1 },
      { size: current?.gateways.size ?? sizes.gateway, count: 1 },
    ),
    masters: sized(spec.masters, { size: current?.masters.size ?? sizes.master, count: masters }),
    pools: pools.map((each) => sized(counted(each), { size: sizeOf(each), count: 0 })),
  };
}

function inventoryDefaults({ kubernetes, hosts, network, masters, pools = [] }: WrittenSpec): ProviderParts {
  const counted = <T extends WrittenSpec['masters'] | WrittenPool>(section: T): Counted<T> => ({
    ...section,
    count: section.hosts?.length ?? 0,
    ...(kubernetes && { rollout: { strategy: 'inPlace', ...section.rollout } }),
  });
  return {
    hosts: hosts ?? hostsSection.parse({}),
    network: { ...(kubernetes && { podNetwork: 'vxlan' }), ...network },
    gateways: { count: 0 },
    masters: counted(masters),
    pools: pools.map(counted),
  };
}

function withDefaults(spec: WrittenSpec, profile: FlavorProfile, current?: ClusterSpec): ClusterSpec {
  const parts = spec.azure ? cloudDefaults(spec, spec.azure, profile, current) : inventoryDefaults(spec);
  // A cluster of an earlier release has no `policy`, and gets the default only with its next upgrade.
  const awaitsUpgrade = current && !current.network.policy && !spec.network.policy;
  return {
    ...(omit(spec, 'complexity') as ClusterSpec),
    ...parts,
    // Writing the default down makes no node outdated.
    ...(spec.kubernetes?.secureDefaults && { kubernetes: omit(spec.kubernetes, 'secureDefaults') }),
    network: {
      ...parts.network,
      ...(spec.kubernetes && !awaitsUpgrade && { policy: policyFor(spec.network) }),
    },
  };
}

function completed(
  input: WrittenSpec,
  context: z.RefinementCtx,
  profile: FlavorProfile,
  current?: ClusterSpec,
): ClusterSpec {
  const spec = withDefaults(input, profile, current);
  // The other rules assume a spec that is for one provider.
  const mixed = providerProblems(input);
  const problems =
    mixed.length > 0 ? mixed : [...writtenProblems(input, profile), ...specProblems(spec, profile)];
  for (const problem of problems) context.issues.push({ code: 'custom', input, ...problem });
  return spec;
}

/** A spec as workflow input. For a flavor that is not built in, only the worker that has it checks its rules. */
export const givenSpec = writtenSpec.transform((input, context) => {
  const profile = BUILT_IN_PROFILES.get(input.flavor);
  if (profile) completed(input, context, profile);
  return input;
});

export function completeSpec(spec: WrittenSpec, profile: FlavorProfile, current?: ClusterSpec): ClusterSpec {
  const schema = writtenSpec.transform((input, context) => completed(input, context, profile, current));
  return parse(schema, spec, `The spec of cluster ${spec.name}`);
}

const builtInSpec = writtenSpec.transform((input, context) => {
  const profile = BUILT_IN_PROFILES.get(input.flavor);
  if (profile) return completed(input, context, profile);
  const message = `must be ${[...BUILT_IN_PROFILES.keys()].join(' or ')} here: only a worker that has registered ${input.flavor} knows its rules`;
  context.issues.push({ code: 'custom', input, path: ['flavor'], message });
  return input as never;
});

/** Checks a spec and fills in its defaults. Throws an `InvalidInput` error that names each wrong field. */
export function validateSpec(spec: unknown, source = 'The cluster spec'): ClusterSpec {
  const complete = parse(builtInSpec, spec, source);
  assertFollowable(complete, undefined, source);
  return complete;
}

/**
 * Refuses settings for kubeadm, the kubelet or containerd that contradict Slipway's own. Those that the cluster
 * already has are let through: some can never change, and its spec must stay usable.
 */
export function assertFollowable(
  spec: ClusterSpec,
  current?: ClusterSpec,
  source = `The spec of cluster ${spec.name}`,
): void {
  const known = new Set((current ? passedOnProblems(current) : []).map(({ message }) => message));
  const followable = z.custom<ClusterSpec>().superRefine((input, context) => {
    for (const problem of passedOnProblems(input))
      if (!known.has(problem.message)) context.addIssue({ code: 'custom', ...problem });
  });
  parse(followable, spec, source);
}
