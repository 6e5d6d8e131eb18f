import type { ResourceSku } from '@azure/arm-compute';
import { SlipwayError } from './errors';
import type { Pool } from './pools';
import type { ClusterSpec, Image } from './spec';

export function skuOf(skus: ResourceSku[], size: string): ResourceSku | undefined {
  return skus.find(
    ({ resourceType, name }) =>
      resourceType === 'virtualMachines' && name?.toLowerCase() === size.toLowerCase(),
  );
}

export function capabilityOf(sku: ResourceSku | undefined, name: string): string | undefined {
  return sku?.capabilities?.find((each) => each.name === name)?.value;
}

/** As quotas count them. */
export function coresOf(sku?: ResourceSku): number {
  return Number(capabilityOf(sku, 'vCPUs') ?? 0);
}

/** The zones in which this subscription can have a size; none in a region without zones. */
export function usableZones({ restrictions = [], locationInfo = [] }: ResourceSku): string[] {
  const barred = restrictions.flatMap(({ type, restrictionInfo }) =>
    type === 'Zone' ? (restrictionInfo?.zones ?? []) : [],
  );
  return locationInfo
    .flatMap(({ zones = [] }) => zones)
    .filter((zone) => !barred.includes(zone))
    .sort();
}

/** Why a pool cannot have a size, if it cannot. */
export function unfitness(
  sku: ResourceSku,
  { spot }: Pick<Pool, 'spot'>,
  location: string,
): string | undefined {
  if (capabilityOf(sku, 'PremiumIO') !== 'True') return 'does not take Premium SSD disks';
  if (capabilityOf(sku, 'CpuArchitectureType') === 'Arm64')
    return 'has Arm processors, which Slipway does not support';
  if (spot && capabilityOf(sku, 'LowPriorityCapable') === 'False') return 'is not offered as a spot VM';
  const isZonal = sku.locationInfo?.some(({ zones }) => zones?.length);
  const isBarred = sku.restrictions?.some(({ type }) => type === 'Location');
  return isBarred || (isZonal && usableZones(sku).length === 0)
    ? `is not available to this subscription in ${location}`
    : undefined;
}

/** The zones to which a spec narrows a pool, if it does. */
export function allowedZones({ azure }: ClusterSpec, { zones }: Pick<Pool, 'zones'>): string[] | undefined {
  return zones ?? azure.zones;
}

/** A pool's zones. A size that it cannot have, or not in every zone that the spec names, is refused. */
export function zonesFor(
  spec: ClusterSpec,
  pool: Pick<Pool, 'name' | 'size' | 'spot' | 'zones'>,
  skus: ResourceSku[],
): string[] {
  const { location } = spec.azure;
  const refusal = (why: string, remedy: string): Error =>
    new SlipwayError(
      'InvalidInput',
      `Size ${pool.size} of pool ${pool.name} in cluster ${spec.name} ${why}. ${remedy}`,
    );
  const sku = skuOf(skus, pool.size);
  const why = sku ? unfitness(sku, pool, location) : `is not offered in ${location}`;
  if (!sku || why) throw refusal(why ?? '', 'Choose another size or location.');

  const offered = usableZones(sku);
  const wanted = allowedZones(spec, pool) ?? offered;
  const lacking = wanted.filter((zone) => !offered.includes(zone));
  if (lacking.length === 0) return wanted;
  throw refusal(
    `is not offered in zone ${lacking.join(', ')} of ${location}`,
    offered.length > 0
      ? `Choose another size, or zones among ${offered.join(', ')}.`
      : 'It has no zones there: leave zones out.',
  );
}

/** Whatever their versions. */
export function isSameImage(a: Image, b: Image): boolean {
  return (['publisher', 'offer', 'sku'] as const).every(
    (part) => a[part].toLowerCase() === b[part].toLowerCase(),
  );
}

export function newestImage(offered: string[]): string | undefined {
  return [...offered].sort(compareDotted).at(-1);
}

/** The spec's image at an exact version, if any is offered. The check `vm-image` says whether this one is. */
export function exactImage(
  { name, azure: { image, location } }: ClusterSpec,
  offered: string[],
  wanted = image.version,
): Image {
  const version = wanted === 'latest' ? newestImage(offered) : wanted;
  if (version !== undefined && offered.length > 0) return { ...image, version };
  throw new SlipwayError(
    'InvalidInput',
    `The image of cluster ${name}, ${image.publisher}:${image.offer}:${image.sku}, is not offered in ${location}. Check azure.image and azure.location.`,
  );
}

export function compareDotted(a: string, b: string): number {
  const right = b.split('.').map(Number);
  return (
    a
      .split('.')
      .map((part, index) => Number(part) - (right[index] ?? 0))
      .find((difference) => difference !== 0) ?? 0
  );
}
