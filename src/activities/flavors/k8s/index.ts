import { ANNOTATIONS } from '../../../model/kubernetes/nodes';
import type { Machine } from '../../../model/node';
import type { HeldCluster } from '../../cluster';
import { cordon, evictPods, uncordon } from '../../kubernetes/drain';
import { patchNode } from '../../kubernetes/nodes';
import type { Flavor } from '../flavor';
import { checkVersionExists, prepareHost, protectClusterDns } from './configure';
import { kubernetesApi } from './control-plane';
import { state, validateNode, validateServices } from './health';
import { storeVersion, upgradeAddons } from './hop';
import { join } from './join';
import { forget, leave } from './leave';

/** Until the first master is up there is no cluster to ask, and nothing to take a node out of. */
function onceInitialised<Rest extends unknown[], Result>(
  hook: (cluster: HeldCluster, machine: Machine, ...rest: Rest) => Promise<Result>,
  otherwise: Result,
): typeof hook {
  return (cluster, ...rest) =>
    cluster.record.reachedVersion === undefined ? Promise.resolve(otherwise) : hook(cluster, ...rest);
}

/** Kubernetes, by kubeadm. */
export const k8s: Flavor = {
  nodes: {
    configure: prepareHost,
    join,
    validate: validateNode,
    accept: async (cluster, { name }) =>
      patchNode(await kubernetesApi(cluster), name, () => ({
        metadata: { annotations: { [ANNOTATIONS.stage]: 'valid' } },
      })),
    retire: onceInitialised(
      async (cluster, { name }) => cordon(await kubernetesApi(cluster), name),
      undefined,
    ),
    drain: onceInitialised(
      async (cluster, { name }, forced: boolean) => evictPods(await kubernetesApi(cluster), name, forced),
      'open',
    ),
    restore: async (cluster, { name }) => uncordon(await kubernetesApi(cluster), name),
    leave: onceInitialised(leave, undefined),
    forget: onceInitialised(forget, undefined),
  },
  state: (cluster, machines) =>
    cluster.record.reachedVersion === undefined ? Promise.resolve(new Map()) : state(cluster, machines),
  checkVersion: checkVersionExists,
  configure: protectClusterDns,
  beforeHop: storeVersion,
  afterHop: upgradeAddons,
  validate: validateServices,
};
