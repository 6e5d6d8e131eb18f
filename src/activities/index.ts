import type { Admission } from '../model/changes/guests';
import type {
  ApplyRequest,
  CertificateRequest,
  ClusterAccess,
  RestoreRequest,
  RolloutRequest,
  SizesInput,
} from '../model/changes/requests';
import type { RestorePreview } from '../model/changes/restore-preview';
import type { Backup } from '../model/cluster/backups';
import type { EtcdStatus } from '../model/cluster/etcd-space';
import type { Holder } from '../model/cluster/holder';
import type { Lease, Release } from '../model/cluster/lease';
import type { NodeRef } from '../model/cluster/node';
import type { ListedBackup, Origin } from '../model/cluster/origin';
import type { ClusterRecord } from '../model/cluster/record';
import type { UpkeepNote } from '../model/cluster/upkeep-record';
import type { SkippedChecks } from '../model/common/checks';
import type { FleetTarget } from '../model/fleet/schema';
import type { Grant } from '../model/kubernetes/access';
import type { Deletion } from '../model/operation/progress';
import type { LeaseTerms } from '../model/operation/terms';
import type { Checkup } from '../model/providers/checkup';
import type { SizeOffers } from '../model/providers/size-offers';
import type { ClusterSpec } from '../model/spec/cluster-spec';
import { defaultSpecIn } from '../model/spec/provider-section';
import type { WrittenSpec } from '../model/spec/schema';
import type { DueAlerts } from '../model/status/alerts';
import type { ClusterStatus } from '../model/status/status';
import type { VerifyCheck, VerifyCheckName } from '../model/verify/checks';
import type { VerifyRun } from '../model/verify/probes';
import { grantAccess, listAccess, revokeUser } from './operations/access';
import { draftAdoption, takeOwnership } from './operations/adopt';
import type { Adoption } from './operations/adopt';
import { applySteps, previewApply } from './operations/apply';
import { findAutoUpgrade, findFailedWorkload, resolveLatest, tend } from './operations/auto-upgrade';
import type { DueUpgrade } from './operations/auto-upgrade';
import { backOff, explain, watchDemand } from './operations/autoscaling';
import type { Sighting, Watch } from './operations/autoscaling';
import { backUp, takeBackup } from './operations/backup';
import { certificateSteps } from './operations/certificates';
import { confirmHostDead } from './operations/confirm-dead';
import { bareRecord, createSteps, draftRecord, findCluster, startRecord } from './operations/create';
import { clearEtcdAlarm, compactEtcd, defragmentMember } from './operations/defragment';
import { deleteSteps, previewDelete } from './operations/delete';
import { checkBackups, checkClock, checkWorker } from './operations/doctor';
import { encryptionSteps } from './operations/encryption';
import { guestSteps } from './operations/guests';
import { acquireLease, claimCluster } from './operations/lease';
import { deliver, findAlerts } from './operations/notifications';
import type { Delivery } from './operations/notifications';
import { protectionSteps } from './operations/protections';
import { findOrigin, listBackupsOf, recoverySteps } from './operations/recovery';
import { releaseSteps } from './operations/release';
import { examineNodes } from './operations/repair';
import type { Examination } from './operations/repair';
import { restoreSteps } from './operations/restore';
import { previewRestore } from './operations/restore-preview';
import { scaleSteps } from './operations/scale';
import { probeFault, probeStatus } from './operations/status';
import { powerSteps } from './operations/stop-and-start';
import { takeoverSteps } from './operations/takeover';
import { previewUpgrade, upgradeSteps } from './operations/upgrade';
import { beginVerifying, endVerifying, verifyOne } from './operations/verify';
import { workloadSteps } from './operations/workloads';
import { addonSteps } from './reconcile/addons';
import { Cluster, HeldCluster } from './reconcile/cluster';
import type { Services } from './reconcile/cluster';
import { clusterSteps } from './reconcile/cluster-steps';
import { downloadAhead } from './reconcile/downloads';
import type { Preview } from './reconcile/dry-run';
import { inPlaceSteps } from './reconcile/in-place';
import { nodeSteps } from './reconcile/nodes';
import { planningSteps } from './reconcile/plan';
import { regressionSteps } from './reconcile/regressions';
import { removalSteps } from './reconcile/removal';
import { validationSteps } from './reconcile/validation';
import { supervise } from './runtime/supervise';

export type { LeaseTerms } from '../model/operation/terms';
export type { Preview } from './reconcile/dry-run';
export type { Services } from './reconcile/cluster';
export type { StepOptions } from '../model/operation/terms';
export type { PreflightResult } from './reconcile/preflight';
export type { Sighting, Watch } from './operations/autoscaling';
export type { DueUpgrade } from './operations/auto-upgrade';
export type { Standing } from './operations/guests';
export type { Surplus } from './operations/workloads';

type Steps = Record<string, (cluster: HeldCluster, ...rest: never[]) => Promise<unknown>>;

/** Each step's type as an activity: its first parameter is the lease, in place of the `HeldCluster`. */
type Leased<S extends Steps> = {
  [Name in keyof S]: S[Name] extends (cluster: HeldCluster, ...rest: infer Rest) => infer Result
    ? (lease: Lease, ...rest: Rest) => Result
    : never;
};

const WHOLE_CLUSTER_STEPS = {
  ...clusterSteps,
  ...createSteps,
  ...addonSteps,
  ...deleteSteps,
  ...planningSteps,
  ...upgradeSteps,
  ...scaleSteps,
  ...applySteps,
  ...powerSteps,
  ...workloadSteps,
  ...restoreSteps,
  ...recoverySteps,
  ...certificateSteps,
  ...encryptionSteps,
  ...protectionSteps,
  ...takeoverSteps,
  ...releaseSteps,
  ...regressionSteps,
  ...guestSteps,
  explain,
  backOff,
  downloadAhead,
  findFailedWorkload,
  backUp,
  claimCluster,
  takeOwnership,
};

const NODE_STEPS = { ...nodeSteps, ...validationSteps, ...inPlaceSteps, ...removalSteps };

export type LeasedActivities = Leased<typeof WHOLE_CLUSTER_STEPS> & Leased<typeof NODE_STEPS>;

/** The activities that need no lease. */
export interface OpenActivities {
  findCluster: (spec: WrittenSpec, fromBackup?: string) => Promise<string | undefined>;
  findOrigin: (draft: ClusterRecord, fromBackup: string) => Promise<Origin>;
  draftRecord: (spec: WrittenSpec, id: string, skipped: SkippedChecks) => Promise<ClusterRecord>;
  draftAdoption: (
    spec: WrittenSpec,
    takeOver: boolean,
    skipped: SkippedChecks,
  ) => Promise<Adoption | undefined>;
  startRecord: (record: ClusterRecord, originalRunId: string) => Promise<void>;
  acquireLease: (cluster: string, holder: Holder, admission?: Admission) => Promise<LeaseTerms>;
  releaseLease: (release: Release) => Promise<void>;
  taskQueueOf: (cluster: string) => Promise<string | undefined>;
  previewUpgrade: (request: RolloutRequest) => Promise<Preview>;
  previewApply: (request: ApplyRequest) => Promise<Preview>;
  previewDelete: (cluster: string, deleteDisks: boolean) => Promise<Deletion>;
  previewRestore: (request: RestoreRequest) => Promise<RestorePreview>;
  checkWorker: (spec: WrittenSpec | null) => Promise<Checkup[]>;
  listSizeOffers: (request: SizesInput) => Promise<SizeOffers>;
  beginVerifying: (run: VerifyRun) => ReturnType<typeof beginVerifying>;
  verifyOne: (run: VerifyRun, check: VerifyCheckName) => Promise<VerifyCheck>;
  endVerifying: (run: VerifyRun) => Promise<string[]>;
  probeStatus: (cluster: string) => Promise<ClusterStatus>;
  grantAccess: (request: CertificateRequest) => Promise<ClusterAccess>;
  listAccess: (cluster: string) => Promise<Grant[]>;
  revokeUser: (cluster: string, user: string) => Promise<Grant[]>;
  confirmHostDead: (cluster: string, node: string) => Promise<void>;
  takeBackup: (cluster: string, id: string, newStore?: boolean) => Promise<Backup | undefined>;
  listBackups: (cluster: string, all: boolean) => Promise<ListedBackup[]>;
  compactEtcd: (cluster: string) => Promise<string[]>;
  defragmentMember: (cluster: string, member: string) => Promise<void>;
  clearEtcdAlarm: (cluster: string) => Promise<EtcdStatus>;
  examineNodes: (cluster: string) => Promise<Examination>;
  watchDemand: (watch: Watch) => Promise<Sighting>;
  findWebhooks: (cluster: string) => Promise<Pick<ClusterSpec, 'notifications' | 'taskQueue'> | undefined>;
  deliver: (delivery: Delivery) => Promise<void>;
  findAlerts: (cluster: string) => Promise<DueAlerts>;
  noteUpkeep: (cluster: string, note: UpkeepNote) => Promise<void>;
  tend: (cluster: string, workflowQueue: string) => Promise<void>;
  findAutoUpgrade: (cluster: string) => Promise<DueUpgrade | undefined>;
  resolveLatest: (cluster: string, asked: FleetTarget) => Promise<FleetTarget>;
  findFleet: (clusters: string[]) => Promise<Pick<LeaseTerms, 'intervals' | 'searchable'>>;
  probeFault: (cluster: string) => Promise<string | undefined>;
}

export function createActivities(services: Services): LeasedActivities & OpenActivities {
  const { records } = services;
  const about = <T>(cluster: string, body: () => Promise<T>): Promise<T> => supervise({ cluster }, body);
  const open = async (name: string): Promise<Cluster> => new Cluster(services, await records.read(name));
  return {
    ...leased(services, WHOLE_CLUSTER_STEPS),
    ...leased(services, NODE_STEPS, (node) => (node as NodeRef).name),
    findCluster: (spec, fromBackup) => about(spec.name, () => findCluster(services, spec, fromBackup)),
    findOrigin: (draft, fromBackup) => about(draft.spec.name, () => findOrigin(services, draft, fromBackup)),
    draftRecord: (spec, id, skipped) => about(spec.name, () => draftRecord(services, spec, id, skipped)),
    draftAdoption: (spec, takeOver, skipped) =>
      about(spec.name, () => draftAdoption(services, spec, takeOver, skipped)),
    startRecord: (record, originalRunId) =>
      about(record.spec.name, () => startRecord(services, record, originalRunId)),
    acquireLease: (name, holder, admission) =>
      about(name, () => acquireLease(services, name, holder, admission)),
    releaseLease: (release) => about(release.lease.cluster, () => records.release(release)),
    // A missing record is for the next activity to report, because backups are listed without one.
    taskQueueOf: (name) => about(name, async () => (await records.find(name))?.spec.taskQueue),
    previewUpgrade: (request) =>
      about(request.name, async () => previewUpgrade(await open(request.name), request)),
    previewApply: (request) =>
      about(request.spec.name, async () => previewApply(await open(request.spec.name), request)),
    previewDelete: (name, deleteDisks) =>
      about(name, async () => previewDelete(await open(name), deleteDisks)),
    previewRestore: (request) =>
      about(request.name, async () => previewRestore(await open(request.name), request)),
    checkWorker: (spec) =>
      supervise({}, async () => [
        checkClock(),
        await checkBackups(services, spec ?? undefined),
        ...(await checkWorker(services, spec ?? undefined)),
      ]),
    listSizeOffers: ({ location, subscriptionId }) =>
      supervise({}, () =>
        services.provider.sizeOffers(bareRecord(services, defaultSpecIn(location, subscriptionId), '')),
      ),
    beginVerifying: (run) => about(run.name, async () => beginVerifying(await open(run.name), run)),
    verifyOne: (run, check) => about(run.name, async () => verifyOne(await open(run.name), run, check)),
    endVerifying: (run) => about(run.name, async () => endVerifying(await open(run.name), run)),
    probeStatus: (name) => about(name, async () => probeStatus(await open(name))),
    grantAccess: (request) => about(request.name, async () => grantAccess(await open(request.name), request)),
    listAccess: (name) => about(name, async () => listAccess(await open(name))),
    revokeUser: (name, user) => about(name, async () => revokeUser(await open(name), user)),
    confirmHostDead: (name, node) => about(name, async () => confirmHostDead(await open(name), node)),
    takeBackup: (name, id, newStore) => about(name, async () => takeBackup(await open(name), id, newStore)),
    listBackups: (name, all) => about(name, () => listBackupsOf(services, name, all)),
    compactEtcd: (name) => about(name, async () => compactEtcd(await open(name))),
    defragmentMember: (name, member) => about(name, async () => defragmentMember(await open(name), member)),
    clearEtcdAlarm: (name) => about(name, async () => clearEtcdAlarm(await open(name))),
    examineNodes: (name) => about(name, async () => examineNodes(await open(name))),
    watchDemand: (watch) => about(watch.name, () => watchDemand(services, watch)),
    findWebhooks: (name) =>
      about(name, async () => {
        const { spec } = (await records.find(name)) ?? {};
        return spec && { notifications: spec.notifications, taskQueue: spec.taskQueue };
      }),
    deliver: (delivery) => about(delivery.event.cluster, () => deliver(services, delivery)),
    findAlerts: (name) => about(name, async () => findAlerts(await open(name))),
    noteUpkeep: (name, note) => about(name, async () => records.note(await records.read(name), note)),
    tend: (name, workflowQueue) => about(name, async () => tend(await open(name), workflowQueue)),
    findAutoUpgrade: (name) => about(name, async () => findAutoUpgrade(await open(name))),
    resolveLatest: (name, asked) => about(name, async () => resolveLatest(await open(name), asked)),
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
    (lease: Lease, ...rest: never[]) => {
      const node = nodeOf?.(rest[0]);
      return supervise({ cluster: lease.cluster, node }, async () =>
        step(await HeldCluster.open(services, lease, node), ...rest),
      );
    },
  ]);
  return Object.fromEntries(activities) as Leased<S>;
}
