import pLimit from 'p-limit';
import {
  ApplicationFailure,
  isGrpcServiceError,
  QueryRejectedError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import type { Client } from '@temporalio/client';
import { clusterNotFound } from '../../model/cluster/guards';
import type { Holder } from '../../model/cluster/holder';
import type { Amending, Claim, Release } from '../../model/cluster/lease';
import type { ClusterRecord, Note } from '../../model/cluster/record';
import { inPresentFormat, withFormat } from '../../model/cluster/record-format';
import type { Answering, Asking } from '../../model/cluster/requesting';
import type { TroubleKind } from '../../model/cluster/upkeep-record';
import { isErrorCode, SlipwayError } from '../../model/common/errors';
import { recordId } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import { QUERIES, SIGNALS, UPDATES } from '../../model/operation/handler-names';
import type { NodeReport, Progress } from '../../model/operation/progress';
import { SEARCH_ATTRIBUTES } from '../../model/status/temporal-ui';
import { CONCURRENT_READS, SharedReads } from '../runtime/concurrency';

const INVALID_ARGUMENT = 3;

/** Limits a query, because one that is lost with a dying worker would delay the cluster's other reads. */
const READ_LIMIT_MS = 10_000;

/** What is shown for an operation whose workflow cannot answer. */
const SILENT = closed(
  'The operation does not answer.',
  "Look at its pending workflow task in Temporal's UI, and at the workers' logs.",
);

/** Access to the clusters' record workflows. The client must reject queries to closed workflows. */
export class Records {
  private readonly reads = new SharedReads<ClusterRecord>();

  private ownerId?: string;

  constructor(private readonly client: Client) {}

  /** This Temporal namespace's identity, as written in an owner mark. */
  async owner(): Promise<string> {
    const { namespace } = this.client.options;
    this.ownerId ??=
      (await this.client.workflowService.describeNamespace({ namespace })).namespaceInfo?.id ?? '';
    // The mark is stored in a tag, whose value is limited to 256 characters.
    return `${namespace.slice(0, 128)}/${this.ownerId}`;
  }

  async find(cluster: string): Promise<ClusterRecord | undefined> {
    try {
      const record = this.client.workflow.getHandle(recordId(cluster));
      const stored = await this.reads.next(cluster, () =>
        this.client.withDeadline(Date.now() + READ_LIMIT_MS, () => record.query(QUERIES.record)),
      );
      return inPresentFormat(stored);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError || error instanceof QueryRejectedError) return undefined;
      throw error;
    }
  }

  async read(cluster: string): Promise<ClusterRecord> {
    const record = await this.find(cluster);
    if (record) return record;
    const closed = await this.client.workflow
      .getHandle(recordId(cluster))
      .describe()
      .catch(() => undefined);
    throw clusterNotFound(cluster, this.client.options.namespace, closed?.status.name);
  }

  /** Does nothing if a cluster of that name already has a record. */
  async start(record: ClusterRecord, taskQueue: string): Promise<void> {
    try {
      await this.client.workflow.start('clusterRecord', {
        workflowId: recordId(record.spec.name),
        taskQueue,
        args: [record],
        staticSummary: `The record of cluster ${record.spec.name}. It runs for as long as the cluster exists: do not terminate it.`,
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  }

  /**
   * Whether the namespace has Slipway's search attributes; setting a missing one would stall a workflow. Temporal
   * Cloud does not let workers list them, so this tries a search. Resolves to undefined if that fails otherwise.
   */
  isSearchable(): Promise<boolean | undefined> {
    return this.client.workflow.count(SEARCH_ATTRIBUTES.map((name) => `${name} = 'none'`).join(' AND ')).then(
      () => true,
      (error: Error) =>
        isGrpcServiceError(error.cause) && Number(error.cause.code) === INVALID_ARGUMENT ? false : undefined,
    );
  }

  claim(cluster: string, claim: Claim): Promise<ClusterRecord> {
    return this.update(cluster, UPDATES.claim, claim);
  }

  ask(asking: Asking): Promise<ClusterRecord> {
    return this.update(asking.lease.cluster, UPDATES.ask, asking);
  }

  async answer(answering: Answering): Promise<void> {
    await this.update(answering.lease.cluster, UPDATES.answer, answering);
  }

  /** Tells the lease's holder that the desired state has changed. One that has closed is left to its successor. */
  async wake(holder?: Pick<Holder, 'workflowId'>): Promise<void> {
    if (holder)
      await this.client.workflow.getHandle(holder.workflowId).signal(SIGNALS.request).catch(unlessClosed);
  }

  async cancel({ workflowId, firstRunId }: Holder): Promise<void> {
    const holder = this.client.workflow.getHandle(workflowId, undefined, { firstExecutionRunId: firstRunId });
    await holder.cancel().catch(unlessClosed);
  }

  amend(amending: Amending): Promise<ClusterRecord> {
    return this.update(amending.lease.cluster, UPDATES.amend, {
      ...amending,
      amendment: withFormat(amending.amendment),
    });
  }

  async release(release: Release): Promise<void> {
    if (await this.find(release.lease.cluster))
      await this.update(release.lease.cluster, UPDATES.release, release);
  }

  /** Adds a note to the record, without the lease. Does nothing if the record has closed. */
  async note({ spec }: ClusterRecord, note: Note): Promise<void> {
    await this.update(spec.name, UPDATES.note, note).catch(unlessClosed);
  }

  /** Notes a trouble or, with no reason, its end. It costs nothing if the record knows that already. */
  async noteTrouble(record: ClusterRecord, kind: TroubleKind, reason?: string): Promise<void> {
    if (record.troubles?.[kind]?.reason !== reason)
      await this.note(record, { troubles: { [kind]: reason ?? null } });
  }

  async report(holder: Holder | undefined, report: NodeReport): Promise<void> {
    if (holder) await this.client.workflow.getHandle(holder.workflowId).signal(SIGNALS.report, report);
  }

  /** When the lease holder's workflow closed, or undefined while it runs. */
  async closedAt({ workflowId, firstRunId, runId }: Holder): Promise<Date | undefined> {
    try {
      const latest = await this.client.workflow.getHandle(workflowId).describe();
      if (latest.raw.workflowExecutionInfo?.firstRunId === firstRunId) return latest.closeTime;
      // The workflow ID has since been reused by another operation.
      return (await this.client.workflow.getHandle(workflowId, runId).describe()).closeTime;
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return new Date(0);
      throw error;
    }
  }

  async isRunning(workflowId: string): Promise<boolean> {
    return (
      (await this.client.workflow.getHandle(workflowId).describe().catch(unlessClosed))?.status.name ===
      'RUNNING'
    );
  }

  /** Every cluster's record. One that does not answer is left out. */
  async all(): Promise<ClusterRecord[]> {
    const query = "WorkflowType = 'clusterRecord' AND ExecutionStatus = 'Running'";
    const limit = pLimit(CONCURRENT_READS);
    const reads = [];
    for await (const { workflowId } of this.client.workflow.list({ query }))
      reads.push(limit(() => this.find(workflowId.slice(recordId('').length)).catch(() => undefined)));
    return (await Promise.all(reads)).flatMap((record) => record ?? []);
  }

  /** The progress of a holder that still runs. One that does not answer counts as blocked. */
  async progressOf(
    holder: Holder,
  ): Promise<Pick<Progress, 'phase' | 'waitingFor' | 'stage' | 'nodes'> | undefined> {
    if (await this.closedAt(holder)) return undefined;
    const operation = this.client.workflow.getHandle(holder.workflowId);
    try {
      return await this.client.withDeadline(Date.now() + READ_LIMIT_MS, () =>
        operation.query<Progress>(QUERIES.progress),
      );
    } catch (error) {
      if (error instanceof QueryRejectedError) return undefined;
      return { phase: 'blocked', waitingFor: SILENT, stage: 'Unknown', nodes: [] };
    }
  }

  private async update(cluster: string, name: string, argument: object): Promise<ClusterRecord> {
    try {
      const record = this.client.workflow.getHandle(recordId(cluster));
      return inPresentFormat(await record.executeUpdate<ClusterRecord, [object]>(name, { args: [argument] }));
    } catch (error) {
      const cause = error instanceof WorkflowUpdateFailedError ? error.cause : undefined;
      throw cause instanceof ApplicationFailure && isErrorCode(cause.type)
        ? new SlipwayError(cause.type, cause.message)
        : error;
    }
  }
}

function unlessClosed(error: unknown): undefined {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}
