import type {
  V1Container,
  V1LabelSelector,
  V1NodeSelectorRequirement,
  V1NodeSelectorTerm,
  V1Pod,
  V1PodSpec,
  V1Taint,
} from '@kubernetes/client-node';
import mergeWith from 'lodash/mergeWith';
import { HOSTNAME_LABEL, ZONE_LABEL } from './nodes';
import { amountOf } from './quantity';

// The scheduler's hard rules, as far as they bear on whether a pod has room on a node.
// https://kubernetes.io/docs/reference/scheduling/config/#scheduling-plugins

/** Cores, bytes and counts, by the name of the resource. */
export type Resources = Record<string, number>;

/** A node, or one that is yet to be made, with what it has left. */
export interface Place {
  name: string;
  labels: Record<string, string>;
  taints: V1Taint[];
  free: Resources;
  pods: V1Pod[];
}

export function resourcesOf(quantities: Record<string, string> = {}): Resources {
  return Object.fromEntries(Object.entries(quantities).map(([name, quantity]) => [name, amountOf(quantity)]));
}

function combined(combine: (a: number, b: number) => number, all: Resources[]): Resources {
  return mergeWith({}, ...all, (a: number = 0, b: number) => combine(a, b)) as Resources;
}

export function total(all: Resources[]): Resources {
  return combined((a, b) => a + b, all);
}

/** @see https://kubernetes.io/docs/concepts/workloads/pods/sidecar-containers/#resource-sharing-within-containers */
export function requestsOf({
  containers = [],
  initContainers = [],
  overhead,
  resources,
}: Partial<V1PodSpec> = {}): Resources {
  const of = ({ resources: own }: V1Container): Resources =>
    resourcesOf({ ...own?.limits, ...own?.requests });
  const sidecars: Resources[] = [];
  const peaks = initContainers.map((container) => {
    const peak = total([...sidecars, of(container)]);
    if (container.restartPolicy === 'Always') sidecars.push(of(container));
    return peak;
  });
  const needed = combined(Math.max, [total([...sidecars, ...containers.map(of)]), ...peaks]);
  return total([{ ...needed, ...resourcesOf(resources?.requests) }, resourcesOf(overhead), { pods: 1 }]);
}

export function meets(
  { key, operator, values = [] }: V1NodeSelectorRequirement,
  labels: Record<string, string>,
): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const isListed = value !== undefined && values.includes(value);
  const verdicts: Record<string, boolean> = {
    In: isListed,
    NotIn: !isListed,
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: Number(value) > Number(values[0]),
    Lt: Number(value) < Number(values[0]),
  };
  return verdicts[operator] ?? true;
}

export function selects(selector: V1LabelSelector | undefined, labels: Record<string, string> = {}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector ?? {};
  return (
    selector !== undefined &&
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every((requirement) => meets(requirement, labels))
  );
}

/** A storage driver gives each node a zone label of its own, which a node that is yet to be made would get too. */
function matchesAny(terms: V1NodeSelectorTerm[] | undefined, { name, labels }: Place): boolean {
  const meetsLabels = (requirement: V1NodeSelectorRequirement): boolean =>
    meets(
      requirement.key.endsWith('/zone') && !(requirement.key in labels)
        ? { ...requirement, key: ZONE_LABEL }
        : requirement,
      labels,
    );
  return (
    terms?.some(
      ({ matchExpressions = [], matchFields = [] }) =>
        matchExpressions.every(meetsLabels) &&
        matchFields.every((each) => meets(each, { 'metadata.name': name })),
    ) ?? true
  );
}

/** Whether a pod's selectors and tolerations allow this node, whatever else runs there. */
export function isAllowedOn(
  { nodeSelector, affinity, tolerations = [] }: Partial<V1PodSpec>,
  place: Place,
): boolean {
  const isTolerated = ({ key, value = '', effect }: V1Taint): boolean =>
    effect === 'PreferNoSchedule' ||
    tolerations.some(
      (each) =>
        (!each.effect || each.effect === effect) &&
        (!each.key || each.key === key) &&
        (each.operator === 'Exists' || (each.value ?? '') === value),
    );
  return (
    selects({ matchLabels: nodeSelector }, place.labels) &&
    matchesAny(
      affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
      place,
    ) &&
    place.taints.every(isTolerated)
  );
}

function hostPortsOf({ spec }: V1Pod): string[] {
  return (spec?.containers ?? [])
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostPort, protocol = 'TCP' }) => (hostPort ? `${hostPort}/${protocol}` : []));
}

/** Whether `pod` refuses to share a node with `other`. */
function repels(pod: V1Pod, other: V1Pod): boolean {
  const terms = pod.spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return terms.some(
    ({ topologyKey, labelSelector, namespaceSelector, namespaces = [pod.metadata?.namespace] }) =>
      topologyKey === HOSTNAME_LABEL &&
      (namespaceSelector !== undefined || namespaces.includes(other.metadata?.namespace)) &&
      selects(labelSelector, other.metadata?.labels),
  );
}

/** A pod, with what it needs worked out once. */
export interface Claimant {
  pod: V1Pod;
  requests: Resources;
  /** For each of its volumes that only some nodes can reach, the terms that select those. */
  volumeTerms: V1NodeSelectorTerm[][];
}

export function fitsOn({ pod, requests, volumeTerms }: Claimant, place: Place): boolean {
  const ports = hostPortsOf(pod);
  return (
    // Sums of thousandths are not exact.
    Object.entries(requests).every(
      ([name, amount]) => amount <= (place.free[name] ?? 0) + 1e-6 || amount === 0,
    ) &&
    isAllowedOn(pod.spec ?? {}, place) &&
    volumeTerms.every((terms) => matchesAny(terms, place)) &&
    !place.pods.some(
      (other) =>
        repels(pod, other) ||
        repels(other, pod) ||
        (ports.length > 0 && hostPortsOf(other).some((port) => ports.includes(port))),
    )
  );
}

export function put({ pod, requests }: Pick<Claimant, 'pod' | 'requests'>, place: Place): void {
  place.pods.push(pod);
  for (const [name, amount] of Object.entries(requests)) place.free[name] = (place.free[name] ?? 0) - amount;
}

export function copyOf(place: Place): Place {
  return { ...place, free: { ...place.free }, pods: [...place.pods] };
}
