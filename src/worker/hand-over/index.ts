import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcCancelledError, isGrpcDeadlineError, WorkflowNotFoundError } from '@temporalio/client';
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import type { Payload, PayloadCodec } from '@temporalio/common';
import { temporal } from '@temporalio/proto';
import type { Logger } from '@temporalio/worker';
import zipObject from 'lodash/zipObject';
import { messageOf } from '../../model/common/errors';
import { HANDED_OVER, handOverOf } from '../../model/hand-over';
import { operationHandOver } from '../../model/hand-over/operation';
import type { Run } from '../../model/hand-over/run';
import { MEMO, WORKFLOW_FORMAT } from '../../model/operation/checkpoint';
import type { OpenChild } from '../../model/operation/checkpoint';
import { HANDING_OVER, SIGNALS } from '../../model/operation/handler-names';
import { decodeInPlace, runOf } from './history';

// A worker cannot replay a run of an earlier workflow format. Instead, it takes that run's next workflow task
// directly from Temporal and answers with continue-as-new. The operation keeps its ID and its lease, and clients
// of any release keep waiting for its result.

const POLL_LIMIT_MS = 5000;
const ROUND_LIMIT_MS = 60_000;
const IDENTITY = 'slipway-hand-over';
const CONTINUE_AS_NEW = temporal.api.enums.v1.CommandType.COMMAND_TYPE_CONTINUE_AS_NEW_WORKFLOW_EXECUTION;
const QUERY_FAILED = temporal.api.enums.v1.QueryResultType.QUERY_RESULT_TYPE_FAILED;

type Task = Awaited<ReturnType<Client['workflowService']['pollWorkflowTaskQueue']>>;

interface Execution {
  workflowId: string;
  runId: string;
}

export class HandOvers {
  private readonly namespace: string;
  private readonly codec?: PayloadCodec;

  /** Runs whose format is `format` or later are not handed over. */
  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly logger: Logger,
    private readonly format = WORKFLOW_FORMAT,
  ) {
    this.namespace = client.options.namespace;
    [this.codec] = client.options.loadedDataConverter.payloadCodecs;
  }

  /** Hands over every open run of an earlier format, or as many as it can within a minute. */
  async round(): Promise<void> {
    const due = await this.findOutdated();
    const others: Task[] = [];
    try {
      for (const each of due.values()) if (!(await this.wake(each))) due.delete(each.runId);
      for (const deadline = Date.now() + ROUND_LIMIT_MS; due.size > 0 && Date.now() < deadline;) {
        const task = await this.poll();
        const execution = task?.query ? undefined : due.get(task?.workflowExecution?.runId ?? '');
        if (task && execution) {
          if (await this.handOver(execution, task)) due.delete(execution.runId);
        } else if (task?.query) await this.giveBack(task);
        else if (task) others.push(task);
        // An empty poll means that another worker took the task, and may or may not have handed the run over.
        for (const each of task ? [] : due.values()) if (!(await this.wake(each))) due.delete(each.runId);
      }
    } finally {
      for (const task of others) await this.giveBack(task);
    }
    for (const { workflowId } of due.values())
      this.logger.warn('A workflow has not been handed over yet. Stop any worker of an earlier release', {
        workflowId,
      });
  }

  /** Finds outdated runs, keyed by run ID. A child of an outdated parent is omitted: it is handed over with it. */
  private async findOutdated(): Promise<Map<string, Execution>> {
    const found = new Map<string, Execution & { parent?: string | null }>();
    const query = `ExecutionStatus = 'Running' AND WorkflowType != 'clusterRecord'`;
    for await (const listed of this.client.workflow.list({ query })) {
      const { workflowId, runId, type, taskQueue, memo, parentExecution } = listed;
      if (
        taskQueue !== this.taskQueue ||
        !HANDED_OVER.includes(type) ||
        Number(memo?.[MEMO.format]) >= this.format
      )
        continue;
      const run = await this.read({ workflowId, runId });
      if (run && run.format < this.format && (await this.isOpen(listed)))
        found.set(runId, { workflowId, runId, parent: parentExecution?.runId });
    }
    const due = new Map<string, Execution>();
    for (const { parent, ...execution } of found.values())
      if (!parent || !found.has(parent)) due.set(execution.runId, execution);
    return due;
  }

  /** Signals a run, because an idle run has no workflow task to take. Resolves to whether it is still open. */
  private async wake({ workflowId, runId }: Execution): Promise<boolean> {
    try {
      await this.client.workflowService.resetStickyTaskQueue({
        namespace: this.namespace,
        execution: { workflowId, runId },
      });
      await this.client.workflow.getHandle(workflowId, runId).signal(SIGNALS.handOver);
      return true;
    } catch (error) {
      if (await this.isOpen({ workflowId, runId })) throw error;
      return false;
    }
  }

  private async poll(): Promise<Task | undefined> {
    const request = { namespace: this.namespace, taskQueue: { name: this.taskQueue }, identity: IDENTITY };
    try {
      const task = await this.client.withDeadline(Date.now() + POLL_LIMIT_MS, () =>
        this.client.workflowService.pollWorkflowTaskQueue(request),
      );
      return task.taskToken.length > 0 ? task : undefined;
    } catch (error) {
      if (isGrpcDeadlineError(error) || isGrpcCancelledError(error)) return undefined;
      throw error;
    }
  }

  /** Resolves to false if a signal arrived in the meantime. Temporal then schedules another task. */
  private async handOver(execution: Execution, { taskToken }: Task): Promise<boolean> {
    const { workflowId, runId } = execution;
    const workflow = this.client.workflow.getHandle(workflowId, runId);
    const [run, { memo, raw }] = await Promise.all([this.read(execution), workflow.describe()]);
    if (!run) return true;
    const children: OpenChild[] = [];
    for (const { workflowId: childId, workflowTypeName, parentClosePolicy } of raw.pendingChildren ?? []) {
      // Such a child outlives its parent, and is handed over by itself in the next round.
      if (parentClosePolicy === temporal.api.enums.v1.ParentClosePolicy.PARENT_CLOSE_POLICY_ABANDON) continue;
      const child =
        childId && HANDED_OVER.includes(workflowTypeName ?? '') && (await this.read({ workflowId: childId }));
      if (child)
        children.push({ workflowId: childId, input: child.input, handOver: operationHandOver(child) });
    }
    const newMemo = { ...memo, [MEMO.format]: WORKFLOW_FORMAT };
    const attributes = {
      workflowType: { name: run.workflowType },
      taskQueue: { name: this.taskQueue },
      input: { payloads: await this.encode([run.input, handOverOf(run, children)]) },
      memo: { fields: zipObject(Object.keys(newMemo), await this.encode(Object.values(newMemo))) },
      searchAttributes: raw.workflowExecutionInfo?.searchAttributes,
    };
    try {
      await this.client.workflowService.respondWorkflowTaskCompleted({
        namespace: this.namespace,
        identity: IDENTITY,
        taskToken,
        commands: [
          { commandType: CONTINUE_AS_NEW, continueAsNewWorkflowExecutionCommandAttributes: attributes },
        ],
      });
    } catch (error) {
      this.logger.warn('A hand-over will be tried again', { workflowId, reason: messageOf(error) });
      return false;
    }
    this.logger.info('A workflow of an earlier release is handed over', { workflowId });
    // Cancel the new run too. It would wind down without this, but Temporal would list it as failed.
    if (run.events.some(({ kind }) => kind === 'cancel'))
      await this.client.workflow
        .getHandle(workflowId)
        .cancel()
        .catch(() => undefined);
    return true;
  }

  private async encode(values: unknown[]): Promise<Payload[]> {
    const payloads = values.map((value) => defaultPayloadConverter.toPayload(value));
    return (await this.codec?.encode(payloads)) ?? payloads;
  }

  /** Fails a task that was meant for an ordinary worker, so that it does not have to wait for its timeout. */
  private async giveBack({ taskToken, query }: Task): Promise<void> {
    const { workflowService } = this.client;
    const task = { namespace: this.namespace, taskToken };
    const message = HANDING_OVER;
    await (
      query
        ? workflowService.respondQueryTaskCompleted({
            ...task,
            completedType: QUERY_FAILED,
            errorMessage: message,
          })
        : workflowService.respondWorkflowTaskFailed({ ...task, identity: IDENTITY, failure: { message } })
    ).catch(() => undefined);
  }

  private async read({
    workflowId,
    runId,
  }: {
    workflowId: string;
    runId?: string;
  }): Promise<Run | undefined> {
    try {
      const history = await this.client.workflow.getHandle(workflowId, runId).fetchHistory();
      if (this.codec) await decodeInPlace(history, this.codec);
      return runOf(history);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  private async isOpen({ workflowId, runId }: Execution): Promise<boolean> {
    return (await this.client.workflow.getHandle(workflowId, runId).describe()).status.name === 'RUNNING';
  }
}

const ROUND_EVERY_MS = 60_000;

/**
 * Hands over outdated runs periodically, and resolves after the first round. That round should finish before the
 * worker polls. Later rounds find runs that a worker of an earlier release has started since.
 */
export async function keepHandingOver(
  client: Client,
  taskQueue: string,
  logger: Logger,
  signal: AbortSignal,
): Promise<void> {
  const handOvers = new HandOvers(client, taskQueue, logger);
  const round = (): Promise<void> =>
    handOvers.round().catch((error: unknown) => {
      if (!signal.aborted)
        logger.warn('Workflows of earlier releases could not be looked for', { reason: messageOf(error) });
    });
  await round();
  void (async () => {
    while (await sleep(ROUND_EVERY_MS, true, { signal }).catch(() => false)) await round();
  })();
}
