import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import {
  Client,
  Connection,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { WorkflowHandle } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf, SlipwayError } from '../model/errors';
import {
  certificateInput,
  createInput,
  DEFAULT_TASK_QUEUE,
  deleteInput,
  QUERIES,
  rollbackInput,
  scaleInput,
  statusInput,
  upgradeInput,
} from '../model/messages';
import type {
  ClusterAccess,
  CreateInput,
  DeleteInput,
  RollbackInput,
  ScaleInput,
  UpgradeInput,
} from '../model/messages';
import { recordId } from '../model/names';
import { parse } from '../model/parse';
import type { OperationType } from '../model/progress';
import { clusterNotFound } from '../model/record';
import type { ClusterRecord } from '../model/record';
import type { ClusterStatus } from '../model/status';
import { resultOf } from './failures';
import { buildKubeconfig } from './kubeconfig';
import { OperationHandle } from './operation-handle';

export interface ConnectOptions {
  /** Default: `SLIPWAY_TASK_QUEUE`, or `slipway`. */
  taskQueue?: string;
}

export interface StartOptions {
  /** The workflow ID. Used again, it attaches to the operation that it started. */
  id?: string;
}

export interface KubeconfigOptions {
  /** How long the certificate lasts, from `10m` to `7d`. Default: `8h`. */
  ttl?: string;
}

/** Starts and steers Slipway's operations. Input is checked here first, by the schemas that the workflows use. */
export class Slipway {
  private readonly taskQueue: string;

  /** For programs that have a Temporal client of their own. Others use `connect`. */
  constructor(
    private readonly client: Client,
    { taskQueue = process.env.SLIPWAY_TASK_QUEUE || DEFAULT_TASK_QUEUE }: ConnectOptions = {},
  ) {
    this.taskQueue = taskQueue;
  }

  /** Connects by Temporal's standard settings: `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`, `TEMPORAL_TLS_*` and so on. */
  static async connect(options?: ConnectOptions): Promise<Slipway> {
    const { connectionOptions, namespace } = loadClientConnectConfig();
    try {
      const connection = await Connection.connect(connectionOptions);
      return new Slipway(new Client({ connection, namespace }), options);
    } catch (error) {
      const address = connectionOptions.address ?? 'localhost:7233';
      throw new SlipwayError(
        'Failed',
        `Temporal does not answer at ${address}: ${messageOf(error)}. Check TEMPORAL_ADDRESS.`,
        { cause: error },
      );
    }
  }

  async create(input: CreateInput, options?: StartOptions): Promise<OperationHandle> {
    return this.start('create', parse(createInput, input, 'The input').spec.name, input, options);
  }

  async upgrade(input: UpgradeInput, options?: StartOptions): Promise<OperationHandle> {
    return this.start('upgrade', parse(upgradeInput, input, 'The input').name, input, options);
  }

  async rollback(input: RollbackInput, options?: StartOptions): Promise<OperationHandle> {
    return this.start('rollback', parse(rollbackInput, input, 'The input').name, input, options);
  }

  async scale(input: ScaleInput, options?: StartOptions): Promise<OperationHandle> {
    return this.start('scale', parse(scaleInput, input, 'The input').name, input, options);
  }

  async delete(input: DeleteInput, options?: StartOptions): Promise<OperationHandle> {
    return this.start('delete', parse(deleteInput, input, 'The input').name, input, options);
  }

  /** The operation that is running on a cluster, wherever it was started. */
  async currentOperation(name: string): Promise<OperationHandle | undefined> {
    const record = this.client.workflow.getHandle(recordId(name));
    if (!(await isRunning(record))) throw clusterNotFound(name, this.client.options.namespace);
    const { holder } = await record.query<ClusterRecord>(QUERIES.record);
    const workflow =
      holder &&
      this.client.workflow.getHandle(holder.workflowId, undefined, {
        firstExecutionRunId: holder.firstRunId,
      });
    return workflow && (await isRunning(workflow)) ? new OperationHandle(workflow) : undefined;
  }

  /** Probes the cluster now. */
  async status(name: string): Promise<ClusterStatus> {
    return this.lookUp('clusterStatus', parse(statusInput, { name }, 'The input'));
  }

  /** An administrator's kubeconfig, as YAML. Its key is made here and sent nowhere. */
  kubeconfig(name: string, { ttl }: KubeconfigOptions = {}): Promise<string> {
    return buildKubeconfig(name, `slipway:${userInfo().username}`, (request) =>
      this.lookUp<ClusterAccess>(
        'clusterCertificate',
        parse(certificateInput, { name, request, ttl }, 'The input'),
      ),
    );
  }

  /** Closes the connection to Temporal. Operations go on. */
  close(): Promise<void> {
    return this.client.connection.close();
  }

  private async start(
    type: OperationType,
    cluster: string,
    input: object,
    { id }: StartOptions = {},
  ): Promise<OperationHandle> {
    const workflowId = id ?? `${type}-${cluster}-${randomUUID().slice(0, 8)}`;
    const operation = `${type} ${cluster}${'dryRun' in input && input.dryRun ? ', as a dry run' : ''}`;
    try {
      const options = { workflowId, taskQueue: this.taskQueue, args: [input], memo: { operation } };
      return new OperationHandle(
        await this.client.workflow.start(`${type}Cluster`, {
          ...options,
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
        }),
      );
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      const earlier = this.client.workflow.getHandle(workflowId);
      if ((await earlier.describe()).memo?.operation === operation) return new OperationHandle(earlier);
      throw new SlipwayError(
        'InvalidInput',
        `The ID ${workflowId} is taken by a workflow that is not "${operation}". Choose another.`,
      );
    }
  }

  private async lookUp<T>(workflow: string, input: { name: string }): Promise<T> {
    const workflowId = `${workflow}-${input.name}-${randomUUID().slice(0, 8)}`;
    return resultOf(
      await this.client.workflow.start(workflow, { workflowId, taskQueue: this.taskQueue, args: [input] }),
    );
  }
}

async function isRunning(workflow: WorkflowHandle): Promise<boolean> {
  try {
    return (await workflow.describe()).status.name === 'RUNNING';
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}
