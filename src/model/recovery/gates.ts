import type { V1PodSpec, V1StatefulSetSpec } from '@kubernetes/client-node';
import type { ApiObject } from './objects';
import type { Note } from './report';

// The workloads whose pods must not start until a person has looked. Each function changes the object that it is given.

/** @see https://kubernetes.io/docs/concepts/scheduling-eviction/pod-scheduling-readiness/ */
export const SCHEDULING_GATE = 'slipway/from-backup';

/** The sources of a volume that stay inside the cluster. Any other, also one that is added later, counts as outside. */
const INSIDE = [
  'name',
  'configMap',
  'secret',
  'projected',
  'downwardAPI',
  'emptyDir',
  'hostPath',
  'persistentVolumeClaim',
  'ephemeral',
  'image',
];

/** With the original's settings and credentials, these would change its balancers, machines or DNS records. */
const INFRASTRUCTURE_CONTROLLER =
  /cloud-controller-manager|cluster-autoscaler|karpenter|cluster-api|external-dns|kube-vip/;

export function gateReachingOut(object: ApiObject, title: string): Note[] {
  const reasons = podSpecsIn(object).flatMap((pod) => {
    const why = whyReachesOut(pod);
    if (why) addGate(pod);
    return why ?? [];
  });
  return reasons.slice(0, 1).map((why) => gated(title, `${why}. Check that`));
}

function whyReachesOut({ volumes, containers }: V1PodSpec): string | undefined {
  // A custom resource's fields can hold anything.
  const outside = (Array.isArray(volumes) ? volumes : []).find((volume) =>
    Object.keys(volume ?? {}).some((source) => !INSIDE.includes(source)),
  );
  if (outside) return `its volume ${outside.name} reaches storage that the original may use`;
  const [controller] = containers.flatMap(
    (container) => INFRASTRUCTURE_CONTROLLER.exec(String(container?.image)) ?? [],
  );
  return controller && `it runs ${controller}, which may change what belongs to the original`;
}

/** A StatefulSet would make an empty claim in place of one that is missing. The claims are `NAMESPACE/NAME`. */
export function gateWithoutClaims(set: ApiObject, title: string, refusedClaims: ReadonlySet<string>): Note[] {
  const { namespace, name } = set.metadata;
  const { volumeClaimTemplates = [], template } = set.spec as V1StatefulSetSpec;
  const prefixes = volumeClaimTemplates.map(({ metadata }) => `${namespace}/${metadata?.name}-${name}-`);
  const missing = [...refusedClaims].find((claim) => prefixes.some((prefix) => claim.startsWith(prefix)));
  if (!missing || !template.spec) return [];
  addGate(template.spec);
  return [gated(title, `its claim ${missing} was refused. Give it its data`)];
}

function gated(title: string, whyAndWhat: string): Note {
  const text = `${title} without running pods, because ${whyAndWhat}, and then remove the scheduling gate ${SCHEDULING_GATE} from its template and its pods.`;
  return { topic: 'gated', text };
}

/** Searches the whole object, because a custom resource can have a pod's template anywhere. */
function podSpecsIn(value: unknown): V1PodSpec[] {
  if (typeof value !== 'object' || value === null) return [];
  return Array.isArray((value as Partial<V1PodSpec>).containers)
    ? [value as V1PodSpec]
    : Object.values(value).flatMap(podSpecsIn);
}

function addGate(pod: V1PodSpec): void {
  const gates = Array.isArray(pod.schedulingGates) ? pod.schedulingGates : [];
  pod.schedulingGates = [
    ...gates.filter((gate) => gate?.name !== SCHEDULING_GATE),
    { name: SCHEDULING_GATE },
  ];
}
