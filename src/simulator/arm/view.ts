import type { Cloud } from './cloud';
import { lastSegment } from './ids';
import { isNetwork, typeOf } from './resource-type';
import type { Envelope, Resource } from './state';
import type { Store } from './store';

export interface View extends Envelope {
  id: string;
  name: string;
  type: string;
  etag?: string;
  managedBy?: string;
  properties?: object;
}

/** A child shares its parent's etag. */
export function etagOf(store: Store, resource: Resource): string {
  const { guid, revision } = store.rootOf(resource);
  if (!isNetwork(resource.type)) return `"${revision}"`;
  return `W/"${guid.slice(0, -8)}${revision.toString(16).padStart(8, '0')}"`;
}

/** A resource as the list of a group's contents shows it. */
export function summaryOf(cloud: Cloud, resource: Resource): View {
  const { id, type, location, tags, zones, sku, identity } = resource;
  const managedBy = typeOf(cloud, resource).managedBy?.(resource, cloud.store);
  return { name: lastSegment(id), id, type, location, tags, zones, sku, identity, managedBy };
}

/** A resource as GET shows it. */
export function viewOf(cloud: Cloud, resource: Resource, withInstanceView = false): View {
  const { store } = cloud;
  const type = typeOf(cloud, resource);
  const children = (type.children ?? []).map((child): [string, View[]] => [
    lastSegment(child.name),
    store.list(child, resource.id).map((each) => viewOf(cloud, each)),
  ]);
  return {
    ...summaryOf(cloud, resource),
    etag: resource.type.endsWith('/disks') ? undefined : etagOf(store, resource),
    properties: {
      ...resource.properties,
      ...Object.fromEntries(children),
      ...type.derive?.(resource, store),
      provisioningState: resource.provisioningState,
      resourceGuid: isNetwork(resource.type) && resource.location ? resource.guid : undefined,
      instanceView: withInstanceView ? type.instanceView?.(resource, store) : undefined,
    },
  };
}
