import type { V1Endpoints, V1EndpointSlice } from '@kubernetes/client-node';
import get from 'lodash/get';
import { ACCESS_LABEL } from '../kubernetes/access';
import { isCloudProviders } from '../providers/cloud-traces';
import { isPolicyAddon } from '../spec/network';
import { NAMESPACE_PREFIX, VERIFY_LABEL } from '../verify/probes';
import { placeOf, SYSTEM_NAMESPACE } from './objects';
import type { ApiObject, Resource } from './objects';
import { WORKLOADS } from './resources';

// Which of a backup's objects are copied.

/** What the choice depends on, beyond the object itself. */
export interface Surroundings {
  /** The Helm releases that the new cluster's add-ons have made, as `NAMESPACE/NAME`. */
  releases: string[];
  /** The backup's namespaces that are left out, and so take their objects with them. */
  droppedNamespaces: ReadonlySet<string>;
}

/** kubeadm's and the API server's, which hold the original's endpoint, authorities or keys. */
const OF_THE_CONTROL_PLANE = [
  'configmaps kube-public/cluster-info',
  'configmaps kube-system/extension-apiserver-authentication',
  'configmaps kube-system/kube-apiserver-legacy-service-account-token-tracking',
  'configmaps kube-system/kube-proxy',
  'configmaps kube-system/kubeadm-config',
  'configmaps kube-system/kubelet-config',
  'secrets kube-system/kubeadm-certs',
  'services default/kubernetes',
  'endpoints default/kubernetes',
  'endpointslices.discovery.k8s.io default/kubernetes',
];

const TOKENS: unknown[] = ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token'];

/** Whether the object is of no use in another cluster, so that nobody needs to be told that it is left out. */
export function isLeftOut({ name: resource }: Resource, object: ApiObject, around: Surroundings): boolean {
  const { metadata } = object;
  const { namespace = '', labels = {} } = metadata;
  return (
    metadata.deletionTimestamp !== undefined ||
    around.droppedNamespaces.has(namespace) ||
    OF_THE_CONTROL_PLANE.includes(`${resource} ${placeOf(object)}`) ||
    (resource === 'secrets' && TOKENS.includes(object.type)) ||
    // Older revisions would pass for newer than the one that the add-on has just installed.
    (labels.owner === 'helm' && around.releases.includes(`${namespace}/${labels.name}`)) ||
    isSlipways(resource, object) ||
    isCloudProviders(resource, metadata) ||
    isMadeAgain(resource, object)
  );
}

function isSlipways(resource: string, { metadata: { name, namespace, labels = {} } }: ApiObject): boolean {
  if (ACCESS_LABEL in labels || VERIFY_LABEL in labels) return true;
  if (resource === 'namespaces') return name.startsWith(NAMESPACE_PREFIX);
  if (namespace === undefined) return name.startsWith('slipway:') || isPolicyAddon(name);
  return namespace === SYSTEM_NAMESPACE && /^slipway[-:]/.test(name);
}

function isMadeAgain(resource: string, object: ApiObject): boolean {
  const { name, labels = {}, annotations = {}, ownerReferences: owners = [] } = object.metadata;
  if (
    owners.length > 0 &&
    owners.every(({ apiVersion, kind }) => apiVersion === 'v1' && ['Node', 'Pod'].includes(kind))
  )
    return true;
  switch (resource) {
    case 'replicasets.apps':
      return owners.some(({ apiVersion, kind }) => apiVersion.startsWith('apps/') && kind === 'Deployment');
    case 'configmaps':
      return name === 'kube-root-ca.crt';
    // Addresses that a person has listed stay. Those of pods and nodes are the original's.
    case 'endpoints': {
      const { subsets = [] } = object as V1Endpoints;
      const all = subsets.flatMap(({ addresses = [], notReadyAddresses = [] }) => [
        ...addresses,
        ...notReadyAddresses,
      ]);
      return all.length === 0 || all.some(({ targetRef }) => targetRef);
    }
    case 'endpointslices.discovery.k8s.io':
      return (
        /^endpointslice(mirroring)?-controller\.k8s\.io$/.test(
          labels['endpointslice.kubernetes.io/managed-by'] ?? '',
        ) || ((object as Partial<V1EndpointSlice>).endpoints ?? []).some(({ targetRef }) => targetRef)
      );
    case 'apiservices.apiregistration.k8s.io':
      return !get(object, 'spec.service');
    default:
      return (
        labels['kubernetes.io/bootstrapping'] === 'rbac-defaults' ||
        annotations['apf.kubernetes.io/autoupdate-spec'] === 'true'
      );
  }
}

/** A controller would use these to take over the original's addresses, or to delete its snapshots. */
const REACHING_THE_ORIGINAL: Record<string, string> = {
  'ipaddresspools.metallb.io': "it holds the original's addresses",
  'ciliumloadbalancerippools.cilium.io': "it holds the original's addresses",
  'volumesnapshots.snapshot.storage.k8s.io': "it stands for a snapshot of the original's",
  'volumesnapshotcontents.snapshot.storage.k8s.io': "it stands for a snapshot of the original's",
};

/** Why an object that a person may miss is not copied, or undefined if it is copied. */
export function whyWithheld({ name: resource }: Resource, object: ApiObject): string | undefined {
  if (WORKLOADS.includes(resource) && object.metadata.namespace === SYSTEM_NAMESPACE)
    return `it runs in ${SYSTEM_NAMESPACE}`;
  if (servicesCalledBy(resource, object).some(({ namespace }) => namespace === SYSTEM_NAMESPACE))
    return `it calls a workload in ${SYSTEM_NAMESPACE}`;
  return REACHING_THE_ORIGINAL[resource];
}

export interface ServiceName {
  namespace: string;
  name: string;
}

/** The Services that the API server calls because of a webhook configuration or an aggregated API. */
export function servicesCalledBy(resource: string, object: ApiObject): ServiceName[] {
  if (resource === 'apiservices.apiregistration.k8s.io') {
    const { service } = object.spec as { service?: ServiceName };
    return service ? [service] : [];
  }
  if (!resource.endsWith('webhookconfigurations.admissionregistration.k8s.io')) return [];
  const { webhooks = [] } = object as { webhooks?: { clientConfig?: { service?: ServiceName } }[] };
  return webhooks.flatMap(({ clientConfig }) => clientConfig?.service ?? []);
}
