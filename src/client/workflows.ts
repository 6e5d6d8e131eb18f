import { createHash, randomUUID } from 'node:crypto';
import type { Duration } from '@temporalio/common';
import {
  QueryRejectedError,
  WorkflowClient,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { Client, WorkflowExecutionDescription, WorkflowHandle } from '@temporalio/client';
import stableJson from 'fast-json-stable-stringify';
import { nameInput } from '../model/changes/requests';
import { clusterNotFound } from '../model/cluster/guards';
import type { OperationType } from '../model/cluster/holder';
import { existedAt } from '../model/cluster/lease';
import type { ClusterRecord } from '../model/cluster/record';
import { inPresentFormat } from '../model/cluster/record-format';
import { withPartsRestored } from '../model/cluster/shared-parts';
import { SlipwayError } from '../model/common/errors';
import { recordId } from '../model/common/names';
import { parse } from '../model/common/parse';
import { QUERIES } from '../model/operation/handler-names';
import { queryOf } from './connection';
import { resultOf } from './failures';

/** How the library starts Slipway's workflows, and reads the clusters' records. */
export class Workflows {
  private readonly onlyOpen: WorkflowClient;

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
  ) {
    const { options, connection } = client.workflow;
    this.onlyOpen = new WorkflowClient({ ...options, connection, queryRejectCondition: 'NOT_OPEN' });
  }

  /** A run that succeeded on an earlier cluster of this name must not pass for one on the present cluster. */
  async assertOfPresentCluster(run: WorkflowHandle, type: OperationType, cluster: string): Promise<void> {
    const { status, closeTime } = await run.describe();
    if (status.name !== 'COMPLETED' || !closeTime) return;
    const record = this.client.workflow.getHandle(recordId(cluster));
    const isPresent =
      (await statusOf(record)) === 'RUNNING'
        ? existedAt(await this.read(record), closeTime)
        : type === 'delete';
    if (!isPresent)
      throw new SlipwayError(
        'InvalidInput',
        `The ID ${run.workflowId} is taken by the ${type} of an earlier cluster ${cluster}, which has been deleted. Choose another.`,
      );
  }

  /** Starts a workflow, or returns the existing run if its ID has the same `operation` and the same input. */
  async startOnce(
    workflow: string,
    workflowId: string,
    input: object,
    operation: string,
  ): Promise<WorkflowHandle> {
    // Leave `confirm` out of the hash: whether a run needs confirmation depends on how far it has got.
    const request = createHash('sha256')
      .update(stableJson({ ...input, confirm: undefined }))
      .digest('hex');
    try {
      return await this.client.workflow.start(workflow, {
        workflowId,
        taskQueue: this.taskQueue,
        args: [input],
        memo: { operation, request },
        staticSummary: operation,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      const earlier = this.client.workflow.getHandle(workflowId);
      const { memo } = await earlier.describe();
      const sameOperation = memo?.operation === operation;
      if (sameOperation && memo.request === request) return earlier;
      const holder = sameOperation
        ? `"${operation}", with other input`
        : `a workflow that is not "${operation}"`;
      throw new SlipwayError('InvalidInput', `The ID ${workflowId} is taken by ${holder}. Choose another.`);
    }
  }

  async recordOf(name: string, accepted: string[]): Promise<ClusterRecord> {
    const record = this.client.workflow.getHandle(recordId(parse(nameInput, { name }, 'The input').name));
    const status = await statusOf(record);
    if (status === undefined || !accepted.includes(status))
      throw clusterNotFound(name, this.client.options.namespace, status);
    return this.read(record);
  }

  async read(record: WorkflowHandle): Promise<ClusterRecord> {
    const stored = await queryOf(this.client, this.taskQueue, () =>
      record.query<ClusterRecord>(QUERIES.record),
    );
    return inPresentFormat(withPartsRestored(stored));
  }

  /** Takes one call, as Temporal itself refuses the query if the record has closed. */
  async readIfOpen(workflowId: string): Promise<ClusterRecord | undefined> {
    try {
      return await this.read(this.onlyOpen.getHandle(workflowId));
    } catch (error) {
      if (error instanceof QueryRejectedError || error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  async lookUp<T>(workflow: string, input: { name: string }): Promise<T> {
    // Query the record first. Without a worker the query fails, whereas the workflow would wait indefinitely.
    await this.recordOf(input.name, ['RUNNING']);
    return this.run(workflow, input.name, input);
  }

  /** Like `lookUp`, for a cluster that may be deleted or whose record may be lost. */
  async lookUpWithoutRecord<T>(workflow: string, input: { name: string }): Promise<T> {
    if ((await statusOf(this.client.workflow.getHandle(recordId(input.name)))) === 'RUNNING')
      return this.lookUp(workflow, input);
    // No query can show that there is a worker, so the wait for one has a limit.
    return this.run(workflow, input.name, input, '3m');
  }

  /** Runs a workflow that changes nothing lasting, and resolves to its result. */
  async run<T>(workflow: string, subject: string, input: object, limit?: Duration): Promise<T> {
    const workflowId = `${workflow}-${subject}-${randomUUID().slice(0, 8)}`;
    const options = { workflowId, taskQueue: this.taskQueue, args: [input], workflowExecutionTimeout: limit };
    return resultOf(await this.client.workflow.start(workflow, options));
  }
}

export async function statusOf(workflow: WorkflowHandle): Promise<string | undefined> {
  return (await descriptionOf(workflow))?.status.name;
}

export async function descriptionOf(
  workflow: WorkflowHandle,
): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await workflow.describe();
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}
