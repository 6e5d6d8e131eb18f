import isEmpty from 'lodash/isEmpty';
import omitBy from 'lodash/omitBy';
import { API_PROXY_ADDRESS } from '../cluster/api-endpoint';
import { ZONE_LABEL } from '../kubernetes/nodes';
import type { HostsSection, ListedHost } from '../spec/inventory-schema';
import { POLICY_ADDONS } from '../spec/network';
import { API_PORT, NO_POD_CIDR } from '../spec/network-schema';
import type { NetworkSpec } from '../spec/network-schema';
import { runsSecureDefaults } from './control-plane';
import { commonTo } from './differences';
import { portableEditsOf, storedDifferences, withoutSecretValues } from './node-settings';
import { freeDropInName, kubeletDropIn, poolsFor } from './pools';
import { apiServerVersionOf, mastersOf, nameOf } from './survey';
import type { StoredConfiguration, Survey } from './survey';

export interface Listing {
  name: string;
  hosts: HostsSection;
  /** How to log in to each node, by its name. */
  listed: Map<string, ListedHost>;
}

/** `network.controlPlaneEndpoint` for a running cluster. It is left out for Slipway's own proxy. */
export function endpointIn({
  controlPlaneEndpoint,
}: StoredConfiguration): NetworkSpec['controlPlaneEndpoint'] {
  if (!controlPlaneEndpoint) return false;
  const [host = '', port = API_PORT] = controlPlaneEndpoint.toLowerCase().split(':');
  return host === API_PROXY_ADDRESS ? undefined : { host, port: Number(port) };
}

export function rangesIn({ networking }: StoredConfiguration): { podCidr: string; serviceCidr?: string } {
  return { podCidr: networking?.podSubnet || NO_POD_CIDR, serviceCidr: networking?.serviceSubnet };
}

/** The spec of a running cluster, as a user would write it. */
export function discoveredSpec(
  survey: Survey,
  { name, hosts, listed }: Listing,
  controlPlane: { clusterConfiguration: object; patches?: object },
  sharedFiles: string[],
): object {
  const { cluster } = survey;
  const { stored = {} } = cluster;
  const masters = mastersOf(survey);
  const version = masters.map(apiServerVersionOf)[0] ?? '';
  const surveyed = new Map(survey.hosts.map((host) => [host.name, host]));
  const nodes = cluster.nodes.map((node) => {
    const [host, zone] = [surveyed.get(nameOf(node)), node.metadata?.labels?.[ZONE_LABEL]];
    return {
      node,
      isMaster: host?.master !== undefined,
      // A spec takes a bare digit for a cloud's zone. The Node keeps its label either way.
      listed: { ...(listed.get(nameOf(node)) as ListedHost), ...(zone && !/^\d$/.test(zone) && { zone }) },
      kubeletEdits: host ? portableEditsOf(cluster, host) : [],
    };
  });
  const ofMasters = nodes.filter(({ isMaster }) => isMaster);
  const dropInName = freeDropInName(survey.hosts);
  const hasTunnel = masters.every((master) => master.hasTunnel);
  const { kubelet, kubeProxy } = storedDifferences(cluster);
  const kubeadm = {
    ...controlPlane,
    kubeletConfiguration: withoutSecretValues(kubelet),
    kubeProxyConfiguration: withoutSecretValues(kubeProxy),
  };
  return {
    apiVersion: 'slipway/v1',
    name,
    kubernetes: {
      version,
      ...(!runsSecureDefaults(masters) && { secureDefaults: false }),
      kubeadm: omitBy(kubeadm, isEmpty),
    },
    network: {
      controlPlaneEndpoint: endpointIn(stored),
      ...rangesIn(stored),
      ...(hasTunnel ? { podNetwork: 'vxlan', policy: policyIn(survey) } : { podNetwork: 'existing' }),
    },
    hosts,
    masters: {
      hosts: ofMasters.map((each) => each.listed),
      ...(sharedFiles.length > 0 && { sharedFiles }),
      ...kubeletDropIn(dropInName, commonTo(ofMasters.map(({ kubeletEdits }) => kubeletEdits))),
    },
    pools: poolsFor(
      nodes.filter(({ isMaster }) => !isMaster),
      version,
      dropInName,
    ),
  };
}

/** Beside Slipway's own pod network, the default would begin to enforce policies. */
function policyIn({ cluster }: Survey): NetworkSpec['policy'] {
  return cluster.daemonSets.some((each) => nameOf(each) === POLICY_ADDONS['built-in']) ? 'built-in' : 'addon';
}
