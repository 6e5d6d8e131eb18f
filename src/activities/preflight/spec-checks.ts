import stableJson from 'fast-json-stable-stringify';
import { addonsOf, helmDownload, missingSecrets } from '../../model/addons';
import { hasCloudProvider } from '../../model/addons/cloud-provider';
import { subnetsOf } from '../../model/network/subnets';
import { failed, refused, worstOf } from '../../model/preflight/checks';
import type { Finding } from '../../model/preflight/checks';
import { networkFit } from '../../model/preflight/network';
import { availability } from '../../model/preflight/releases';
import { settledVersion } from '../../model/record';
import type { ClusterRecord } from '../../model/record';
import type { ClusterSpec } from '../../model/spec';
import { readSurroundings } from '../azure/network';
import type { Cluster } from '../cluster';
import { mirrorsOf, probe } from '../mirrors';
import type { Checks } from './run-checks';

/** The checks of those parts of a spec that are new. What has changed around a running cluster holds up no upgrade. */
export function specChecks(present: ClusterRecord, cluster: Cluster): Checks {
  const { record, resources } = cluster;
  const { spec } = record;
  const isNew = (part: (of: ClusterSpec) => unknown): boolean =>
    present.lifecycle === 'creating' || stableJson(part(present.spec)) !== stableJson(part(spec));
  const { vnet, routeTable, securityGroup, privateDnsZone, peerings, securityRules } = spec.network;
  const meetsOthers =
    vnet ?? routeTable ?? securityGroup ?? privateDnsZone ?? peerings[0] ?? securityRules[0];
  return {
    ...(meetsOthers &&
      isNew((of) => [of.network.peerings, of.network.securityRules, subnetsOf(of).map(({ key }) => key)]) && {
        network: readSurroundings(resources).then((found) => networkFit(record, found)),
      }),
    ...((spec.addons.length > 0 || hasCloudProvider(spec)) &&
      isNew(({ addons, helm }) => [addons, helm]) && { addons: checkAddons(cluster) }),
  };
}

async function checkAddons(cluster: Cluster): Promise<Finding> {
  const { record, services } = cluster;
  const addons = addonsOf(record, settledVersion(record));
  const urls = [
    ...(addons.some(({ chart }) => chart) ? [helmDownload(record.spec, mirrorsOf(cluster).helm).url] : []),
    ...addons.flatMap(({ url }) => url ?? []),
  ];
  const lacking = addons.flatMap((addon) =>
    missingSecrets(addon, services.secrets).map((variable) =>
      failed(
        `Add-on ${addon.name} needs a secret that this worker lacks.`,
        `Set ${variable} on every worker.`,
      ),
    ),
  );
  return worstOf(
    lacking,
    availability(await probe(urls), (missing) => refused(`${missing} does not exist.`, 'Correct the spec.')),
  );
}
