import type { ResourceSku } from '@azure/arm-compute';
import stableJson from 'fast-json-stable-stringify';
import { allowedZones, exactImage, isSameImage, skuOf, zonesFor } from './offers';
import { templateFor } from './pools';
import type { Pool, Template } from './pools';
import { kubernetesOf, settledVersion } from './record';
import type { ClusterRecord, PoolRecord } from './record';
import { smallestSize } from './size-choice';
import type { ImageTraits } from './size-choice';
import { sizingOf } from './sizing';
import type { ClusterSpec } from './spec';
import { oldest } from './versions';

/** What Azure offers a spec's subscription, in its location. */
export interface Catalogue {
  skus: ResourceSku[];
  /** The versions of its image. */
  images: string[];
  /** Those of the version that it asks for. Read only where a size must be chosen. */
  traits: ImageTraits;
}

/** A sizing is resolved once. */
function sizeFor(
  spec: ClusterSpec,
  pool: Pool,
  { skus, traits }: Catalogue,
  earlier?: Template,
): Pick<Template, 'size' | 'sizing'> {
  const { template: named, cpu, ram, gpu } = sizingOf(pool.size);
  if (named) return { size: skuOf(skus, named)?.name ?? (isNamed(earlier, named) ? earlier.size : named) };
  const before = earlier?.sizing === undefined ? undefined : sizingOf(earlier.sizing);
  const isSame = before && stableJson([cpu, ram, gpu]) === stableJson([before.cpu, before.ram, before.gpu]);
  return {
    size: earlier && isSame ? earlier.size : smallestSize(spec, pool, skus, traits),
    sizing: pool.size,
  };
}

function isNamed(template: Template | undefined, size: string): template is Template {
  return template?.size.toLowerCase() === size.toLowerCase();
}

/** A pool's zones and template. One that exists keeps its Kubernetes version, and its image if that is `latest`. */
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
  const offered = hasNoVms
    ? []
    : isPlaced
      ? earlier.zones
      : zonesFor(spec, { ...pool, size }, catalogue.skus);
  // Until the pool is rolled, its new nodes may be of either size.
  const shared = keepsZones ? offered.filter((zone) => earlier?.zones.includes(zone)) : [];

  const wanted = spec.azure.image;
  const keepsImage =
    before && isSameImage(before.image, wanted) && ['latest', before.image.version].includes(wanted.version);
  const image = keepsImage ? before.image : exactImage(spec, catalogue.images);
  const template = templateFor(spec, pool, { size, sizing, image, version });
  return {
    ...earlier,
    narrowedTo,
    zones: shared.length > 0 ? shared : offered,
    template: { ...template, ...(before?.etcdVersion && { etcdVersion: before.etcdVersion }) },
  };
}

/** For a pool that is added to a running cluster. It begins at a version that no API server is older than. */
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
  return poolRecordFor(spec, pool, catalogue, { version: versions && oldest(versions) });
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
