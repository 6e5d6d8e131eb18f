import { isCloudAddon } from '../../../model/addons/cloud-provider';
import { K8S_PROFILE } from '../../../model/flavor';
import { volumesDetached } from '../../../model/kubernetes/drain';
import type { Machine } from '../../../model/node';
import { hasControlPlane, rolloutOf } from '../../../model/record';
import type { HeldCluster } from '../../cluster';
import { doChores } from '../../kubernetes/chores';
import { cordon, evictPods, uncordon } from '../../kubernetes/drain';
import { bequeath } from '../../kubernetes/legacies';
import { readNode } from '../../kubernetes/nodes';
import type { News } from '../../wait';
import type { Flavor } from '../flavor';
import { addonCondition, addonHealth, applyAddons, chartVersions, forgetAddons } from './addons';
import { releaseBalancers } from './balancers';
import { checks, localData, losses } from './checks';
import { prepareHost, protectClusterDns, relabel } from './configure';
import { kubernetesApi } from './control-plane';
import { healthGates, state, validateNode, validateServices } from './health';
import { addonVersion, hastenProxy, storeSettings, storeVersion, upgradeAddons } from './hop';
import { accept, join } from './join';
import { forget, leave, stepDown } from './leave';
import { certificates, renew } from './renew';
import { restartHazards, validateRestarted } from './restart';

function onceInitialised<Rest extends unknown[], Result>(
  hook: (cluster: HeldCluster, machine: Machine, ...rest: Rest) => Promise<Result>,
  otherwise: Result,
): typeof hook {
  return (cluster, ...rest) =>
    hasControlPlane(cluster.record) ? hook(cluster, ...rest) : Promise.resolve(otherwise);
}

/** Kubernetes, by kubeadm. */
export const k8s: Flavor = {
  profile: K8S_PROFILE,
  nodes: {
    prepare: prepareHost,
    join,
    watch: onceInitialised(
      async (cluster, { name }): Promise<News | undefined> =>
        (await kubernetesApi(cluster)).news.about(name, cluster.services.intervals),
      undefined,
    ),
    validate: validateNode,
    validateRestarted,
    accept,
    certificates,
    renew,
    bequeath: async (cluster, machine) => bequeath(await kubernetesApi(cluster), machine),
    retire: onceInitialised(
      async (cluster, { name }) => cordon(await kubernetesApi(cluster), name),
      undefined,
    ),
    drain: onceInitialised(
      async (cluster, { name, pool }, forced: boolean) =>
        evictPods(await kubernetesApi(cluster), name, rolloutOf(cluster.record, pool), {
          forced,
          pollMs: cluster.services.intervals.pollMs,
        }),
      'open',
    ),
    detach: onceInitialised(
      async (cluster, { name }) => volumesDetached(await readNode(await kubernetesApi(cluster), name)),
      'open',
    ),
    reinstate: async (cluster, { name }) => uncordon(await kubernetesApi(cluster), name),
    stepDown: onceInitialised(stepDown, false),
    leave: onceInitialised(leave, undefined),
    forget: onceInitialised(forget, undefined),
  },
  addons: {
    apply: applyAddons,
    forgetDropped: forgetAddons,
    versions: chartVersions,
    health: addonHealth,
    condition: addonCondition,
  },
  state: (cluster, machines) =>
    hasControlPlane(cluster.record)
      ? state(cluster, machines)
      : Promise.resolve({ memberships: new Map(), vacancies: [] }),
  checks,
  losses,
  localData,
  restartHazards,
  healthGates,
  doChores: async (cluster, chores) => doChores(await kubernetesApi(cluster), chores),
  configure: protectClusterDns,
  unconfigure: releaseBalancers,
  relabel,
  async storeSettings(cluster, master, kubeadm) {
    await storeSettings(cluster, master, kubeadm);
    await hastenProxy(cluster);
  },
  beforeHop: storeVersion,
  async afterHop(cluster, master) {
    await upgradeAddons(cluster, master);
    await hastenProxy(cluster);
    await applyAddons(
      cluster,
      (addon) => isCloudAddon(cluster.record.spec, addon),
      () => master,
      master.version,
    );
  },
  settledVersion: addonVersion,
  validate: validateServices,
};
