import type { ResourceSku, Usage } from '@azure/arm-compute';
import sortBy from 'lodash/sortBy';
import takeWhile from 'lodash/takeWhile';
import type { Catalogue } from '../../cluster/pool-records';
import { SlipwayError } from '../../common/errors';
import { poolsOf } from '../../spec/cluster-spec';
import type { ClusterSpec, Pool } from '../../spec/cluster-spec';
import { allowedZones, azureOf } from '../../spec/provider-section';
import { sizingOf } from '../../spec/sizing';
import { afterTaking, bestSize } from '../size-offers';
import type { SizeOffer, Taken } from '../size-offers';
import { featureOf } from './images';
import type { ImageTraits } from './images';
import {
  capabilityOf,
  coresOf,
  isRestricted,
  mayBeClosed,
  regionZones,
  skuOf,
  unfitness,
  usableZones,
  usageOf,
  zonesFor,
} from './sizes';

/** What Azure says of a region, for one subscription. */
export interface Region {
  skus: ResourceSku[];
  usages: Usage[];
}

/**
 * The general-purpose, compute and memory series, in order of preference. That leaves out burstable (B),
 * confidential, storage and HPC sizes, and isolated, promotional and constrained-core sizes.
 * @see https://learn.microsoft.com/en-us/azure/virtual-machines/vm-naming-conventions
 */
const GENERAL = [
  /^Standard_DS?\d+[a-hj-z]*(_v\d+)?$/,
  /^Standard_F\d+[a-z]*(_v\d+)?$/,
  /^Standard_E\d+[a-hj-z]*(_v\d+)?$/,
];
const WITH_GPUS = /^Standard_N[A-Z]\d+[a-z]*(_[A-Z]\w*?)?(?<!_Promo)(_v\d+)?$/;

/**
 * kubeadm refuses a master with fewer cores.
 * @see https://kubernetes.io/docs/setup/production-environment/tools/kubeadm/create-cluster-kubeadm/
 */
const LEAST_MASTER_CORES = 2;

function boots(sku: ResourceSku, image: ImageTraits): boolean {
  const controllers = (list = 'SCSI'): string[] => list.toUpperCase().split(/\s*,\s*/);
  const bootsFrom = controllers(featureOf(image, 'DiskControllerTypes'));
  return (
    (capabilityOf(sku, 'HyperVGenerations') ?? 'V1').includes(image.hyperVGeneration ?? 'V1') &&
    controllers(capabilityOf(sku, 'DiskControllerTypes')).some((each) => bootsFrom.includes(each))
  );
}

export function freeCoresOf(usages: Usage[], quota?: string): number | null {
  const usage = usageOf(usages, quota);
  return usage ? Math.max(0, usage.limit - usage.currentValue) : null;
}

function offerOf(sku: ResourceSku, usages: Usage[]): SizeOffer {
  const { name = '', family = '' } = sku;
  return {
    name,
    cpu: coresOf(sku),
    ram: Number(capabilityOf(sku, 'MemoryGB') ?? 0),
    gpu: Number(capabilityOf(sku, 'GPUs') ?? 0),
    zones: usableZones(sku),
    family,
    freeCores: freeCoresOf(usages, family),
    restricted: isRestricted(sku),
    general:
      [...GENERAL, WITH_GPUS].some((series) => series.test(name)) && !capabilityOf(sku, 'RetirementDateUtc'),
  };
}

/**
 * The sizes that a pool could have with an image, the smallest first. Ties go to the newest, which will be offered
 * longest, and then to the fewest extras.
 */
export function sizeOffers(
  { skus, usages }: Region,
  spec: ClusterSpec,
  image: ImageTraits,
  pool: Pick<Pool, 'spot'> = {},
): SizeOffer[] {
  const azure = azureOf(spec);
  const usable = skus.filter(
    (sku) =>
      sku.resourceType === 'virtualMachines' &&
      !unfitness(sku, pool, azure) &&
      !mayBeClosed(sku, usages) &&
      boots(sku, image),
  );
  return sortBy(
    usable.map((sku) => offerOf(sku, usages)),
    [
      'gpu',
      'cpu',
      'ram',
      ({ name }) => GENERAL.findIndex((series) => series.test(name)),
      ({ name }) => -Number(/_v(\d+)$/.exec(name)?.[1] ?? 1),
      ({ name }) => name.length,
      'name',
    ],
  );
}

/** `existing` names the pools whose VMs the quotas already count. */
export function catalogueOf(
  region: Region,
  images: string[],
  image: ImageTraits,
  existing: string[] = [],
): Catalogue {
  const { skus, usages } = region;
  const leastCoresOf = (spec: ClusterSpec, { role }: Pool): number =>
    spec.kubernetes && role === 'master' ? LEAST_MASTER_CORES : 0;

  function choose(spec: ClusterSpec, pool: Pool, taken: Taken): SizeOffer | undefined {
    const { template } = sizingOf(pool.size);
    const named = template && skuOf(skus, template);
    if (template) return named ? offerOf(named, usages) : undefined;
    const allowed = allowedZones(spec, pool);
    const possible = sizeOffers(region, spec, image, pool).filter(
      ({ cpu, zones }) =>
        cpu >= leastCoresOf(spec, pool) && (allowed ?? []).every((zone) => zones.includes(zone)),
    );
    return bestSize(possible, pool, taken, ({ zones }) => (allowed ?? zones).length);
  }

  /** The quota that other new pools take first: those that name a size, and those that the spec lists earlier. */
  function takenBefore(spec: ClusterSpec, pool: Pool): Taken {
    const pools = sortBy(poolsOf(spec), ({ size }) => !sizingOf(size).template);
    return takeWhile(pools, ({ name }) => name !== pool.name)
      .filter(({ name }) => !existing.includes(name))
      .reduce<Taken>((taken, other) => {
        const size = choose(spec, other, taken);
        return size ? afterTaking(taken, size, other) : taken;
      }, {});
  }

  return {
    images,
    sizeNamed(name) {
      const sku = skuOf(skus, name);
      return sku && { name: sku.name ?? name, zones: usableZones(sku) };
    },
    smallestSize(spec, pool) {
      const best = choose(spec, pool, takenBefore(spec, pool));
      if (best) return best.name;
      const { location } = azureOf(spec);
      const allowed = allowedZones(spec, pool);
      if (skus.length === 0)
        throw new SlipwayError(
          'InvalidInput',
          `Cluster ${spec.name} needs VMs, which are not offered in ${location}. Check azure.location.`,
        );
      if (allowed && regionZones(skus).length === 0)
        throw new SlipwayError(
          'InvalidInput',
          `Pool ${pool.name} of cluster ${spec.name} asks for zones, and ${location} has none. Leave zones out.`,
        );
      const leastCores = leastCoresOf(spec, pool);
      throw new SlipwayError(
        'InvalidInput',
        `No general size in ${location}${allowed ? `, zone ${allowed.join(', ')},` : ''} meets "${pool.size}" for pool ${pool.name} of cluster ${spec.name}, suits its image and takes premium disks${
          leastCores ? ` (a master needs ${leastCores} cores)` : ''
        }. Widen the sizing, or name a size from: slipway sizes --location ${location}`,
      );
    },
    zonesFor: (spec, pool) => zonesFor(spec, pool, skus),
  };
}
