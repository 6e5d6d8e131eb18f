import type { V1ServiceSpec } from '@kubernetes/client-node';
import omit from 'lodash/omit';
import type { ApiObject } from './objects';
import type { Note } from './report';

// A Service keeps its node ports, because outside balancers and firewalls name them. But an add-on of the new cluster
// may have drawn the same one, and another port is better than no Service.

function nodePortsOf({ spec }: ApiObject): number[] {
  const { ports = [], healthCheckNodePort } = (spec ?? {}) as V1ServiceSpec;
  return [...ports.map(({ nodePort }) => nodePort), healthCheckNodePort].filter((port) => port !== undefined);
}

/** The Service with its node ports left for the cluster to choose, or undefined if it has none. */
export function withoutNodePorts(service: ApiObject): ApiObject | undefined {
  if (nodePortsOf(service).length === 0) return undefined;
  const { ports = [], ...spec } = omit(service.spec as V1ServiceSpec, 'healthCheckNodePort');
  return { ...service, spec: { ...spec, ports: ports.map((port) => omit(port, 'nodePort')) } };
}

export function movedNodePorts(title: string, original: ApiObject, live: ApiObject): Note[] {
  const [before, now] = [original, live].map((service) => nodePortsOf(service).join(', '));
  if (before === now) return [];
  const text = `${title} on node port ${now}, because the new cluster could not give it ${before}. Correct whatever names the old one.`;
  return [{ topic: 'addresses', text }];
}
