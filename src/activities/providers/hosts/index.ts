import pLimit from 'p-limit';
import type { OwnerMark } from '../../../model/cluster/owner';
import { isDraft } from '../../../model/cluster/record';
import { ZONE_LABEL } from '../../../model/kubernetes/nodes';
import { claimsFound, idToAdopt, unmanagedIn } from '../../../model/providers/hosts/adoption';
import type { Asked } from '../../../model/providers/hosts/adoption';
import { deletionOf, HOST_CATALOGUE } from '../../../model/providers/hosts/machines';
import { ANY_HOST, hasInventory, inventoryOf } from '../../../model/spec/inventory';
import { CONCURRENT_PROBES, RecentReads } from '../../runtime/concurrency';
import type { Provider, ProviderFactory } from '../provider';
import {
  annotate,
  assertAllReleased,
  claimHost,
  confirmDead,
  letGoOfHost,
  listMachines,
  readMachine,
  refreshLogins,
  releaseHost,
  setHalted,
  takeOverHost,
} from './machines';
import { OwnHosts } from './own-hosts';
import type { HostServices } from './own-hosts';
import { readOwnerMark, writeOwnerMark } from './owner-marks';
import { hostChecks } from './preflight';

type MarkReads = RecentReads<OwnerMark | undefined>;

/** Adds the provider for hosts that exist to a cloud's, which goes on serving every spec without an inventory. */
export function withOwnHosts(cloud: ProviderFactory, services: HostServices): ProviderFactory {
  const reads: MarkReads = new RecentReads();
  return {
    ...cloud,
    placeOf: (spec) => (hasInventory(spec) ? {} : cloud.placeOf(spec)),
    forCluster: (record) =>
      hasInventory(record.spec)
        ? providerOf(new OwnHosts(services, record), reads)
        : cloud.forCluster(record),
  };
}

const nothing = (): Promise<void> => Promise.resolve();

/** The network and all else around the hosts is their owner's, so there is no infrastructure to make or delete. */
const NO_INFRASTRUCTURE = {
  resourceIds: { network: () => null, machine: () => null },
  assertNamesFree: nothing,
  ensureInfrastructure: nothing,
  finishInfrastructure: nothing,
  applyTags: nothing,
  deleteObsolete: nothing,
  ensurePlaceForMark: nothing,
  pinHostKey: nothing,

  conditions: () => Promise.resolve([]),
  unknownConditions: () => [],
  hostOnlyEndpoints: [],
} satisfies Partial<Provider>;

function providerOf(hosts: OwnHosts, reads: MarkReads): Provider {
  const { record } = hosts;
  return {
    ...NO_INFRASTRUCTURE,
    listMachines: () => listMachines(hosts),
    readMachine: (node) => readMachine(hosts, node),
    async listWithPower() {
      const limit = pLimit(CONCURRENT_PROBES);
      return Promise.all((await listMachines(hosts)).map((node) => limit(readMachine, hosts, node)));
    },
    async ensureMachine(node, { prepare }) {
      const machine = await claimHost(hosts, node);
      await prepare(machine);
      return machine;
    },
    releaseMachine: (node, disk) => releaseHost(hosts, node, disk),
    annotate: (node, key, change) => annotate(hosts, node, key, change),
    topologyLabels: ({ zone }): Record<string, string> => (zone ? { [ZONE_LABEL]: zone } : {}),
    ensureAccess: () => refreshLogins(hosts),
    deleteInfrastructure: () => assertAllReleased(hosts).then(() => []),
    previewDelete: () => Promise.resolve(deletionOf(record)),

    // A draft may know no host yet, and its answer must not stand in for the record's.
    readOwnerMark: (maxAgeMs = 0) =>
      isDraft(record) ? readOwnerMark(hosts) : reads.get(record.id, maxAgeMs, () => readOwnerMark(hosts)),
    async writeOwnerMark(mark, isDue) {
      const found = await readOwnerMark(hosts);
      if (isDue(found)) await writeOwnerMark(hosts, mark, found);
      reads.forget(record.id);
    },

    catalogue: () => Promise.resolve(HOST_CATALOGUE),
    imageVersions: () => Promise.resolve([ANY_HOST.image.version]),
    preflight: (scope, present) => ({ checks: hostChecks(hosts, scope, present) }),
    async recognise() {
      const asked = await askListed(hosts);
      const id = idToAdopt(record, asked);
      return { id, claims: claimsFound({ ...record, id }, asked) };
    },
    readForAdoption: () => Promise.resolve({ facts: {} }),

    power: { start: (node) => setHalted(hosts, node, false), stop: (node) => setHalted(hosts, node, true) },
    whyCannotStop:
      'Slipway cannot switch hosts of yours off or on. Shut them down yourself: the cluster comes back when they boot.',
    confirmDead: (node) => confirmDead(hosts, node),
    custody: {
      findUnmanaged: async () => unmanagedIn(record, await askListed(hosts)),
      takeOver: (node) => takeOverHost(hosts, node),
      letGo: (node) => letGoOfHost(hosts, node),
    },
  };
}

function askListed(hosts: OwnHosts): Promise<Asked[]> {
  const limit = pLimit(CONCURRENT_PROBES);
  return Promise.all(
    inventoryOf(hosts.record.spec).map((host) =>
      limit(async () => ({ host, report: await hosts.report(host) })),
    ),
  );
}
