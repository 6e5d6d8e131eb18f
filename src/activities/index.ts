import type { Backup } from '../model/backups';
import type { Checkup } from '../model/checkup';
import { milliseconds } from '../model/duration';
import type { Deletion } from '../model/deletion';
import { apiUrl } from '../model/kubernetes/kubeadm';
import type { Holder, Lease, Release } from '../model/lease';
import type { ApplyRequest, ClusterAccess, Replacement, ScaleRequest } from '../model/messages';
import { controlPlaneEndpoint, internalApiAddress } from '../model/network/api-endpoint';
import type { NodeRef } from '../model/node';
import type { SkippedChecks } from '../model/preflight/checks';
import { assertHasKubernetes } from '../model/record';
import type { ClusterRecord } from '../model/record';
import type { WrittenSpec } from '../model/spec';
import type { ClusterStatus } from '../model/status';
import * as addonSteps from './addon-steps';
import { draftAdoption } from './adoption';
import type { Adoption } from './adoption';
import * as applySteps from './apply-steps';
import { listBackups, takeBackup } from './backups';
import * as certificateSteps from './certificate-steps';
import { checkWorker } from './checkup';
import { Cluster, HeldCluster } from './cluster';
import * as clusterSteps from './cluster-steps';
import * as deleteSteps from './delete-steps';
import { previewDelete } from './deletion';
import { kubernetesApi } from './flavors/k8s/control-plane';
import { signRequest } from './kubernetes/certificates';
import * as networkSteps from './network-steps';
import * as nodeSteps from './node-steps';
import * as ownerSteps from './owner-steps';
import * as removalSteps from './removal-steps';
import * as planSteps from './plan-steps';
import * as powerSteps from './power-steps';
import { previewApply, previewRoute } from './preflight';
import type { Preview } from './preflight';
import { acquireLease, lendLease } from './record/lease';
import type { Grant } from './record/lease';
import { draftRecord, findCluster, startRecord } from './registration';
import { examineNodes } from './repair';
import type { Examination } from './repair';
import * as restoreSteps from './restore-steps';
import * as routeSteps from './route-steps';
import * as scaleSteps from './scale-steps';
import type { Services } from './services';
import { probeFault, probeStatus } from './status';
import { supervise } from './supervise';
import * as upkeepSteps from './upkeep-steps';
import * as workloadSteps from './workload-steps';

export type { Grant, Preview, Services };
export type { Haste } from './node-steps';
export type { Clearance } from './preflight';
export type { Surplus } from './workload-steps';

type Steps = Record<string, (cluster: HeldCluster, ...rest: never[]) => Promise<unknown>>;

/** Each step as an activity: it takes the lease where the step takes the cluster that the lease opens. */
type Leased<S extends Steps> = {
  [Name in keyof S]: S[Name] extends (cluster: HeldCluster, ...rest: infer Rest) => infer Result
    ? (lease: Lease, ...rest: Rest) => Result
    : never;
};

const WHOLE_CLUSTER_STEPS = {
  ...clusterSteps,
  ...networkSteps,
  ...addonSteps,
  ...deleteSteps,
  ...planSteps,
  ...routeSteps,
  ...scaleSteps,
  ...applySteps,
  ...powerSteps,
  ...workloadSteps,
  ...restoreSteps,
  ...certificateSteps,
  ...upkeepSteps,
  ...ownerSteps,
};

const NODE_STEPS = { ...nodeSteps, ...removalSteps };

export type LeasedActivities = Leased<typeof WHOLE_CLUSTER_STEPS> & Leased<typeof NODE_STEPS>;

/** The activities that need no lease. */
export interface OpenActivities {
  findCluster: (spec: WrittenSpec) => Promise<string | undefined>;
  draftRecord: (spec: WrittenSpec, id: string, skipped: SkippedChecks) => Promise<ClusterRecord>;
  draftAdoption: (spec: WrittenSpec, takeOver: boolean) => Promise<Adoption | undefined>;
  startRecord: (record: ClusterRecord, originalRunId: string) => Promise<void>;
  acquireLease: (cluster: string, holder: Holder, scale?: ScaleRequest) => Promise<Grant>;
  lendLease: (lease: Lease, borrower: Holder) => Promise<boolean>;
  releaseLease: (release: Release) => Promise<void>;
  taskQueueOf: (cluster: string) => Promise<string | undefined>;
  previewRoute: (request: Replacement) => Promise<Preview>;
  previewApply: (request: ApplyRequest) => Promise<Preview>;
  previewDelete: (cluster: string, deleteDisks: boolean) => Promise<Deletion>;
  checkWorker: (spec: WrittenSpec | null) => Promise<Checkup[]>;
  probeStatus: (cluster: string) => Promise<ClusterStatus>;
  signCertificate: (cluster: string, request: string, ttl: string) => Promise<ClusterAccess>;
  takeBackup: (cluster: string, id: string) => Promise<Backup | undefined>;
  listBackups: (cluster: string) => Promise<Backup[]>;
  examineNodes: (cluster: string) => Promise<Examination>;
  findFleet: (clusters: string[]) => Promise<Pick<Grant, 'intervals' | 'searchable'>>;
  probeFault: (cluster: string) => Promise<string | undefined>;
}

export function createActivities(services: Services): LeasedActivities & OpenActivities {
  const { records } = services;
  const about = <T>(cluster: string, body: () => Promise<T>): Promise<T> => supervise({ cluster }, body);
  const open = async (name: string): Promise<Cluster> => new Cluster(services, await records.read(name));
  return {
    ...leased(services, WHOLE_CLUSTER_STEPS),
    ...leased(services, NODE_STEPS, (node) => (node as NodeRef).name),
    findCluster: (spec) => about(spec.name, () => findCluster(services, spec)),
    draftRecord: (spec, id, skipped) => about(spec.name, () => draftRecord(services, spec, id, skipped)),
    draftAdoption: (spec, takeOver) => about(spec.name, () => draftAdoption(services, spec, takeOver)),
    startRecord: (record, originalRunId) =>
      about(record.spec.name, () => startRecord(services, record, originalRunId)),
    acquireLease: (name, holder, scale) => about(name, () => acquireLease(services, name, holder, scale)),
    lendLease: (lease, borrower) => about(lease.cluster, () => lendLease(services, lease, borrower)),
    releaseLease: (release) => about(release.lease.cluster, () => records.release(release)),
    taskQueueOf: (name) => about(name, async () => (await records.read(name)).spec.taskQueue),
    previewRoute: (request) =>
      about(request.name, async () => previewRoute(await open(request.name), request)),
    previewApply: (request) =>
      about(request.spec.name, async () => previewApply(await open(request.spec.name), request)),
    previewDelete: (name, deleteDisks) =>
      about(name, async () => previewDelete(await open(name), deleteDisks)),
    checkWorker: (spec) => supervise({}, () => checkWorker(services, spec ?? undefined)),
    probeStatus: (name) => about(name, async () => probeStatus(await open(name))),
    signCertificate: (name, request, ttl) =>
      about(name, async () => signCertificate(await open(name), request, ttl)),
    takeBackup: (name, id) => about(name, async () => takeBackup(await open(name), id)),
    listBackups: (name) => about(name, async () => listBackups(await open(name))),
    examineNodes: (name) => about(name, async () => examineNodes(await open(name))),
    findFleet: (names) =>
      supervise({}, async () => {
        for (const name of names) await records.read(name);
        return { intervals: services.intervals, searchable: (await records.isSearchable()) ?? false };
      }),
    probeFault: (name) => about(name, async () => probeFault(await open(name))),
  };
}

function leased<S extends Steps>(
  services: Services,
  steps: S,
  nodeOf?: (first: unknown) => string,
): Leased<S> {
  const activities = Object.entries(steps).map(([name, step]) => [
    name,
    (lease: Lease, ...rest: never[]) =>
      supervise({ cluster: lease.cluster, node: nodeOf?.(rest[0]) }, async () =>
        step(await HeldCluster.open(services, lease), ...rest),
      ),
  ]);
  return Object.fromEntries(activities) as Leased<S>;
}

async function signCertificate(cluster: Cluster, request: string, ttl: string): Promise<ClusterAccess> {
  const { record } = cluster;
  assertHasKubernetes(record);
  const kubernetes = await kubernetesApi(cluster);
  const internalAddress = internalApiAddress(record);
  const { host = internalAddress, port } = controlPlaneEndpoint(record) ?? {};
  return {
    internalAddress,
    server: apiUrl(host, port),
    authority: kubernetes.authority,
    certificate: await signRequest(kubernetes, request, Math.round(milliseconds(ttl) / 1000)),
  };
}
