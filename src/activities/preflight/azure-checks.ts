import { GATEWAY_POOL } from '../../model/names';
import { routeTableOf, vnetOf } from '../../model/network/parts';
import { coresOf, isSameImage, skuOf } from '../../model/offers';
import { egress } from '../../model/preflight/egress';
import { withHeadStarts } from '../../model/preflight/head-start';
import { imagesOffered, sizesOffered } from '../../model/preflight/offers';
import { allot, peakOf, roomFinding } from '../../model/preflight/room';
import type { Allotment } from '../../model/preflight/room';
import { addressSupplies, quotaSupplies } from '../../model/preflight/supplies';
import type { Survey } from '../../model/preflight/survey';
import { poolRecord } from '../../model/record';
import type { UpgradePlan } from '../../model/upgrade/forecast';
import { listImageVersions, listQuotas, listSizes } from '../azure/catalogue';
import type { Cluster } from '../cluster';
import type { Checks } from './run-checks';

/** What a route is fitted to. A part that could not be read is empty, and its check says so. */
export interface Offers {
  images: string[];
  allotments: Allotment[];
  peak: UpgradePlan['peak'];
}

/** The checks of what new VMs need from Azure, and what they find on the way. */
export function askAzure(
  { record, resources }: Cluster,
  survey: Survey,
): { checks: Checks; offers: Promise<Offers> } {
  const { spec } = record;
  const { route, builds, nodes, drained, end } = survey;
  const replaced = nodes.filter(({ name }) => drained.has(name));
  const images = listImageVersions(resources.clients, spec);
  const sizes = listSizes(resources.clients, spec);
  const quotas = Promise.all([listQuotas(resources.clients, spec), sizes]).then((read) =>
    quotaSupplies(end, replaced, ...read),
  );
  const tableRef = routeTableOf(spec);
  const network = Promise.all([resources.get(vnetOf(spec)), tableRef && resources.get(tableRef)]).then(
    ([vnet, table]) => ({ vnet, table }),
  );
  const addresses = network.then((found) =>
    addressSupplies(record, { ...found, nodes: nodes.filter(({ pool }) => pool !== GATEWAY_POOL).length }),
  );

  const orNone = <T>(read: Promise<T[]>): Promise<T[]> => read.catch(() => []);
  const offers = Promise.all([orNone(images), orNone(sizes), orNone(quotas), orNone(addresses)]).then(
    ([offered, skus, ...supplies]): Offers => {
      const alone = survey.demands.map((demands) => allot(supplies.flat(), demands, route.poolConcurrency));
      const allotments = withHeadStarts(supplies.flat(), route, alone);
      const cores = peakOf(allotments, (pool) => coresOf(skuOf(skus, poolRecord(end, pool).template.size)));
      return { images: offered, allotments, peak: { vms: peakOf(allotments, () => 1), cores } };
    },
  );

  const templates = builds
    .map((build) => poolRecord(build.record, build.pool).template)
    .filter(({ image }) => isSameImage(image, spec.azure.image));
  const insisted = route.isRollback ?? route.upgrade?.aim.image !== undefined;
  const checks: Checks = {
    'vm-image': images.then((offered) => imagesOffered(spec, templates, offered, insisted)),
    size: sizes.then((skus) => sizesOffered(end, [...new Set(builds.map(({ pool }) => pool))], skus)),
    quota: quotas.then(async (supplies) => roomFinding('quota', supplies, (await offers).allotments)),
    addresses: addresses.then(async (supplies) =>
      roomFinding('addresses', supplies, (await offers).allotments),
    ),
    ...(spec.network.egress === 'own' && { egress: network.then((found) => egress(record, found)) }),
  };
  return { checks, offers };
}
