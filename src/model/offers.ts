import type { ResourceSku } from '@azure/arm-compute';
import { SlipwayError } from './errors';
import type { Pool } from './pools';
import type { ClusterSpec, Image } from './spec';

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
  const sku =
    skus.find(
      ({ resourceType, name }) =>
        resourceType === 'virtualMachines' && name?.toLowerCase() === pool.size.toLowerCase(),
    ) ?? refuse(`is not offered in ${location}`);
  const capability = (name: string): string | undefined =>
    sku.capabilities?.find((each) => each.name === name)?.value;
  if (capability('PremiumIO') !== 'True') refuse('does not take Premium SSD disks');
  if (capability('CpuArchitectureType') === 'Arm64')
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

/** Resolves the spec's image to an exact version. `latest` stays at `pinned` while Azure still offers it. */
export function exactImage(
  { name, azure: { image, location } }: ClusterSpec,
  offered: string[],
  pinned?: string,
): Image {
  const newestFirst = [...offered].sort((a, b) => compareDotted(b, a));
  const wanted = image.version === 'latest' ? [pinned, ...newestFirst] : [image.version];
  const version = wanted.find((each) => each !== undefined && offered.includes(each));
  if (version !== undefined) return { ...image, version };
  throw new SlipwayError(
    'InvalidInput',
    `The image of cluster ${name}, ${image.publisher}:${image.offer}:${image.sku}:${image.version}, is not offered in ${location}. ` +
      (newestFirst[0]
        ? `The newest version there is ${newestFirst[0]}.`
        : 'Check azure.image and azure.location.'),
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
