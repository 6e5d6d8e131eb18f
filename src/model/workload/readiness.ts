import type { V1ContainerStatus, V1Deployment, V1Pod } from '@kubernetes/client-node';
import { someOf } from '../common/errors';
import { closed } from '../common/obstacle';
import type { Obstacle, Verdict } from '../common/obstacle';
import { ZONE_LABEL } from '../kubernetes/nodes';
import { unavailability } from '../kubernetes/workloads';
import { GROUP_LABEL, WORKLOAD_LABEL } from './render';
import type { Controller } from './render';
import type { Group, Source, WorkloadSpec } from './schema';

const FORCIBLE = { forcible: true };
const REDEPLOY = 'To change the workload, cancel and deploy again. Force goes on without this group.';

/**
 * Kubernetes also resets a container's crash back-off once it has run for this long.
 * @see https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/#restart-policy
 */
const CRASH_MEMORY_MS = 600_000;

/** What keeps a group from being ready. */
export interface Delay {
  obstacle: Obstacle;
  /** Something is wrong, and not just slow. */
  isTrouble: boolean;
}

type Cause = [reason: string, remedy: string];

/** `live` is the group's controller as Kubernetes has it. */
export function delayOf(live: Controller, place: Group, pods: V1Pod[], now: number): Delay | undefined {
  const { kind, metadata } = live;
  const kubectl = `kubectl -n ${metadata.namespace}`;
  const newest = ofNewestVersion(pods);
  const trouble = refusalOf(live) ?? newest.flatMap((pod) => troublesOf(pod, place, kubectl, now))[0];
  const shortfall = unavailability(live, { updated: true }) ?? trouble?.[0];
  if (!shortfall) return undefined;
  const [reason, remedy] = trouble ??
    newest.flatMap((pod) => slownessOf(pod, kubectl))[0] ?? [
      shortfall,
      `See ${kubectl} describe ${kind.toLowerCase()} ${metadata.name}.`,
    ];
  const subject = `Group ${metadata.labels?.[GROUP_LABEL]} of workload ${metadata.labels?.[WORKLOAD_LABEL]}`;
  return {
    obstacle: closed(
      `${subject} is not ready: ${reason.replace(/\.$/, '')}.`,
      `${remedy} ${REDEPLOY}`,
      FORCIBLE,
    ),
    isTrouble: trouble !== undefined,
  };
}

/** Only the newest version's pods count. Broken older pods are no reason to stop the rollout that fixes them. */
function ofNewestVersion(pods: V1Pod[]): V1Pod[] {
  const versionOf = ({ metadata }: V1Pod): string | undefined =>
    metadata?.labels?.['pod-template-hash'] ?? metadata?.labels?.['controller-revision-hash'];
  const madeAt = ({ metadata }: V1Pod): number => Number(metadata?.creationTimestamp);
  const staying = pods
    .filter(
      ({ metadata, status }) =>
        !metadata?.deletionTimestamp && status?.phase !== 'Failed' && status?.phase !== 'Succeeded',
    )
    .sort((a, b) => madeAt(b) - madeAt(a));
  // Times are in whole seconds, so two versions can be the newest.
  const newest = new Set(staying.filter((pod) => madeAt(pod) === madeAt(staying[0] ?? pod)).map(versionOf));
  return staying.filter((pod) => newest.has(versionOf(pod)));
}

function refusalOf(live: Controller): Cause | undefined {
  const failure = (live as V1Deployment).status?.conditions?.find(
    ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
  );
  return (
    failure && [`its pods are refused: ${failure.message}`, "Look at the namespace's quotas and policies."]
  );
}

function troublesOf({ metadata, status }: V1Pod, { zone }: Group, kubectl: string, now: number): Cause[] {
  const pod = metadata?.name ?? '';
  const unscheduled = status?.conditions?.find(({ reason }) => reason === 'Unschedulable');
  if (!unscheduled)
    return (status?.containerStatuses ?? []).flatMap((each) => containerTroubles(pod, each, kubectl, now));
  return [
    [
      `pod ${pod} is unschedulable: ${unscheduled.message}`,
      `It needs its claims bound, and room on a node whose ${ZONE_LABEL} is ${zone.join(' or ')}. A pool can be scaled out meanwhile.`,
    ],
  ];
}

function containerTroubles(pod: string, container: V1ContainerStatus, kubectl: string, now: number): Cause[] {
  const { name, image, restartCount, state, lastState } = container;
  const { reason = '', message = '' } = state?.waiting ?? {};
  if (reason.includes('Image'))
    return [
      [
        `pod ${pod} cannot pull the image ${image} (${reason}): ${message}`,
        "Check the image's name and the pull secrets.",
      ],
    ];
  if (reason.startsWith('CreateContainer'))
    return [[`container ${name} of pod ${pod} cannot be made: ${message}`, 'Fix what that names.']];
  // The container's output stays out of Temporal's history, as it may hold secrets.
  const end = state?.terminated ?? lastState?.terminated;
  // A container can be ready between crashes. A single crash, such as while a database starts, is not a loop.
  const loops = restartCount > 1 && now - Number(end?.finishedAt) < CRASH_MEMORY_MS;
  if (!end || (state?.running && !loops)) return [];
  return [
    [
      `container ${name} of pod ${pod} crashes, with exit code ${end.exitCode} (${end.reason})`,
      `See ${kubectl} logs ${pod} -c ${name} --previous.`,
    ],
  ];
}

function slownessOf({ metadata, status }: V1Pod, kubectl: string): Cause[] {
  const unready = status?.containerStatuses?.find(({ ready }) => !ready);
  if (!unready) return [];
  const why = unready.state?.running ? 'has not passed its readiness probe' : 'has not started';
  return [
    [
      `container ${unready.name} of pod ${metadata?.name} ${why}`,
      `See ${kubectl} describe pod ${metadata?.name}.`,
    ],
  ];
}

/** A ConfigMap or a Secret that the pods cannot start without. */
export interface Need {
  kind: 'ConfigMap' | 'Secret';
  name: string;
  keys: string[];
}

export function needsOf({ volumes, containers }: WorkloadSpec): Need[] {
  const needs = new Map<string, Need>();
  const add = ({ configMap = '', secret }: Source, keys: string[]): void => {
    const [kind, name] = secret ? (['Secret', secret] as const) : (['ConfigMap', configMap] as const);
    const known = needs.get(`${kind}/${name}`)?.keys ?? [];
    needs.set(`${kind}/${name}`, { kind, name, keys: [...new Set([...known, ...keys])] });
  };
  for (const volume of volumes)
    add(
      volume,
      volume.items.map(({ key }) => key),
    );
  for (const value of containers.flatMap(({ env }) => Object.values(env)))
    if (typeof value !== 'string') add(value, [value.key]);
  return [...needs.values()];
}

/** `found` lists the keys in each ConfigMap or Secret, and is absent if the object does not exist. */
export function needsMet({ name, namespace }: WorkloadSpec, needs: (Need & { found?: string[] })[]): Verdict {
  const missing = needs.flatMap(({ kind, name, keys, found }) =>
    found
      ? keys.filter((key) => !found.includes(key)).map((key) => `the key ${key} in ${kind} ${name}`)
      : `${kind} ${name}`,
  );
  if (missing.length === 0) return 'open';
  return closed(
    `Workload ${name} needs ${someOf(missing)}, which namespace ${namespace} lacks.`,
    'Create what is missing, or send force.',
    FORCIBLE,
  );
}
