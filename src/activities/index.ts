import { milliseconds } from '../model/duration';
import { controlPlaneEndpoint } from '../model/infrastructure';
import { apiUrl } from '../model/kubernetes/kubeadm';
import type { ClusterAccess, Replacement } from '../model/messages';
import type { NodeRef } from '../model/node';
import type { SkippedChecks } from '../model/preflight/checks';
import type { ClusterRecord, Holder, Lease, Release } from '../model/record';
import type { ClusterSpec } from '../model/spec';
import { statusOf } from '../model/status';
import type { ClusterStatus } from '../model/status';
import type { UpgradePlan } from '../model/upgrade/forecast';
import { Cluster, HeldCluster } from './cluster';
import * as clusterSteps from './cluster-steps';
import { kubernetesApi } from './flavors/k8s/control-plane';
import { signRequest } from './kubernetes/certificates';
import * as nodeSteps from './node-steps';
import { observe } from './observe';
import * as planSteps from './plan-steps';
import { previewRoute } from './preflight';
import { acquireLease } from './record/lease';
import type { Grant } from './record/lease';
import { draftRecord, findCluster, startRecord } from './registration';
import * as routeSteps from './route-steps';
import type { Services } from './services';
import { supervise } from './supervise';

export type { Grant, Services };
export type { Scaling } from './cluster-steps';
export type { Haste } from './node-steps';
export type { Clearance } from './preflight';

type Steps = Record<string, (cluster: HeldCluster, ...rest: never[]) => Promise<unknown>>;

/** Each step as an activity: it takes the lease where the step takes the cluster that the lease opens. */
type Leased<S extends Steps> = {
  [Name in keyof S]: S[Name] extends (cluster: HeldCluster, ...rest: infer Rest) => infer Result
    ? (lease: Lease, ...rest: Rest) => Result
    : never;
};

const WHOLE_CLUSTER_STEPS = { ...clusterSteps, ...planSteps, ...routeSteps };

export type LeasedActivities = Leased<typeof WHOLE_CLUSTER_STEPS> & Leased<typeof nodeSteps>;

/** The activities that need no lease. */
export interface OpenActivities {
  findCluster: (spec: ClusterSpec) => Promise<string | undefined>;
  draftRecord: (spec: ClusterSpec, id: string, skipped: SkippedChecks) => Promise<ClusterRecord>;
  startRecord: (record: ClusterRecord) => Promise<void>;
  acquireLease: (cluster: string, holder: Holder) => Promise<Grant>;
  releaseLease: (release: Release) => Promise<void>;
  taskQueueOf: (cluster: string) => Promise<string | undefined>;
  previewRoute: (request: Replacement) => Promise<UpgradePlan>;
  probeStatus: (cluster: string) => Promise<ClusterStatus>;
  signCertificate: (cluster: string, request: string, ttl: string) => Promise<ClusterAccess>;
}

export function createActivities(services: Services): LeasedActivities & OpenActivities {
  const { records } = services;
  const about = <T>(cluster: string, body: () => Promise<T>): Promise<T> =>
    supervise(`Cluster ${cluster}`, body);
  const open = async (name: string): Promise<Cluster> => new Cluster(services, await records.read(name));
  return {
    ...leased(services, WHOLE_CLUSTER_STEPS, ({ cluster }) => `Cluster ${cluster}`),
    ...leased(
      services,
      nodeSteps,
      ({ cluster }, node) => `Cluster ${cluster}, node ${(node as NodeRef).name}`,
    ),
    findCluster: (spec) => about(spec.name, () => findCluster(services, spec)),
    draftRecord: (spec, id, skipped) => about(spec.name, () => draftRecord(services, spec, id, skipped)),
    startRecord: (record) => about(record.spec.name, () => startRecord(services, record)),
    acquireLease: (name, holder) => about(name, () => acquireLease(services, name, holder)),
    releaseLease: (release) => about(release.lease.cluster, () => records.release(release)),
    taskQueueOf: (name) => about(name, async () => (await records.read(name)).spec.taskQueue),
    previewRoute: (request) =>
      about(request.name, async () => previewRoute(await open(request.name), request)),
    probeStatus: (name) => about(name, async () => probeStatus(await open(name))),
    signCertificate: (name, request, ttl) =>
      about(name, async () => signCertificate(await open(name), request, ttl)),
  };
}

function leased<S extends Steps>(
  services: Services,
  steps: S,
  subject: (lease: Lease, first: unknown) => string,
): Leased<S> {
  const activities = Object.entries(steps).map(([name, step]) => [
    name,
    (lease: Lease, ...rest: never[]) =>
      supervise(subject(lease, rest[0]), async () => step(await HeldCluster.open(services, lease), ...rest)),
  ]);
  return Object.fromEntries(activities) as Leased<S>;
}

async function probeStatus(cluster: Cluster): Promise<ClusterStatus> {
  const { record, services } = cluster;
  const { holder } = record;
  const [observation, progress] = await Promise.all([
    observe(cluster),
    holder && services.records.progressOf(holder),
  ]);
  const operation = holder &&
    progress && {
      workflowId: holder.workflowId,
      type: holder.type,
      phase: progress.phase,
      waitingFor: progress.waitingFor,
      stage: progress.stage,
      nodes: progress.nodes,
    };
  return statusOf(record, observation, operation ?? null);
}

async function signCertificate(cluster: Cluster, request: string, ttl: string): Promise<ClusterAccess> {
  const kubernetes = await kubernetesApi(cluster);
  return {
    server: apiUrl(controlPlaneEndpoint(cluster.record).host),
    authority: kubernetes.authority,
    certificate: await signRequest(kubernetes, request, Math.round(milliseconds(ttl) / 1000)),
  };
}
