import type { ResourceSku, Usage } from '@azure/arm-compute';
import { cancellationSignal } from '@temporalio/activity';
import { newestImage } from '../../model/offers';
import type { Catalogue } from '../../model/pool-records';
import { poolsOf } from '../../model/pools';
import { sizingOf } from '../../model/sizing';
import type { ClusterSpec } from '../../model/spec';
import type { Clients } from './clients';
import { azureCall, azureList, unlessAbsent } from './errors';

export async function listImageVersions(
  { compute }: Clients,
  { azure: { location, image } }: ClusterSpec,
): Promise<string[]> {
  const versions = await unlessAbsent(
    azureCall('list image versions', () =>
      compute.virtualMachineImages.list(location, image.publisher, image.offer, image.sku, {
        abortSignal: cancellationSignal(),
      }),
    ),
  );
  return versions?.map(({ name }) => name) ?? [];
}

export function listSizes({ compute }: Clients, { azure }: ClusterSpec): Promise<ResourceSku[]> {
  const filter = `location eq '${azure.location}'`;
  return azureList('VM sizes', () =>
    compute.resourceSkus.list({ filter, abortSignal: cancellationSignal() }),
  );
}

export function listQuotas({ compute }: Clients, { azure }: ClusterSpec): Promise<Usage[]> {
  return azureList('quotas', () => compute.usage.list(azure.location, { abortSignal: cancellationSignal() }));
}

export async function readCatalogue(clients: Clients, spec: ClusterSpec): Promise<Catalogue> {
  const skus = await listSizes(clients, spec);
  // A misspelt location has no sizes, while asking for its images fails with talk of resource providers.
  const images = skus.length > 0 ? await listImageVersions(clients, spec) : [];
  const { location, image } = spec.azure;
  const version = images.includes(image.version) ? image.version : newestImage(images);
  if (version === undefined || poolsOf(spec).every(({ size }) => sizingOf(size).template))
    return { skus, images, traits: {} };
  const traits = await azureCall('read the image', () =>
    clients.compute.virtualMachineImages.get(location, image.publisher, image.offer, image.sku, version, {
      abortSignal: cancellationSignal(),
    }),
  );
  return { skus, images, traits };
}
