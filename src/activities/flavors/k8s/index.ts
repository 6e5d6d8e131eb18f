import type { Machine } from '../../../model/cluster/node';
import { hasControlPlane } from '../../../model/cluster/record';
import { volumesDetached } from '../../../model/kubernetes/drain';
import { K8S_PROFILE } from '../../../model/spec/flavor-profile';
import type { LeasedContext } from '../../context/cluster';
import { uncordon } from '../../kubernetes/cordon';
import { preserveMetadata, updateNodes } from '../../kubernetes/node-metadata';
import { watchNode } from '../../kubernetes/node-watcher';
import { readNode } from '../../kubernetes/nodes';
import type { Watcher } from '../../runtime/wait';
import type { Flavor } from '../flavor';
import {
  addonCondition,
  addonHealth,
  applyAddons,
  applyPolicyAddon,
  chartVersions,
  forgetAddons,
  policiesInForce,
} from './addons';
import { catchUpProxies } from './api-proxy';
import { releaseBalancers } from './balancers';
import { checks, localData, losses } from './checks';
import { protectClusterDns, reconfigureCloudController, relabel, spreadClusterDns } from './configure';
import { etcdSpace, etcdVersion, kubernetesApi, readEtcd } from './control-plane';
import { evictPods } from './drain';
import { encryptsSecrets } from './encryption';
import { healthGates, state, validateNode, validateServices } from './health';
import { accept, join } from './join';
import { addonVersion, hastenProxy, releaseProxy } from './kube-proxy';
import { upgradeAddons } from './kubeadm-addons';
import { forget, leave, stepDown } from './leave';
import { listNetworkPolicies } from './network-policy';
import { prepareAtBoot, pullDaemonImages, prepareHost } from './prepare';
import { certificates, renew } from './renew';
import { restartHazards, validateRestarted } from './restart';
import { mastersNotVerifyingKubelets } from './serving-certificates';
import { assertSameEncryption, storeSettings, storeVersion } from './stored-configuration';
import { resume, suspend } from './suspend';
import { admissionMs, closeConnections, enterBalancers, leaveBalancers, retire } from './traffic';
import { download, update } from './update';
import { workloadHooks } from './workloads';

function onceInitialised<Rest extends unknown[], Result>(
  hook: (cluster: LeasedContext, machine: Machine, ...rest: Rest) => Promise<Result>,
  otherwise: Result,
): typeof hook {
  return (cluster, ...rest) =>
    hasControlPlane(cluster.record) ? hook(cluster, ...rest) : Promise.resolve(otherwise);
}

/** Kubernetes, by kubeadm. */
export const k8s: Flavor = {
  profile: K8S_PROFILE,
  nodes: {
    atBoot: prepareAtBoot,
    prepare: prepareHost,
    prefetch: pullDaemonImages,
    join,
    watch: onceInitialised(
      async (cluster, { name }): Promise<Watcher | undefined> =>
        watchNode(await kubernetesApi(cluster), name, cluster.services.intervals),
      undefined,
    ),
    validate: validateNode,
    validateRestarted,
    admissionMs,
    accept,
    inPlace: { download, retire, drain: evictPods, suspend, update, resume },
    certificates,
    renew,
    preserveMetadata: async (cluster, machine) =>
      preserveMetadata(await kubernetesApi(cluster), machine, (node) => cluster.provider.readMachine(node)),
    retire: onceInitialised(retire, undefined),
    leaveBalancers: onceInitialised(leaveBalancers, 'open'),
    drain: onceInitialised(evictPods, 'open'),
    closeConnections: onceInitialised(closeConnections, 'open'),
    detach: onceInitialised(
      async (cluster, { name }) => volumesDetached(await readNode(await kubernetesApi(cluster), name)),
      'open',
    ),
    reinstate: async (cluster, { name }) => uncordon(await kubernetesApi(cluster), name),
    enterBalancers,
    stepDown: onceInitialised(stepDown, false),
    leave: onceInitialised(leave, undefined),
    forget: onceInitialised(forget, undefined),
  },
  addons: {
    apply: applyAddons,
    forgetDropped: forgetAddons,
    applyPolicyAddon,
    policiesInForce,
    versions: chartVersions,
    health: addonHealth,
    condition: addonCondition,
  },
  workloads: workloadHooks,
  state: (cluster, machines) =>
    hasControlPlane(cluster.record)
      ? state(cluster, machines)
      : Promise.resolve({ memberships: new Map(), vacancies: [] }),
  checks,
  losses,
  localData,
  restartHazards,
  healthGates,
  catchUp: catchUpProxies,
  etcdAlarms: async (cluster) => (await readEtcd(cluster)).alarms,
  etcdSpace,
  reconfigureCloudController,
  encryptsSecrets,
  mastersNotVerifyingKubelets,
  etcdVersion,
  networkPolicies: listNetworkPolicies,
  updateNodes: async (cluster, nodeUpdates) => updateNodes(await kubernetesApi(cluster), nodeUpdates),
  async configure(cluster) {
    await protectClusterDns(cluster);
    await spreadClusterDns(cluster);
  },
  unconfigure: releaseBalancers,
  relabel,
  async storeSettings(cluster, master, kubeadm) {
    await storeSettings(cluster, master, kubeadm);
    await hastenProxy(cluster);
  },
  beforeHop: storeVersion,
  afterRollouts: releaseProxy,
  async afterHop(cluster, master, replacesAllAgents) {
    await upgradeAddons(cluster, master, replacesAllAgents);
    await spreadClusterDns(cluster);
    await hastenProxy(cluster);
    // Only Slipway's own add-ons follow the masters' version; the spec's add-ons do not.
    await applyAddons(
      cluster,
      (addon) => !cluster.record.spec.addons.includes(addon),
      () => master,
      master.version,
    );
  },
  settledVersion: addonVersion,
  assertAdoptable: (cluster) => assertSameEncryption(cluster, 'Correct the spec.'),
  validate: validateServices,
};
