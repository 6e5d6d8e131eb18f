import { workflowInfo } from '@temporalio/workflow';
import { endOf, newsOf } from '../../model/operation/events';
import type { ClusterEvent } from '../../model/operation/events';
import type { Progress } from '../../model/operation/progress';
import type { OperationState } from '../../model/operation/state';
import type { LeaseTerms } from '../../model/operation/terms';
import { notify } from '../notifications';

/** Turns an operation's progress into notifications. */
export class Notifier {
  private readonly starting: Promise<void>[] = [];

  constructor(
    private readonly state: OperationState,
    private readonly terms: LeaseTerms,
  ) {
    state.told ??= { hasStarted: state.wasHandedOver };
  }

  /** `mayHaveWebhooks` is for a spec that has changed since the lease was taken. */
  follow(progress: Progress, mayHaveWebhooks: boolean): void {
    const { state } = this;
    const news = newsOf(progress, (state.told ??= {}), {
      isPaused: state.paused !== undefined,
      now: Date.now(),
    });
    for (const each of news) this.send(progress, each, mayHaveWebhooks);
  }

  /** A child that has not started when its parent ends never starts. */
  async flush(): Promise<void> {
    await Promise.all(this.starting.splice(0));
  }

  end(progress: Progress, mayHaveWebhooks: boolean, failure?: string): Promise<void> {
    this.send(progress, endOf(progress, failure), mayHaveWebhooks);
    return this.flush();
  }

  private send(
    { cluster, type, phase }: Progress,
    news: Pick<ClusterEvent, 'type' | 'summary'>,
    mayHaveWebhooks: boolean,
  ): void {
    const { webhooks: notifications = [], taskQueue } = this.terms;
    // Status explains the autoscaler's many changes, and none of them waits for a person.
    if (type === 'autoscale' || (notifications.length === 0 && !mayHaveWebhooks)) return;
    const operation = {
      type,
      workflowId: workflowInfo().workflowId,
      ...(news.type === 'finished' && { outcome: phase }),
    };
    this.starting.push(notify({ ...news, cluster, operation }, { notifications, taskQueue }));
  }
}
