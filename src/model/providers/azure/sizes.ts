import type { ResourceSku, Usage } from '@azure/arm-compute';
import type { MachineShape } from '../../autoscaling/scene';
import type { MachineTemplate } from '../../cluster/template';
import { SlipwayError } from '../../common/errors';
import { isSame } from '../../common/names';
import type { AzureSection, ClusterSpec, Pool } from '../../spec/cluster-spec';
import { allowedZones, azureOf } from '../../spec/provider-section';

export function skuOf(skus: ResourceSku[], size: string): ResourceSku | undefined {
  return skus.find(
    ({ resourceType, name }) =>
      resourceType === 'virtualMachines' && name?.toLowerCase() === size.toLowerCase(),
  );
}

export function capabilityOf(sku: ResourceSku | undefined, name: string): string | undefined {
  return sku?.capabilities?.find((each) => each.name === name)?.value;
}

/** The number of cores, as quotas count them. */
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

/** Why a pool cannot use a size, or undefined if it can. */
export function unfitness(
  sku: ResourceSku,
  { spot }: Pick<Pool, 'spot'>,
  { location, encryptionAtHost }: Pick<AzureSection, 'location' | 'encryptionAtHost'>,
): string | undefined {
  if (encryptionAtHost && capabilityOf(sku, 'EncryptionAtHostSupported') !== 'True')
    return 'does not support encryption at host';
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

/** A pool's zones. Throws if the pool cannot use its size, or cannot use it in every zone that the spec names. */
export function zonesFor(
  spec: ClusterSpec,
  pool: Pick<Pool, 'name' | 'size' | 'spot' | 'zones'>,
  skus: ResourceSku[],
): string[] {
  const { location } = azureOf(spec);
  const refusal = (why: string, remedy: string): Error =>
    new SlipwayError(
      'InvalidInput',
      `Size ${pool.size} of pool ${pool.name} in cluster ${spec.name} ${why}. ${remedy}`,
    );
  const sku = skuOf(skus, pool.size);
  const why = sku ? unfitness(sku, pool, azureOf(spec)) : `is not offered in ${location}`;
  if (!sku || why)
    throw refusal(why ?? '', `Choose another location, or a size from: slipway sizes --location ${location}`);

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

/** The zones of the SKUs' region, whether or not this subscription may use them. */
export function regionZones(skus: ResourceSku[]): string[] {
  const zones = skus.flatMap(({ locationInfo = [] }) => locationInfo.flatMap((each) => each.zones ?? []));
  return [...new Set(zones)].sort();
}

export function usageOf(usages: Usage[], quota = ''): Usage | undefined {
  return usages.find(({ name }) => isSame(name.value, quota));
}

/**
 * New subscriptions cannot deploy these families, and others get no more quota for them. SKU lists do not show that.
 * @see https://learn.microsoft.com/en-us/azure/virtual-machines/sizes/lifecycle/retirements-and-capacity-restrictions
 */
const RESTRICTED_FAMILY = /^standard(DS?(v[23])?|EI?S?v3|FS?|FSv2|BS|Av2|GS?|LS(v2)?)(Promo)?Family$/i;

export function isRestricted({ family = '' }: ResourceSku): boolean {
  return RESTRICTED_FAMILY.test(family);
}

/** The same for a size in a file, where Azure's list with its family is not at hand. It knows the common sizes. */
export function isNamedAsRestricted(size: string): boolean {
  return /^Standard_(DS?\d+(_v2)?|[DE]\d+s?_v3|F\d+s?(_v2)?|B\d+[lm]?s|A\d+m?_v2)$/i.test(size);
}

/** Only a VM of a restricted family shows that the subscription is old enough to have it. */
export function mayBeClosed(sku: ResourceSku, usages: Usage[]): boolean {
  return isRestricted(sku) && !usageOf(usages, sku.family)?.currentValue;
}

export function shapeOf(skus: ResourceSku[], { size, diskGb }: MachineTemplate): MachineShape | undefined {
  const sku = skuOf(skus, size);
  const amount = (name: string): number => Number(capabilityOf(sku, name) ?? 0);
  // A constrained size has fewer cores than count against its quota.
  const cpus = amount('vCPUsAvailable') || coresOf(sku);
  return (
    sku && { cpus, memoryMiB: 1024 * amount('MemoryGB'), gpus: amount('GPUs'), architecture: 'amd64', diskGb }
  );
}
