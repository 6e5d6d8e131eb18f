import { poolRecord } from '../../../model/cluster/record';
import { SlipwayError } from '../../../model/common/errors';
import type { Intervals } from '../../../model/operation/terms';
import {
  CLOUD_NAMES,
  cloudAddons,
  cloudConfigFile,
  topologyLabels,
  untraceableRules,
} from '../../../model/providers/azure/cloud-provider';
import { infrastructureReadings } from '../../../model/providers/azure/conditions';
import { idOf } from '../../../model/providers/azure/graph';
import { HOST_ONLY_ENDPOINTS } from '../../../model/providers/azure/guest';
import { infrastructureGraph, obsoleteGraph } from '../../../model/providers/azure/infrastructure';
import { vnetOf } from '../../../model/providers/azure/network/parts';
import { podRoute } from '../../../model/providers/azure/network/pod-routes';
import { vmOf } from '../../../model/providers/azure/node-graph';
import { ownerGroupOf } from '../../../model/providers/azure/owner-mark';
import { shapeOf } from '../../../model/providers/azure/sizes';
import { TAGS } from '../../../model/providers/azure/tags';
import { routesPods } from '../../../model/spec/network';
import { azureOf, hasCloudProvider } from '../../../model/spec/provider-section';
import type { Provider, ProviderFactory } from '../provider';
import { readForAdoption, recogniseCluster } from './adoption';
import { readCatalogue, readSizeOffers, rememberedSizes } from './catalogue';
import { Azure } from './clients';
import type { AzureSettings } from './clients';
import { deleteInfrastructure, previewDeletion, releaseMachine } from './deletion';
import { checkAccess } from './doctor';
import { listImageVersions } from './images';
import {
  assertNamesFree,
  ensureAccess,
  ensureInfrastructure,
  finishBastion,
  readConditions,
  retagResources,
} from './infrastructure';
import { listMachines, readMachine, listWithPower } from './machines';
import { addPodRoute, setServing } from './network';
import { OwnerMarks } from './owner-marks';
import { deallocateVm, startVm } from './power';
import { azurePreflight } from './preflight';
import { pinHostKey, provisionMachine } from './provision';
import { LIST_LAG_MS, Resources } from './resources';
import { listBackendPools, takeOutOfBackendPools } from './service-balancers';
import { retag } from './tags';

/** The provider that runs machines as Azure VMs, in a network that Slipway creates or that already exists. */
export function azureProvider(settings: AzureSettings, intervals: Intervals): ProviderFactory {
  const azure = new Azure(settings, intervals.timeScale);
  const marks = new OwnerMarks();
  return {
    listLagMs: LIST_LAG_MS,
    placeOf(spec) {
      const { subscriptionId = settings.subscriptionId } = azureOf(spec);
      if (subscriptionId !== undefined) return { subscriptionId };
      throw new SlipwayError(
        'InvalidInput',
        `Cluster ${spec.name} has no subscription. Set azure.subscriptionId, or AZURE_SUBSCRIPTION_ID on the worker. With slipway serve, run az login and start it again.`,
      );
    },
    forCluster: (record) => providerOf(new Resources(azure, record, intervals), marks),
    sizeOffers: (record) => readSizeOffers(new Resources(azure, record, intervals)),
    checkAccess: (spec, recordOf) => checkAccess(azure, spec, recordOf),
  };
}

function providerOf(resources: Resources, marks: OwnerMarks): Provider {
  const { record, azure } = resources;
  const { spec } = record;
  return {
    listMachines: () => listMachines(resources),
    readMachine: (node) => readMachine(resources, node),
    listWithPower: () => listWithPower(resources),
    ensureMachine: (node, setup) => provisionMachine(resources, node, setup),
    releaseMachine: (node, disk) => releaseMachine(resources, node, disk),
    annotate: (node, key, change) => retag(resources, node, TAGS[key], change),
    pinHostKey: (node) => pinHostKey(resources, node),
    topologyLabels: (node) => topologyLabels(record, node),
    shapeOf: async (pool) =>
      shapeOf(await rememberedSizes(resources.azure, record), poolRecord(record, pool).template),

    resourceIds: { network: () => idOf(record, vnetOf(spec)), machine: (node) => idOf(record, vmOf(node)) },
    assertNamesFree: () => assertNamesFree(resources),
    ensureInfrastructure: (learn) => ensureInfrastructure(resources, learn),
    finishInfrastructure: () => finishBastion(resources),
    ensureAccess: () => ensureAccess(resources),
    applyTags: (wanted) => retagResources(resources, wanted),
    deleteObsolete: async (next) => void (await resources.delete(obsoleteGraph(record, next))),
    deleteInfrastructure: ({ deleteDisks }) => deleteInfrastructure(resources, deleteDisks),
    previewDelete: ({ deleteDisks }) => previewDeletion(resources, deleteDisks),
    conditions: () => readConditions(resources),
    unknownConditions: (why) => infrastructureReadings(record, infrastructureGraph(record), why),

    readOwnerMark: (maxAgeMs) => marks.read(resources, maxAgeMs),
    writeOwnerMark: (mark, isDue) => marks.write(resources, mark, isDue),
    ensurePlaceForMark: () => resources.create(ownerGroupOf(record, [])),

    catalogue: (wanted) => readCatalogue(resources, wanted),
    imageVersions: () => listImageVersions(resources, spec),
    preflight: (scope, present) => azurePreflight(resources, scope, present),
    recognise: async () => ({ id: await recogniseCluster(resources) }),
    readForAdoption: () => readForAdoption(resources),

    hostOnlyEndpoints: HOST_ONLY_ENDPOINTS,
    power: { start: (node) => startVm(resources, node), stop: (node) => deallocateVm(resources, node) },
    apiBalancer: spec.kubernetes && {
      setServing: (master, isServing) => setServing(resources, master, isServing),
    },
    serviceBalancers: {
      list: () => listBackendPools(resources),
      takeOut: (node) => takeOutOfBackendPools(resources, node),
    },
    podRoutes: routesPods(spec)
      ? {
          add: (node, to) => addPodRoute(resources, node, to),
          remove: async (nodes) =>
            void (await resources.delete(nodes.flatMap((node) => podRoute(record, node)))),
        }
      : undefined,
    cloudProvider: hasCloudProvider(spec)
      ? {
          addons: (version) => cloudAddons(record, version),
          hostFiles: (pool) => [cloudConfigFile(record, pool, new URL(azure.settings.endpoint).hostname)],
          ...CLOUD_NAMES,
          untraceable: untraceableRules(spec),
        }
      : undefined,
  };
}
