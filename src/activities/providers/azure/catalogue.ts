import { isIPv4 } from 'node:net';
import type { ResourceSku, Usage } from '@azure/arm-compute';
import type { Catalogue } from '../../../model/cluster/pool-records';
import type { ClusterRecord } from '../../../model/cluster/record';
import { SlipwayError } from '../../../model/common/errors';
import { catalogueOf, freeCoresOf, sizeOffers } from '../../../model/providers/azure/catalogue';
import type { ImageTraits } from '../../../model/providers/azure/images';
import type { SizeOffers } from '../../../model/providers/size-offers';
import type { ClusterSpec } from '../../../model/spec/cluster-spec';
import { azureOf, newestImage, subscriptionOf } from '../../../model/spec/provider-section';
import { type Azure, CATALOGUE_LIFETIME_MS } from './clients';
import { azureList } from './errors';
import { imageTraits, listImageVersions } from './images';
import { readClaims } from './login';
import type { ResourceClient } from './resource-client';

type Home = Pick<ClusterRecord, 'subscriptionId' | 'spec'>;

const sizesKey = ({ subscriptionId, spec }: Home): string => `${subscriptionId} ${azureOf(spec).location}`;

/** Reads the region's sizes afresh, for whatever depends on their restrictions. */
export async function listSizes(azure: Azure, home: Home, options = {}): Promise<ResourceSku[]> {
  const { resourceSkus } = azure.in(subscriptionOf(home)).compute;
  const filter = `location eq '${azureOf(home.spec).location}'`;
  const skus = await azureList('VM sizes', () => resourceSkus.list({ ...options, filter }));
  return azure.sizes.remember(sizesKey(home), Promise.resolve(skus));
}

/** The list is megabytes long, so all that only needs the sizes' traits uses the last reading. */
export function rememberedSizes(azure: Azure, home: Home): Promise<ResourceSku[]> {
  return azure.sizes.get(sizesKey(home), CATALOGUE_LIFETIME_MS, () => listSizes(azure, home));
}

export function listQuotas({ clients, options, record }: ResourceClient): Promise<Usage[]> {
  return azureList('quotas', () => clients.compute.usage.list(azureOf(record.spec).location, options));
}

/** The versions of the spec's image, and the traits of the one that new nodes would get. */
async function readImage(
  resources: ResourceClient,
  spec: ClusterSpec,
): Promise<{ versions: string[]; traits: ImageTraits }> {
  const versions = await listImageVersions(resources, spec);
  const { image } = azureOf(spec);
  const version = versions.includes(image.version) ? image.version : newestImage(versions);
  return { versions, traits: version ? await imageTraits(resources, { ...image, version }) : {} };
}

export async function readCatalogue(resources: ResourceClient, spec: ClusterSpec): Promise<Catalogue> {
  const skus = await listSizes(resources.azure, { ...resources.record, spec }, resources.options);
  // A misspelt location has no sizes. Listing its images would fail with a misleading error about providers.
  if (skus.length === 0) return catalogueOf({ skus, usages: [] }, [], {});
  const [usages, { versions, traits }] = await Promise.all([
    listQuotas(resources),
    readImage(resources, spec),
  ]);
  return catalogueOf({ skus, usages }, versions, traits, Object.keys(resources.record.pools));
}

export async function readSizeOffers(resources: ResourceClient): Promise<SizeOffers> {
  const { spec } = resources.record;
  const subscriptionId = subscriptionOf(resources.record);
  const { location } = azureOf(spec);
  const skus = await listSizes(resources.azure, resources.record, resources.options);
  if (skus.length === 0)
    throw new SlipwayError(
      'InvalidInput',
      `Azure offers subscription ${subscriptionId} no size in ${location}. Check the name of that region.`,
    );
  const [usages, { traits }, { ipaddr = '' }] = await Promise.all([
    listQuotas(resources),
    readImage(resources, spec),
    readClaims(resources.azure, resources.options),
  ]);
  return {
    subscriptionId,
    location,
    freeCores: freeCoresOf(usages, 'cores'),
    sizes: sizeOffers({ skus, usages }, spec, traits),
    workerAddress: isIPv4(ipaddr) ? ipaddr : null,
  };
}
