import stableJson from 'fast-json-stable-stringify';
import { oldest } from '../common/versions';
import type { ClusterSpec, Pool } from '../spec/cluster-spec';
import { hasInventory } from '../spec/inventory';
import { allowedZones, exactImage, hasIdentity, imageOf, isSameImage } from '../spec/provider-section';
import { sizingOf } from '../spec/sizing';
import { withIdentityMark } from './added-identity';
import { kubernetesOf, settledVersion } from './record';
import type { ClusterRecord, PoolRecord } from './record';
import { templateFor } from './template';
import type { Template } from './template';

/** The images, sizes and zones that the provider offers for a spec. */
export interface Catalogue {
  /** The versions of the spec's image. */
  images: string[];
  /** A size in the provider's own spelling, with the zones that have it. Undefined if there is no such size. */
  sizeNamed(name: string): { name: string; zones: string[] } | undefined;
  /** The smallest size that meets a pool's sizing, and has quota if any has. It throws if none does. */
  smallestSize(spec: ClusterSpec, pool: Pool): string;
  /** A pool's zones. It throws if the pool cannot have its size in every zone that the spec names. */
  zonesFor(spec: ClusterSpec, pool: Pool): string[];
}

/** A sizing such as `cpu~4` is resolved once. The pool keeps that size until the sizing changes. */
function sizeFor(
  spec: ClusterSpec,
  pool: Pool,
  catalogue: Catalogue,
  earlier?: Template,
): Pick<Template, 'size' | 'sizing'> {
  if (hasInventory(spec)) return { size: pool.size };
  const { template: named, cpu, ram, gpu } = sizingOf(pool.size);
  if (named)
    return { size: catalogue.sizeNamed(named)?.name ?? (isNamed(earlier, named) ? earlier.size : named) };
  const before = earlier?.sizing === undefined ? undefined : sizingOf(earlier.sizing);
  const isSame = before && stableJson([cpu, ram, gpu]) === stableJson([before.cpu, before.ram, before.gpu]);
  return {
    size: earlier && isSame ? earlier.size : catalogue.smallestSize(spec, pool),
    sizing: pool.size,
  };
}

function isNamed(template: Template | undefined, size: string): template is Template {
  return template?.size.toLowerCase() === size.toLowerCase();
}

/**
 * A pool's zones and template. An existing pool keeps its Kubernetes version, the components that the spec does not
 * pin, and its image if the spec says `latest`.
 */
export function poolRecordFor(
  spec: ClusterSpec,
  pool: Pool,
  catalogue: Catalogue,
  {
    earlier,
    version = earlier?.template.kubernetes?.version,
  }: { earlier?: PoolRecord; version?: string } = {},
): PoolRecord {
  const before = earlier?.template;
  const { size, sizing } = sizeFor(spec, pool, catalogue, before);
  const hasNoVms = pool.role === 'gateway' && pool.count === 0;
  const narrowedTo = allowedZones(spec, pool);
  const keepsZones = stableJson(narrowedTo) === stableJson(earlier?.narrowedTo);
  const isPlaced =
    earlier && keepsZones && isNamed(before, size) && Boolean(before.spot) === Boolean(pool.spot);
  const offered = hasNoVms ? [] : isPlaced ? earlier.zones : catalogue.zonesFor(spec, { ...pool, size });
  // Prefer zones that offer both the old and the new size: until the pool is rolled, new nodes may have either.
  const shared = keepsZones ? offered.filter((zone) => earlier?.zones.includes(zone)) : [];

  const wanted = imageOf(spec);
  const keepsImage =
    before && isSameImage(before.image, wanted) && ['latest', before.image.version].includes(wanted.version);
  const image = keepsImage ? before.image : exactImage(spec, catalogue.images);
  const { components } = before?.kubernetes ?? {};
  const template = templateFor(spec, pool, { size, sizing, image, version, components });
  return {
    ...earlier,
    narrowedTo,
    zones: shared.length > 0 ? shared : offered,
    template: {
      ...template,
      ...(before?.etcdVersion && { etcdVersion: before.etcdVersion }),
      ...(before?.identity && hasIdentity(spec) && { identity: 'added' as const }),
    },
  };
}

/** The record of a pool that is added to a running cluster. Its version is no newer than any API server. */
export function addedPool(
  record: ClusterRecord,
  spec: ClusterSpec,
  pool: Pool,
  catalogue: Catalogue,
): PoolRecord {
  const versions = spec.kubernetes && [
    settledVersion(record),
    kubernetesOf(record).version,
    pool.version ?? spec.kubernetes.version,
  ];
  const version = versions && oldest(versions);
  return withIdentityMark(record, spec, poolRecordFor(spec, pool, catalogue, { version }));
}

export function withoutPools(
  { spec, pools }: ClusterRecord,
  names: string[],
): Pick<ClusterRecord, 'spec' | 'pools'> {
  return {
    spec: { ...spec, pools: spec.pools.filter(({ name }) => !names.includes(name)) },
    pools: Object.fromEntries(Object.entries(pools).filter(([name]) => !names.includes(name))),
  };
}
