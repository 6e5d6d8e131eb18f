import get from 'lodash/get';
import isEqual from 'lodash/isEqual';
import omit from 'lodash/omit';
import { KUBELET_DROP_INS } from '../kubernetes/node-defaults';
import { serviceAddress } from './control-plane';
import { differencesOf, mayBeSecret, runningValues } from './differences';
import type { Difference } from './differences';
import { flagsIn } from './static-pods';
import type { ClusterSurvey, HostSurvey, Settings } from './survey';

// The settings of the kubelets and of kube-proxy.

/** kubeadm writes these for each node, whatever the cluster has stored. */
const FILLED_IN = ['apiVersion', 'kind', 'containerRuntimeEndpoint'];

/** A pool cannot share these. */
const OF_ONE_HOST = ['providerID', 'address', 'podCIDR'];

/** The kubelet prints a duration that is not set as zero. For kube-proxy, zero can mean "leave it alone". */
function kubeletDifferences(running: Settings, rendered: Settings): Difference[] {
  return differencesOf(omit(running, FILLED_IN), omit(rendered, FILLED_IN)).filter(
    (each) => ![each.running, each.rendered].every((value) => value === undefined || value === '0s'),
  );
}

const isSet = ({ running }: Difference): boolean =>
  running !== undefined && running !== null && running !== '';

/** How the cluster's stored settings differ from those that kubeadm would derive by itself. */
export function storedDifferences({
  stored = {},
  kubelet,
  kubeProxy,
  defaults,
}: ClusterSurvey): Record<'kubelet' | 'kubeProxy', Difference[]> {
  const { dnsDomain: clusterDomain, podSubnet: clusterCIDR } = stored.networking ?? {};
  return {
    kubelet: kubeletDifferences(kubelet, {
      ...defaults.kubelet,
      clusterDomain,
      clusterDNS: [serviceAddress(stored, 10)],
    }).filter(isSet),
    kubeProxy: differencesOf(omit(kubeProxy, FILLED_IN), { ...defaults.kubeProxy, clusterCIDR }).filter(
      isSet,
    ),
  };
}

export function withoutSecretValues(differences: Difference[]): Settings {
  return runningValues(differences.filter((each) => !mayBeSecret(each)));
}

/** The edits in a node's own file, which kubeadm's upgrade would overwrite with the cluster's settings. */
export function kubeletEditsOf({ kubelet, defaults }: ClusterSurvey, host: HostSurvey): Difference[] {
  // kubeadm writes this on each host that runs systemd-resolved, also at an upgrade.
  const isFilledIn =
    host.kubeletConfiguration.resolvConf === '/run/systemd/resolve/resolv.conf' && !kubelet.resolvConf;
  return kubeletDifferences(omit(host.kubeletConfiguration, isFilledIn ? 'resolvConf' : []), kubelet).filter(
    // A node of an older minor lacks the newer fields.
    ({ path, running, rendered }) => running !== undefined || !isEqual(rendered, get(defaults.kubelet, path)),
  );
}

/** The owner's folder of drop-ins, if the kubelet has one. It then reads none of Slipway's. */
export function otherDropIns({ kubeletCommand }: HostSurvey): string | undefined {
  const folder = flagsIn(kubeletCommand)['config-dir']?.at(-1);
  return folder === KUBELET_DROP_INS ? undefined : folder;
}

/** The edits that a drop-in of the node's pool can keep. */
export function portableEditsOf(cluster: ClusterSurvey, host: HostSurvey): Difference[] {
  return otherDropIns(host)
    ? []
    : kubeletEditsOf(cluster, host).filter(
        (edit) => !mayBeSecret(edit) && !OF_ONE_HOST.includes(edit.path[0] ?? ''),
      );
}

const USUAL_FLAGS =
  /^(bootstrap-kubeconfig|kubeconfig|config|config-dir|container-runtime-endpoint|pod-infra-container-image|hostname-override|node-ip|node-labels|register-with-taints)$/;

/** The names of the kubelet's flags that are the owner's. They are in its unit or its environment, where they stay. */
export function ownKubeletFlags({ kubeletCommand }: HostSurvey): string[] {
  return Object.keys(flagsIn(kubeletCommand)).filter((name) => !USUAL_FLAGS.test(name));
}
