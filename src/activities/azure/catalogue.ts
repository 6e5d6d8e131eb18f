import type { ResourceSku, Usage } from '@azure/arm-compute';
import { cancellationSignal } from '@temporalio/activity';
import { exactImage, zonesFor } from '../../model/offers';
import { poolsOf, templateFor } from '../../model/pools';
import type { ClusterRecord } from '../../model/record';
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

/** Each pool's zones and first template, by what Azure offers this subscription. */
export async function resolvePools(clients: Clients, spec: ClusterSpec): Promise<ClusterRecord['pools']> {
  const skus = await listSizes(clients, spec);
  const placed = poolsOf(spec).map((pool) => ({
    pool,
    zones: pool.role === 'gateway' && pool.count === 0 ? [] : zonesFor(spec, pool, skus),
  }));
  const image = exactImage(spec, await listImageVersions(clients, spec));
  return Object.fromEntries(
    placed.map(({ pool, zones }) => [
      pool.name,
      { zones, template: templateFor(pool, image, spec.kubernetes) },
    ]),
  );
}
