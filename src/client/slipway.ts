import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { userInfo } from 'node:os';
import type { Client, WorkflowHandle } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import {
  adoptInput,
  applyInput,
  backupInput,
  backupsInput,
  certificateInput,
  confirmDeadInput,
  createInput,
  deleteInput,
  deployInput,
  doctorInput,
  nameInput,
  patchInput,
  releaseInput,
  restoreInput,
  revokeInput,
  rollbackInput,
  scaleInput,
  sizesInput,
  stopInput,
  undeployInput,
  upgradeInput,
  verifyInput,
} from '../model/changes/requests';
import type {
  AdoptInput,
  ApplyInput,
  BackupInput,
  ClusterAccess,
  CreateInput,
  DeleteInput,
  DeployInput,
  DoctorInput,
  NameInput,
  PatchInput,
  ReleaseInput,
  RestoreInput,
  RollbackInput,
  ScaleInput,
  SizesInput,
  StopInput,
  UndeployInput,
  UpgradeInput,
  VerifyInput,
} from '../model/changes/requests';
import pLimit from 'p-limit';
import sortBy from 'lodash/sortBy';
import { currentSpec } from '../model/cluster/current-spec';
import type { OperationType } from '../model/cluster/holder';
import { operationsIn } from '../model/cluster/lease';
import type { ListedBackup } from '../model/cluster/origin';
import { SlipwayError } from '../model/common/errors';
import { parse } from '../model/common/parse';
import { fleetInput } from '../model/fleet/schema';
import type { FleetInput } from '../model/fleet/schema';
import type { Grant } from '../model/kubernetes/access';
import type { Checkup } from '../model/providers/checkup';
import type { SizeOffers } from '../model/providers/size-offers';
import type { ClusterSpec } from '../model/spec/cluster-spec';
import type { ClusterStatus, NodeStatus } from '../model/status/status';
import { nodesMatching, summaryOf } from '../model/status/summary';
import type { ClusterSummary, NodeFilter } from '../model/status/summary';
import type { Verification } from '../model/verify/report';
import { connectClient, defaultTaskQueue, defaultUiUrl } from './connection';
import { askWorker } from './doctor';
import { buildKubeconfig } from './kubeconfig';
import type { KubeconfigOptions } from './kubeconfig';
import { FleetHandle, OperationHandle } from './operation-handle';
import { descriptionOf, statusOf, Workflows } from './workflows';

const RECORDS_READ_AT_ONCE = 32;

const FLEET_WORKFLOW = 'upgradeFleet';
const WORKFLOW_NAMES: Partial<Record<OperationType, string>> = {
  renew: 'renewCertificates',
  rotate: 'rotateEncryptionKey',
  defrag: 'defragmentEtcd',
};

export interface ConnectOptions {
  /** Default: `SLIPWAY_TASK_QUEUE`, or `slipway`. */
  taskQueue?: string;
  /** The URL of Temporal's UI, for links. Default: `SLIPWAY_UI_URL`, or a guess from the server's address. */
  uiUrl?: string;
  /** The workers' codec. Default: `keyFileCodec` for `SLIPWAY_PAYLOAD_KEY_FILE`, if that is set. */
  payloadCodec?: PayloadCodec;
}

export interface StartOptions {
  /** The workflow ID. Reusing it with the same input attaches to the existing operation. */
  id?: string;
}

/** Starts and controls Slipway's operations. Input is validated here first, with the workflows' own schemas. */
export class Slipway {
  private readonly taskQueue: string;
  private readonly uiUrl: string;
  private readonly workflows: Workflows;
  private readonly closing = new AbortController();
  private ownsConnection = false;

  /** For programs that already have a Temporal client. Otherwise, use `connect`. */
  constructor(
    private readonly client: Client,
    {
      taskQueue = defaultTaskQueue(),
      uiUrl = defaultUiUrl(client),
    }: Omit<ConnectOptions, 'payloadCodec'> = {},
  ) {
    this.taskQueue = taskQueue;
    this.workflows = new Workflows(client, taskQueue);
    this.uiUrl = uiUrl.replace(/\/+$/, '');
    setMaxListeners(0, this.closing.signal);
  }

  /**
   * Connects using Temporal's standard settings, such as `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE` and
   * `TEMPORAL_TLS_*`.
   */
  static async connect({ payloadCodec, ...options }: ConnectOptions = {}): Promise<Slipway> {
    const slipway = new Slipway(await connectClient(payloadCodec), options);
    slipway.ownsConnection = true;
    return slipway;
  }

  async create(input: CreateInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('create', parse(createInput, input, 'The input').spec.name, input, options);
  }

  async upgrade(input: UpgradeInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('upgrade', parse(upgradeInput, input, 'The input').name, input, options);
  }

  async patch(input: PatchInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('patch', parse(patchInput, input, 'The input').name, input, options);
  }

  async rollback(input: RollbackInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('rollback', parse(rollbackInput, input, 'The input').name, input, options);
  }

  async scale(input: ScaleInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('scale', parse(scaleInput, input, 'The input').name, input, options);
  }

  async apply(input: ApplyInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('apply', parse(applyInput, input, 'The input').spec.name, input, options);
  }

  async stop(input: StopInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('stop', parse(stopInput, input, 'The input').name, input, options);
  }

  async start(input: NameInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('start', parse(nameInput, input, 'The input').name, input, options);
  }

  async adopt(input: AdoptInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('adopt', parse(adoptInput, input, 'The input').spec.name, input, options);
  }

  /** Lets go of a cluster on hosts, which keeps running. */
  async release(input: ReleaseInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('release', parse(releaseInput, input, 'The input').name, input, options);
  }

  async delete(input: DeleteInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('delete', parse(deleteInput, input, 'The input').name, input, options);
  }

  async deploy(input: DeployInput, options?: StartOptions): Promise<OperationHandle> {
    const { name, workload } = parse(deployInput, input, 'The input');
    return this.begin('deploy', name, input, options, `${workload.namespace}/${workload.name}`);
  }

  async undeploy(input: UndeployInput, options?: StartOptions): Promise<OperationHandle> {
    const { name, namespace, workload } = parse(undeployInput, input, 'The input');
    return this.begin('undeploy', name, input, options, `${namespace}/${workload}`);
  }

  async backup(input: BackupInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('backup', parse(backupInput, input, 'The input').name, input, options);
  }

  async restore(input: RestoreInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('restore', parse(restoreInput, input, 'The input').name, input, options);
  }

  async renewCertificates(input: NameInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('renew', parse(nameInput, input, 'The input').name, input, options);
  }

  /** Replaces the key that encrypts Secrets in etcd. */
  async rotateEncryptionKey(input: NameInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('rotate', parse(nameInput, input, 'The input').name, input, options);
  }

  /** Compacts and defragments etcd, and clears its NOSPACE alarm. It can run while an operation is blocked. */
  async defragmentEtcd(input: NameInput, options?: StartOptions): Promise<OperationHandle> {
    return this.begin('defrag', parse(nameInput, input, 'The input').name, input, options);
  }

  async upgradeFleet(input: FleetInput, { id }: StartOptions = {}): Promise<FleetHandle> {
    parse(fleetInput, input, 'The input');
    const workflowId = id ?? `fleet-${randomUUID().slice(0, 8)}`;
    return this.fleetOf(await this.workflows.startOnce(FLEET_WORKFLOW, workflowId, input, 'upgrade a fleet'));
  }

  /** A fleet's upgrade, by its workflow ID, wherever it was started. */
  async fleet(id: string): Promise<FleetHandle> {
    const workflow = this.client.workflow.getHandle(id);
    if ((await descriptionOf(workflow))?.type === FLEET_WORKFLOW) return this.fleetOf(workflow);
    throw new SlipwayError('InvalidInput', `No upgrade of a fleet has the workflow ID ${id}.`);
  }

  /** A cluster's backups, newest first, also after its delete. `all` adds those of earlier clusters of its name. */
  async backups(name: string, { all }: { all?: boolean } = {}): Promise<ListedBackup[]> {
    return this.workflows.lookUpWithoutRecord(
      'clusterBackups',
      parse(backupsInput, { name, all }, 'The input'),
    );
  }

  /**
   * The operation that is running on a cluster, wherever it was started. Of several, that is the one with the given
   * workflow ID, or else the lease's holder, or else the oldest. A person's goes before an automatic one.
   */
  async currentOperation(name: string, workflowId?: string): Promise<OperationHandle | undefined> {
    const running = (await this.currentOperations(name)).map(({ operation }) => operation);
    return running.find((each) => each.workflowId === (workflowId ?? each.workflowId));
  }

  /** All operations that are running on a cluster, in the order in which `currentOperation` prefers them. */
  async currentOperations(name: string): Promise<{ type: OperationType; operation: OperationHandle }[]> {
    const running = [];
    const record = await this.workflows.recordOf(name, ['RUNNING']);
    for (const { type, workflowId, firstRunId } of operationsIn(record)) {
      const workflow = this.client.workflow.getHandle(workflowId, undefined, {
        firstExecutionRunId: firstRunId,
      });
      if ((await statusOf(workflow)) === 'RUNNING')
        running.push({ type, operation: this.handleOf(workflow) });
    }
    return running;
  }

  /** Probes the cluster now. */
  async status(name: string): Promise<ClusterStatus> {
    return this.workflows.lookUp('clusterStatus', parse(nameInput, { name }, 'The input'));
  }

  /** The nodes that match every field of the filter, as probed now, oldest first. */
  async nodes(name: string, filter: NodeFilter = {}): Promise<NodeStatus[]> {
    const matching = nodesMatching(filter);
    return matching((await this.status(name)).nodes);
  }

  /** The oldest master that is ready, if any is. */
  async availableMaster(name: string): Promise<NodeStatus | undefined> {
    return (await this.nodes(name, { role: 'master', ready: true }))[0];
  }

  /** A cluster's current spec. If its record workflow was terminated, this returns the last stored spec. */
  async get(name: string): Promise<ClusterSpec> {
    return currentSpec(await this.workflows.recordOf(name, ['RUNNING', 'TERMINATED']));
  }

  /** Lists every cluster in the namespace, sorted by name, without probing any. */
  async list(): Promise<ClusterSummary[]> {
    const query = "WorkflowType = 'clusterRecord' AND ExecutionStatus = 'Running'";
    const ids = new Set<string>();
    for await (const { workflowId } of this.client.workflow.list({ query })) ids.add(workflowId);
    const limit = pLimit(RECORDS_READ_AT_ONCE);
    // Temporal's list lags, so a record in it may have closed.
    const records = await Promise.all([...ids].map((id) => limit(() => this.workflows.readIfOpen(id))));
    return sortBy(
      records.flatMap((record) => (record ? summaryOf(record) : [])),
      'name',
    );
  }

  /** A kubeconfig, as YAML. Its key is made here and sent nowhere. */
  async kubeconfig(name: string, options: KubeconfigOptions = {}): Promise<string> {
    const { user = userInfo().username, role, ttl, tunnelPort } = options;
    return buildKubeconfig(
      name,
      parse(revokeInput, { name, user }, 'The input').user,
      (request) =>
        this.workflows.lookUp<ClusterAccess>(
          'clusterCertificate',
          parse(certificateInput, { name, request, ttl, role }, 'The input'),
        ),
      tunnelPort,
    );
  }

  /** The kubeconfigs that are valid now, by user. */
  async access(name: string): Promise<Grant[]> {
    return this.workflows.lookUp('clusterAccess', parse(nameInput, { name }, 'The input'));
  }

  /** Takes the rights from every kubeconfig that a user has been given, and resolves to those. */
  async revokeAccess(name: string, user: string): Promise<Grant[]> {
    return this.workflows.lookUp('revokeAccess', parse(revokeInput, { name, user }, 'The input'));
  }

  /** Confirms that a silent host of your own is off for good, so that operations may remove its node. */
  async confirmDead(name: string, node: string): Promise<void> {
    await this.workflows.lookUp('confirmDead', parse(confirmDeadInput, { name, node }, 'The input'));
  }

  /** Checks Temporal, a worker, its SSH key and its access to Azure: for a spec, or for any cluster. */
  async doctor(input: DoctorInput = {}): Promise<Checkup[]> {
    parse(doctorInput, input, 'The input');
    return askWorker(this.client, this.taskQueue, input);
  }

  /** The sizes that a worker's subscription can have in a region, with their quotas. */
  async sizes(input: SizesInput): Promise<SizeOffers> {
    const request = parse(sizesInput, input, 'The input');
    // The limit is for a worker that has died, and that Temporal still lists.
    return this.workflows.run('availableSizes', request.location, request, '3m');
  }

  /** Proves a cluster from the inside, in a namespace that it removes again. A check that fails does not throw. */
  async verify(input: VerifyInput): Promise<Verification> {
    return this.workflows.lookUp('verifyCluster', parse(verifyInput, input, 'The input'));
  }

  /** Rejects pending `result` calls, and closes the connection if `connect` opened it. Operations keep running. */
  async close(): Promise<void> {
    // A wait for a result would keep the process alive, and its retry on a closed connection would crash it.
    this.closing.abort();
    if (this.ownsConnection) await this.client.connection.close();
  }

  private async begin(
    type: OperationType,
    cluster: string,
    input: object,
    { id }: StartOptions = {},
    workload?: string,
  ): Promise<OperationHandle> {
    const workflowId = id ?? `${type}-${cluster}-${randomUUID().slice(0, 8)}`;
    const operation = `${type} ${workload ? `${workload} on ` : ''}${cluster}${'dryRun' in input && input.dryRun ? ', as a dry run' : ''}`;
    const workflow = WORKFLOW_NAMES[type] ?? `${type}${workload ? 'Workload' : 'Cluster'}`;
    const run = await this.workflows.startOnce(workflow, workflowId, input, operation);
    if (id !== undefined && !('dryRun' in input && input.dryRun))
      await this.workflows.assertOfPresentCluster(run, type, cluster);
    return this.handleOf(run);
  }

  private handleOf(workflow: WorkflowHandle): OperationHandle {
    return new OperationHandle(workflow, this.urlOf(workflow), this.closing.signal, this.taskQueue);
  }

  private fleetOf(workflow: WorkflowHandle): FleetHandle {
    return new FleetHandle(workflow, this.urlOf(workflow), this.closing.signal, this.taskQueue);
  }

  private urlOf({ workflowId }: WorkflowHandle): string {
    const [namespace, id] = [this.client.options.namespace, workflowId].map(encodeURIComponent);
    return `${this.uiUrl}/namespaces/${namespace}/workflows/${id}`;
  }
}
