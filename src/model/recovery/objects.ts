import type { V1ObjectMeta } from '@kubernetes/client-node';

/** A kind of object, as one version of the API serves it. */
export interface Resource {
  /** As kubectl names it: `secrets`, or `deployments.apps`. */
  name: string;
  apiVersion: string;
  kind: string;
  isCustom?: boolean;
}

/** An object of any kind, as JSON. */
export interface ApiObject {
  metadata: V1ObjectMeta & { name: string };
  [field: string]: unknown;
}

export const SYSTEM_NAMESPACE = 'kube-system';

export const CLAIMS = 'persistentvolumeclaims';
export const SERVICES = 'services';
export const DEFINITIONS = 'customresourcedefinitions.apiextensions.k8s.io';

export function groupVersionPath(apiVersion: string): string {
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;
}

export function collectionPath({ name, apiVersion }: Resource, namespace?: string): string {
  const [plural] = name.split('.');
  return `${groupVersionPath(apiVersion)}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`;
}

/** The name of a role can hold nearly any character. */
export function objectPath(resource: Resource, { metadata }: ApiObject): string {
  return `${collectionPath(resource, metadata.namespace)}/${encodeURIComponent(metadata.name)}`;
}

export function placeOf({ metadata: { namespace, name } }: ApiObject): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function titleOf({ kind }: Resource, object: ApiObject): string {
  return `${kind} ${placeOf(object)}`;
}
