import type { V1ConfigMap } from '@kubernetes/client-node';
import { assertCreated, assertNotBeingRestored, clusterStopped } from '../../model/cluster/guards';
import { assertHasKubernetes } from '../../model/cluster/record';
import { Blocked, someOf } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import type { Verdict } from '../../model/common/obstacle';
import {
  assertOwn,
  hazardsOf,
  idleClaims,
  isNewIn,
  lastReadyOf,
  madeIn,
  withRollbackPoint,
  markedReady,
  refusal,
  surplusOf,
  titleOf,
} from '../../model/workload/changes';
import type { WorkloadName } from '../../model/workload/changes';
import { delayOf, needsMet, needsOf } from '../../model/workload/readiness';
import type { Delay } from '../../model/workload/readiness';
import {
  GROUP_LABEL,
  KINDS,
  renderGroup,
  renderObjects,
  renderShared,
  WORKLOAD_LABEL,
} from '../../model/workload/render';
import type { Controller, Header } from '../../model/workload/render';
import type { Group, WorkloadSpec } from '../../model/workload/schema';
import { kubernetesApi } from '../flavors/k8s/control-plane';
import type { Kubernetes } from '../kubernetes/connections';
import { hasStatus, unless } from '../kubernetes/nodes';
import { applyObject, deleteObject, listObjects, readObject } from '../kubernetes/objects';
import type { HeldCluster } from '../reconcile/cluster';
import { waitForCluster } from '../reconcile/cluster-wait';
import { assertOpen, waitUpTo } from '../runtime/wait';

/** How long a pod's error is tolerated: a first image pull can fail, and a claim takes a moment to bind. */
const TROUBLE_MS = 30_000;
const REMOVAL_MS = 300_000;
const CLAIMS = { PersistentVolumeClaim: 'v1' };

function apiOf(cluster: HeldCluster): Promise<Kubernetes> {
  assertHasKubernetes(cluster.record);
  assertCreated(cluster.record);
  assertNotBeingRestored(cluster.record);
  if (cluster.record.stopped) throw clusterStopped(cluster.name);
  return kubernetesApi(cluster);
}

/** Applies an object, unless an object of that name exists that does not belong to this workload. */
async function applyOwn<T extends Header>(
  cluster: HeldCluster,
  workload: WorkloadName,
  object: T,
  { dryRun = false, onlyIfMissing = false } = {},
): Promise<T> {
  const kubernetes = await apiOf(cluster);
  const live = await readObject(kubernetes, object);
  assertOwn(cluster.name, workload, live);
  try {
    return live && onlyIfMissing ? live : await applyObject(kubernetes, object, { dryRun });
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    throw refusal(cluster.name, object, (JSON.parse(String(error.body)) as { message: string }).message);
  }
}

/** Validates every object with a server-side dry run before any is changed. That needs the namespace to exist. */
export async function checkWorkload(cluster: HeldCluster, workload: WorkloadSpec): Promise<void> {
  const { core } = await apiOf(cluster);
  const namespace = { name: workload.namespace };
  if (!(await unless(404, core.readNamespace(namespace))))
    await unless(409, core.createNamespace({ body: { metadata: namespace } }));
  const groups = workload.coordinates.map((group) => markedReady(renderGroup(workload, group)));
  for (const object of [...renderShared(workload), ...groups])
    await applyOwn(cluster, workload, object, { dryRun: true });
}

export async function checkNeeds(cluster: HeldCluster, workload: WorkloadSpec): Promise<void> {
  const kubernetes = await apiOf(cluster);
  const { namespace } = workload;
  const needs = [];
  for (const need of needsOf(workload)) {
    const header = { apiVersion: 'v1', kind: need.kind, metadata: { name: need.name, namespace } };
    const live = await readObject<Header & V1ConfigMap>(kubernetes, header);
    needs.push({ ...need, found: live && Object.keys({ ...live.data, ...live.binaryData }) });
  }
  assertOpen(needsMet(workload, needs));
}

export async function checkHazards(cluster: HeldCluster, workload: WorkloadSpec): Promise<void> {
  const kubernetes = await apiOf(cluster);
  const hazards = [];
  for (const object of renderObjects(workload))
    hazards.push(...hazardsOf(object, await readObject(kubernetes, object)));
  if (hazards.length > 0)
    assertOpen(
      closed(hazards.join(' '), 'If that does no harm, send force. Otherwise cancel.', { forcible: true }),
    );
}

export async function addServices(cluster: HeldCluster, workload: WorkloadSpec): Promise<void> {
  for (const object of renderShared(workload))
    await applyOwn(cluster, workload, madeIn(cluster.lease.epoch, object), { onlyIfMissing: true });
}

export async function updateServices(cluster: HeldCluster, workload: WorkloadSpec): Promise<void> {
  for (const object of renderShared(workload)) await applyOwn(cluster, workload, object);
}

async function delayNow(
  { core }: Kubernetes,
  { name, namespace }: WorkloadSpec,
  group: Group,
  live: Controller,
): Promise<Delay | undefined> {
  const labelSelector = `${WORKLOAD_LABEL}=${name},${GROUP_LABEL}=${group.group}`;
  const { items } = await core.listNamespacedPod({ namespace, labelSelector });
  return delayOf(live, group, items, Date.now());
}

/** Waits for readiness. A slow rollout blocks at `readyTimeout`, and a failing one after `TROUBLE_MS`. */
function untilReady(
  cluster: HeldCluster,
  { rollout }: WorkloadSpec,
  look: () => Promise<Delay | undefined>,
): Promise<void> {
  const { pollMs, timeoutMs: troubleMs } = waitUpTo(cluster.services.intervals, TROUBLE_MS);
  let lastTroubleFreeAt = Date.now();
  async function check(): Promise<Verdict> {
    const delay = await look();
    if (!delay?.isTrouble) lastTroubleFreeAt = Date.now();
    else if (Date.now() - lastTroubleFreeAt >= troubleMs) throw new Blocked(delay.obstacle);
    return delay?.obstacle ?? 'open';
  }
  return waitForCluster(cluster, check, { pollMs, timeoutMs: cluster.milliseconds(rollout.readyTimeout) });
}

/** Resolves to `true`, so that the workflow can tell success from a forced step, which resolves to undefined. */
export async function rollOutGroup(
  cluster: HeldCluster,
  workload: WorkloadSpec,
  group: Group,
): Promise<true> {
  const kubernetes = await apiOf(cluster);
  const object = renderGroup(workload, group);
  let applied: Controller | undefined;
  await untilReady(cluster, workload, async () => {
    let live = await readObject(kubernetes, object);
    // Apply again if someone changed the object. After a manual rollback it would be ready, and that would let a
    // broken version through to the next group.
    if (!live || live.metadata.generation !== applied?.metadata.generation) {
      const wanted = live
        ? withRollbackPoint(object, live, !(await delayNow(kubernetes, workload, group, live)))
        : madeIn(cluster.lease.epoch, object);

      live = applied = await applyOwn(cluster, workload, wanted);
    }
    return delayNow(kubernetes, workload, group, live);
  });
  await applyOwn(cluster, workload, markedReady(object));
  return true;
}

/** Checks earlier groups again, because a version can fail after its soak, such as while the run is paused. */
export async function awaitGroups(
  cluster: HeldCluster,
  workload: WorkloadSpec,
  groups: Group[],
): Promise<void> {
  const kubernetes = await apiOf(cluster);
  await untilReady(cluster, workload, async () => {
    for (const group of groups) {
      const object = renderGroup(workload, group);
      const delay = await delayNow(
        kubernetes,
        workload,
        group,
        (await readObject(kubernetes, object)) ?? object,
      );
      if (delay) return delay;
    }
    return undefined;
  });
}

/** Resolves to what it could not undo, as entries of `left`. */
export async function undoGroup(
  cluster: HeldCluster,
  workload: WorkloadSpec,
  group: Group,
): Promise<string[]> {
  const kubernetes = await apiOf(cluster);
  const live = await readObject(kubernetes, renderGroup(workload, group));
  if (live) assertOwn(cluster.name, workload, live);
  if (!live || isNewIn(cluster.lease.epoch, live)) {
    if (live) await deleteObject(kubernetes, live);
    const claims = await listObjects(kubernetes, workload, CLAIMS);
    return idleClaims(claims.filter(({ metadata }) => metadata.labels?.[GROUP_LABEL] === group.group));
  }
  const lastReady = lastReadyOf(live);
  if (!lastReady)
    return [`${titleOf(live)}, which was not rolled back: no earlier ready version is recorded.`];
  await applyObject(kubernetes, lastReady);
  return [];
}

export async function undoServices(cluster: HeldCluster, workload: WorkloadName): Promise<void> {
  const kubernetes = await apiOf(cluster);
  const { Service, PodDisruptionBudget } = KINDS;
  for (const object of await listObjects(kubernetes, workload, { Service, PodDisruptionBudget }))
    if (isNewIn(cluster.lease.epoch, object)) await deleteObject(kubernetes, object);
}

export interface Surplus {
  objects: Header[];
  /** The claims that stay behind, as entries of `left`. */
  claims: string[];
}

export async function findSurplus(
  cluster: HeldCluster,
  name: WorkloadName,
  kept: WorkloadSpec | null,
): Promise<Surplus> {
  const kubernetes = await apiOf(cluster);
  return {
    objects: surplusOf(await listObjects(kubernetes, name, KINDS), kept ?? undefined),
    claims: idleClaims(await listObjects(kubernetes, name, CLAIMS), kept ?? undefined),
  };
}

export async function removeObjects(cluster: HeldCluster, objects: Header[]): Promise<void> {
  const kubernetes = await apiOf(cluster);
  for (const object of objects) await deleteObject(kubernetes, object);
}

export async function awaitWorkloadGone(cluster: HeldCluster, name: WorkloadName): Promise<void> {
  const kubernetes = await apiOf(cluster);
  await waitForCluster(
    cluster,
    async () => {
      const lingering = (await listObjects(kubernetes, name, { ...KINDS, Pod: 'v1' })).map(titleOf);
      if (lingering.length === 0) return 'open';
      return closed(
        `Workload ${name.name} still has ${someOf(lingering)}.`,
        'Look for a finalizer or a dead node, or send force.',
        { forcible: true },
      );
    },
    waitUpTo(cluster.services.intervals, REMOVAL_MS),
  );
}

export const workloadSteps = {
  checkWorkload,
  checkNeeds,
  checkHazards,
  addServices,
  updateServices,
  rollOutGroup,
  awaitGroups,
  undoGroup,
  undoServices,
  findSurplus,
  removeObjects,
  awaitWorkloadGone,
};
