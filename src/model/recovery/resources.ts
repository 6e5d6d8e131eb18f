import type { V1APIResourceList, V1CustomResourceDefinitionSpec } from '@kubernetes/client-node';
import { CLAIMS, DEFINITIONS } from './objects';
import type { ApiObject, Resource } from './objects';

// Which kinds of object are copied from a backup, and in which order.

/** These describe the original's machines, storage and addresses, or a moment that has passed. */
const NEVER_COPIED = new Set([
  'nodes',
  'pods',
  'events',
  'persistentvolumes',
  'events.events.k8s.io',
  'leases.coordination.k8s.io',
  'leasecandidates.coordination.k8s.io',
  'certificatesigningrequests.certificates.k8s.io',
  'podcertificaterequests.certificates.k8s.io',
  'controllerrevisions.apps',
  'jobs.batch',
  'ipaddresses.networking.k8s.io',
  'servicecidrs.networking.k8s.io',
  'csinodes.storage.k8s.io',
  'csistoragecapacities.storage.k8s.io',
  'volumeattachments.storage.k8s.io',
  'resourceslices.resource.k8s.io',
  'storageversions.internal.apiserver.k8s.io',
  // What pod networks keep of the original's nodes and address ranges.
  ...['blockaffinities', 'ipamblocks', 'ipamhandles', 'ippools'].map(
    (plural) => `${plural}.crd.projectcalico.org`,
  ),
  ...['ciliumendpoints', 'ciliumendpointslices', 'ciliumidentities', 'ciliumnodes'].map(
    (plural) => `${plural}.cilium.io`,
  ),
]);

export const WORKLOADS = [
  'replicationcontrollers',
  'replicasets.apps',
  'deployments.apps',
  'statefulsets.apps',
  'daemonsets.apps',
  'cronjobs.batch',
];

/** These make the API server call a Service, or refuse what the other objects need. */
const GATEKEEPERS = [
  'resourcequotas',
  'apiservices.apiregistration.k8s.io',
  ...[
    'mutatingadmissionpolicies',
    'validatingadmissionpolicies',
    'mutatingadmissionpolicybindings',
    'validatingadmissionpolicybindings',
    'mutatingwebhookconfigurations',
    'validatingwebhookconfigurations',
  ].map((plural) => `${plural}.admissionregistration.k8s.io`),
];

/**
 * Claims come before all that could make an empty one of the same name. Workloads come after all that their pods
 * need, and so an operator finds its objects complete when it starts.
 */
const ORDER = ['namespaces', DEFINITIONS, CLAIMS, 'built-in', 'custom', ...WORKLOADS, ...GATEKEEPERS];

export function isGatekeeper({ name }: Resource): boolean {
  return GATEKEEPERS.includes(name);
}

export function inCopyOrder(resources: Resource[]): Resource[] {
  const rank = ({ name, isCustom }: Resource): number =>
    ORDER.indexOf(ORDER.includes(name) ? name : isCustom ? 'custom' : 'built-in');
  return resources.filter(({ name }) => !NEVER_COPIED.has(name)).sort((a, b) => rank(a) - rank(b));
}

/** The resources of a discovery document that are stored. Subresources and reviews are not. */
export function resourcesIn({ groupVersion, resources }: V1APIResourceList): Resource[] {
  const group = groupVersion.includes('/') ? `.${groupVersion.split('/')[0]}` : '';
  return resources
    .filter(({ name, verbs }) => !name.includes('/') && verbs.includes('list') && verbs.includes('create'))
    .map(({ name, kind }) => ({ name: `${name}${group}`, apiVersion: groupVersion, kind }));
}

/** Prefers the version that is stored, because any other may need a conversion webhook, and none runs yet. */
export function resourceDefinedBy({ metadata, spec }: ApiObject): Resource | undefined {
  const { group, names, versions } = spec as V1CustomResourceDefinitionSpec;
  const served = versions.filter((version) => version.served);
  const version = served.find(({ storage }) => storage) ?? served[0];
  return (
    version && {
      name: metadata.name,
      apiVersion: `${group}/${version.name}`,
      kind: names.kind,
      isCustom: true,
    }
  );
}
