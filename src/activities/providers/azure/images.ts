import { isSame } from '../../../model/common/names';
import { meansAbsent } from '../../../model/providers/azure/errors';
import { galleryImageOf } from '../../../model/providers/azure/images';
import type { GalleryImage, ImageTraits } from '../../../model/providers/azure/images';
import type { ClusterSpec } from '../../../model/spec/cluster-spec';
import { azureOf, nameOfImage } from '../../../model/spec/provider-section';
import type { Image } from '../../../model/spec/schema';
import { CATALOGUE_LIFETIME_MS } from './clients';
import { azureCall, AzureError, azureList, unlessAbsent } from './errors';
import type { ResourceClient } from './resource-client';

/** The versions of the spec's image that new VMs can have in its region. */
export async function listImageVersions(resources: ResourceClient, spec: ClusterSpec): Promise<string[]> {
  const { location, image } = azureOf(spec);
  const { clients, options } = resources;
  if ('gallery' in image) {
    const versions = await listGalleryVersions(resources, galleryImageOf(image.gallery), location);
    // A version that its publisher has excluded from `latest` counts as withdrawn, unless the spec names it.
    return versions.flatMap(({ name = '', excludeFromLatest }) =>
      excludeFromLatest && name !== image.version ? [] : name,
    );
  }
  const versions = await unlessAbsent(
    azureCall('list image versions', () =>
      clients.compute.virtualMachineImages.list(location, image.publisher, image.offer, image.sku, options),
    ),
  );
  return versions?.map(({ name }) => name) ?? [];
}

async function listGalleryVersions(
  { azure, clients: { compute }, options }: ResourceClient,
  { kind, gallery, image, place }: GalleryImage,
  location: string,
): Promise<{ name?: string; excludeFromLatest?: boolean }[]> {
  if (kind === 'shared')
    return azureList('image versions', () =>
      compute.sharedGalleryImageVersions.list(location, gallery, image, options),
    );
  if (kind === 'community')
    return azureList('image versions', () =>
      compute.communityGalleryImageVersions.list(location, gallery, image, options),
    );
  const { galleryImageVersions } = azure.in(place.subscriptionId).compute;
  const versions = await azureList('image versions', () =>
    galleryImageVersions.listByGalleryImage(place.resourceGroup, gallery, image, options),
  );
  return versions.flatMap(({ name, provisioningState, publishingProfile = {} }) => {
    const here = publishingProfile.targetRegions?.find((region) =>
      isSame(region.name.replaceAll(' ', ''), location),
    );
    if (!here || provisioningState === 'Creating' || provisioningState === 'Failed') return [];
    return {
      name,
      excludeFromLatest: Boolean(here.excludeFromLatest) || publishingProfile.excludeFromLatest,
    };
  });
}

/** An image that is gone has no traits. The request for a VM then says so. */
export function imageTraits(resources: ResourceClient, image: Image): Promise<ImageTraits> {
  const key = `${azureOf(resources.record.spec).location} ${nameOfImage(image)} ${image.version}`;
  return resources.azure.images
    .get(key, CATALOGUE_LIFETIME_MS, () => azureCall('read the image', () => readTraits(resources, image)))
    .catch((error: unknown) => {
      if (error instanceof AzureError && meansAbsent(error)) return {};
      throw error;
    });
}

async function readTraits(
  { azure, clients: { compute }, record }: ResourceClient,
  image: Image,
): Promise<ImageTraits> {
  const { location } = azureOf(record.spec);
  if (!('gallery' in image))
    return compute.virtualMachineImages.get(location, image.publisher, image.offer, image.sku, image.version);
  const { kind, gallery, image: name, place } = galleryImageOf(image.gallery);
  const definition = await {
    own: () => azure.in(place.subscriptionId).compute.galleryImages.get(place.resourceGroup, gallery, name),
    shared: () => compute.sharedGalleryImages.get(location, gallery, name),
    community: () => compute.communityGalleryImages.get(location, gallery, name),
  }[kind]();
  return { ...definition, plan: definition.purchasePlan };
}
