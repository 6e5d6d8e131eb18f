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

function capabilityOf(sku: ResourceSku | undefined, name: string): string | undefined {
  return sku?.capabilities?.find((each) => each.name === name)?.value;
}

/** As quotas count them. */
export function coresOf(sku?: ResourceSku): number {
  return Number(capabilityOf(sku, 'vCPUs') ?? 0);
}

/** The zones in which this subscription can have a pool's size; none in a region without zones. */
export function zonesFor(
  { name: cluster, azure: { location } }: ClusterSpec,
  pool: Pool,
  skus: ResourceSku[],
): string[] {
  const refuse = (why: string): never => {
    throw new SlipwayError(
      'InvalidInput',
      `Size ${pool.size} of pool ${pool.name} in cluster ${cluster} ${why}. Choose another size or location.`,
    );
  };
  const sku = skuOf(skus, pool.size) ?? refuse(`is not offered in ${location}`);
  if (capabilityOf(sku, 'PremiumIO') !== 'True') refuse('does not take Premium SSD disks');
  if (capabilityOf(sku, 'CpuArchitectureType') === 'Arm64')
    refuse('has Arm processors, which Slipway does not support');

  const restrictions = sku.restrictions ?? [];
  const offered = sku.locationInfo?.flatMap(({ zones = [] }) => zones) ?? [];
  const barred = restrictions.flatMap(({ type, restrictionInfo }) =>
    type === 'Zone' ? (restrictionInfo?.zones ?? []) : [],
  );
  const zones = offered.filter((zone) => !barred.includes(zone)).sort();
  if (restrictions.some(({ type }) => type === 'Location') || (offered.length > 0 && zones.length === 0)) {
    refuse(`is not available to this subscription in ${location}`);
  }
  return zones;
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

function compareDotted(a: string, b: string): number {
  const right = b.split('.').map(Number);
  return (
    a
      .split('.')
      .map((part, index) => Number(part) - (right[index] ?? 0))
      .find((difference) => difference !== 0) ?? 0
  );
}
