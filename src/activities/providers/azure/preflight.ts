import { poolRecord } from '../../../model/cluster/record';
import type { ClusterRecord } from '../../../model/cluster/record';
import type { Checks } from '../../../model/common/checks';
import { GATEWAY_POOL } from '../../../model/common/names';
import { allot, capacityFinding, peakOf } from '../../../model/preflight/capacity';
import { NOTHING_ASKED, withEarlyProvisioning } from '../../../model/preflight/clamp';
import type { Capacity } from '../../../model/preflight/clamp';
import { isNewPart } from '../../../model/preflight/scope';
import type { PreflightScope } from '../../../model/preflight/scope';
import { routeTableOf, vnetOf } from '../../../model/providers/azure/network/parts';
import { egress } from '../../../model/providers/azure/preflight/egress';
import { networkFit } from '../../../model/providers/azure/preflight/network';
import { imagesOffered, sizesOffered } from '../../../model/providers/azure/preflight/offers';
import { addressSupplies, quotaSupplies } from '../../../model/providers/azure/preflight/quotas';
import { coresOf, skuOf } from '../../../model/providers/azure/sizes';
import { subnetsOf } from '../../../model/spec/network';
import { azureOf, hasCloudProvider, isSameImage } from '../../../model/spec/provider-section';
import { listQuotas, listSizes } from './catalogue';
import { listImageVersions } from './images';
import { readExistingNetwork } from './network';
import { checkIdentity } from './permissions';
import type { Resources } from './resources';

export function azurePreflight(
  resources: Resources,
  scope: PreflightScope,
  present: ClusterRecord,
): { checks: Checks; capacity?: Promise<Capacity> } {
  const { checks, offers } = scope.builds.length > 0 ? askAzure(resources, scope, present) : {};
  const { spec } = resources.record;
  const hasNewIdentity = hasCloudProvider(spec) && isNewPart(present, spec, ({ azure }) => azure?.identity);
  return {
    checks: {
      ...checks,
      ...networkCheck(resources, present),
      ...(hasNewIdentity && {
        identity: checkIdentity(resources.azure, resources.record, resources.options),
      }),
    },
    capacity: offers ?? (scope.keepsImages.length > 0 ? onlyImages(resources) : undefined),
  };
}

/** A failure is no obstacle, because no VM is expected to be needed. */
async function onlyImages(resources: Resources): Promise<Capacity> {
  return {
    ...NOTHING_ASKED,
    images: await listImageVersions(resources, resources.record.spec).catch(() => []),
  };
}

/** Only a new or changed network is checked, so that changes around a running cluster cannot block an upgrade. */
function networkCheck(resources: Resources, present: ClusterRecord): Checks {
  const { record } = resources;
  const { vnet, routeTable, securityGroup, privateDnsZone, peerings, securityRules } = record.spec.network;
  const mayConflict =
    record.spec.network.natGateway?.address ??
    vnet ??
    routeTable ??
    securityGroup ??
    privateDnsZone ??
    peerings[0] ??
    securityRules[0];
  const isNew = isNewPart(present, record.spec, (spec) => [
    spec.network.peerings,
    spec.network.securityRules,
    subnetsOf(spec).map(({ key }) => key),
  ]);
  return mayConflict && isNew
    ? { network: readExistingNetwork(resources).then((found) => networkFit(record, found)) }
    : {};
}

/** Checks that Azure can supply the new VMs, and returns the capacity that the checks found. */
function askAzure(
  resources: Resources,
  scope: PreflightScope,
  present: ClusterRecord,
): { checks: Checks; offers: Promise<Capacity> } {
  const { record } = resources;
  const { spec } = record;
  const { rolloutPlan, builds, nodes, drained, end } = scope;
  const replaced = nodes.filter(({ name }) => drained.has(name));
  const images = listImageVersions(resources, spec);
  const sizes = listSizes(resources.azure, record, resources.options);
  const usages = listQuotas(resources);
  const quotas = Promise.all([usages, sizes]).then((read) => quotaSupplies(end, replaced, ...read));
  const tableRef = routeTableOf(spec);
  const network = Promise.all([resources.get(vnetOf(spec)), tableRef && resources.get(tableRef)]).then(
    ([vnet, table]) => ({ vnet, table }),
  );
  const addresses = network.then((found) =>
    addressSupplies(record, { ...found, nodes: nodes.filter(({ pool }) => pool !== GATEWAY_POOL).length }),
  );

  const orNone = <T>(read: Promise<T[]>): Promise<T[]> => read.catch(() => []);
  const offers = Promise.all([orNone(images), orNone(sizes), orNone(quotas), orNone(addresses)]).then(
    ([offered, skus, ...supplies]): Capacity => {
      const alone = scope.demands.map((demands) =>
        allot(supplies.flat(), demands, rolloutPlan.poolConcurrency),
      );
      const allotments = withEarlyProvisioning(supplies.flat(), rolloutPlan, alone);
      const cores = peakOf(allotments, (pool) => coresOf(skuOf(skus, poolRecord(end, pool).template.size)));
      return { images: offered, allotments, peak: { vms: peakOf(allotments, () => 1), cores } };
    },
  );

  const templates = builds
    .map((build) => poolRecord(build.record, build.pool).template)
    .filter(({ image }) => isSameImage(image, azureOf(spec).image));
  const insisted = rolloutPlan.isRollback ?? rolloutPlan.upgrade?.aim.image !== undefined;
  const asksForLatest =
    !rolloutPlan.isRollback && (rolloutPlan.upgrade?.aim.image ?? azureOf(spec).image.version) === 'latest';
  const replacing = asksForLatest
    ? builds.flatMap(({ pool }) => present.pools[pool]?.template.image ?? [])
    : [];
  const checks: Checks = {
    'vm-image': images.then((offered) =>
      imagesOffered(spec, templates, offered, { insisted, present: replacing }),
    ),
    size: Promise.all([sizes, orNone(usages)]).then(([skus, read]) =>
      sizesOffered(end, [...new Set(builds.map(({ pool }) => pool))], { skus, usages: read }),
    ),
    quota: quotas.then(async (supplies) => capacityFinding('quota', supplies, (await offers).allotments)),
    addresses: addresses.then(async (supplies) =>
      capacityFinding('addresses', supplies, (await offers).allotments),
    ),
    ...(spec.network.egress === 'own' && { egress: network.then((found) => egress(record, found)) }),
  };
  return { checks, offers };
}
