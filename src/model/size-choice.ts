import type { ResourceSku, VirtualMachineImage } from '@azure/arm-compute';
import { SlipwayError } from './errors';
import { allowedZones, capabilityOf, coresOf, unfitness, usableZones } from './offers';
import type { Pool } from './pools';
import { isWithin, sizingOf } from './sizing';
import type { ClusterSpec } from './spec';

/**
 * The general, compute and memory series, in order of preference. That leaves out burstable (B), confidential,
 * storage and HPC sizes, and those that are isolated, promotional or short of some cores.
 */
const GENERAL = [
  /^Standard_DS?\d+[a-hj-z]*(_v\d+)?$/,
  /^Standard_F\d+[a-z]*(_v\d+)?$/,
  /^Standard_E\d+[a-hj-z]*(_v\d+)?$/,
];
const WITH_GPUS = /^Standard_N[A-Z]\d+[a-z]*(_[A-Z]\w*?)?(?<!_Promo)(_v\d+)?$/;

/** kubeadm refuses a smaller master. */
const LEAST_MASTER_CORES = 2;

export type ImageTraits = Pick<VirtualMachineImage, 'hyperVGeneration' | 'features'>;

function amountOf(sku: ResourceSku, capability: string): number {
  return Number(capabilityOf(sku, capability) ?? 0);
}

function suits(sku: ResourceSku, { hyperVGeneration = 'V1', features = [] }: ImageTraits): boolean {
  const controllers = (list = 'SCSI'): string[] => list.toUpperCase().split(/\s*,\s*/);
  const bootsFrom = controllers(features.find(({ name }) => name === 'DiskControllerTypes')?.value);
  return (
    (capabilityOf(sku, 'HyperVGenerations') ?? 'V1').includes(hyperVGeneration) &&
    controllers(capabilityOf(sku, 'DiskControllerTypes')).some((each) => bootsFrom.includes(each))
  );
}

/** Smallest first. Of equals the newest, as it has the longest life ahead, and then the one with the fewest extras. */
function rankOf(sku: ResourceSku): number[] {
  const { name = '' } = sku;
  return [
    amountOf(sku, 'GPUs'),
    coresOf(sku),
    amountOf(sku, 'MemoryGB'),
    GENERAL.findIndex((series) => series.test(name)),
    -Number(/_v(\d+)$/.exec(name)?.[1] ?? 1),
    name.length,
  ];
}

function smallestFirst(a: ResourceSku, b: ResourceSku): number {
  const other = rankOf(b);
  const differences = rankOf(a).map((value, index) => value - (other[index] ?? 0));
  return differences.find(Boolean) ?? ((a.name ?? '') < (b.name ?? '') ? -1 : 1);
}

/** The smallest size that meets a pool's sizing, of those that are offered in the most zones. */
export function smallestSize(spec: ClusterSpec, pool: Pool, skus: ResourceSku[], image: ImageTraits): string {
  const { cpu, ram, gpu = { min: 0, max: 0 } } = sizingOf(pool.size);
  const series = gpu.min > 0 ? [WITH_GPUS] : GENERAL;
  const leastCores = spec.kubernetes && pool.role === 'master' ? LEAST_MASTER_CORES : 0;
  const allowed = allowedZones(spec, pool);
  const fitting = skus.filter(
    (sku) =>
      sku.resourceType === 'virtualMachines' &&
      series.some((pattern) => pattern.test(sku.name ?? '')) &&
      !capabilityOf(sku, 'RetirementDateUtc') &&
      !unfitness(sku, pool, spec.azure.location) &&
      suits(sku, image) &&
      (allowed ?? []).every((zone) => usableZones(sku).includes(zone)) &&
      coresOf(sku) >= leastCores &&
      isWithin(coresOf(sku), cpu) &&
      isWithin(amountOf(sku, 'MemoryGB'), ram) &&
      isWithin(amountOf(sku, 'GPUs'), gpu),
  );
  const reach = (sku: ResourceSku): number => (allowed ?? usableZones(sku)).length;
  const [best] = fitting.sort((a, b) => reach(b) - reach(a) || smallestFirst(a, b));
  if (best?.name) return best.name;
  throw new SlipwayError(
    'InvalidInput',
    `No general size in ${spec.azure.location}${allowed ? `, zone ${allowed.join(', ')},` : ''} meets "${pool.size}" for pool ${pool.name} of cluster ${spec.name}, suits its image and takes premium disks${
      leastCores ? ` (a master needs ${leastCores} cores)` : ''
    }. Widen the sizing, or name a size.`,
  );
}
