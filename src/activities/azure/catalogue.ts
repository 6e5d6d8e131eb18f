import { cancellationSignal } from '@temporalio/activity';
import { exactImage, zonesFor } from '../../model/offers';
import { poolsOf, templateFor } from '../../model/pools';
import type { ClusterRecord } from '../../model/record';
import type { ClusterSpec, Image } from '../../model/spec';
import type { Clients } from './clients';
import { azureCall, azureList, unlessAbsent } from './errors';

export async function resolveImage({ compute }: Clients, spec: ClusterSpec, pinned?: string): Promise<Image> {
  const { location, image } = spec.azure;
  const versions = await unlessAbsent(
    azureCall('list image versions', () =>
      compute.virtualMachineImages.list(location, image.publisher, image.offer, image.sku, {
        abortSignal: cancellationSignal(),
      }),
    ),
  );
  return exactImage(spec, versions?.map(({ name }) => name) ?? [], pinned);
}

/** Each pool's zones and first template, by what Azure offers this subscription. */
export async function resolvePools(clients: Clients, spec: ClusterSpec): Promise<ClusterRecord['pools']> {
  const filter = `location eq '${spec.azure.location}'`;
  const skus = await azureList('VM sizes', () =>
    clients.compute.resourceSkus.list({ filter, abortSignal: cancellationSignal() }),
  );
  const placed = poolsOf(spec).map((pool) => ({
    pool,
    zones: pool.role === 'gateway' && pool.count === 0 ? [] : zonesFor(spec, pool, skus),
  }));
  const image = await resolveImage(clients, spec);
  return Object.fromEntries(
    placed.map(({ pool, zones }) => [
      pool.name,
      { zones, template: templateFor(pool, image, spec.kubernetes) },
    ]),
  );
}
