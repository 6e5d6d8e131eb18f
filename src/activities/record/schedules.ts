import {
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  WorkflowExecutionAlreadyStartedError,
} from '@temporalio/client';
import type { Client, ScheduleOptions } from '@temporalio/client';
import { autoscalerId } from '../../model/cluster/schedules';
import type { ClusterSchedule } from '../../model/cluster/schedules';

/** The clusters' Temporal Schedules. */
export class Schedules {
  constructor(
    private readonly client: Client,
    private readonly timeScale: number,
  ) {}

  async isPaused(scheduleId: string): Promise<boolean> {
    return (
      (await this.client.schedule.getHandle(scheduleId).describe().catch(unlessGone))?.state.paused ?? false
    );
  }

  /** Creates, updates or deletes a Schedule. A Schedule that an operator has paused stays paused. Resolves to whether its times are new. */
  async set(
    name: string,
    { scheduleId, workflowType, everyMs }: ClusterSchedule,
    taskQueue: string,
  ): Promise<boolean> {
    const schedule = this.client.schedule.getHandle(scheduleId);
    if (everyMs === undefined) {
      await schedule.delete().catch(unlessGone);
      return false;
    }

    const every = 1000 * Math.ceil(everyMs / this.timeScale / 1000);
    // Offset the interval from the current time, so that not all clusters' Schedules fire at midnight.
    const offset = (1000 * Math.floor(Date.now() / 1000) - 1000) % every;
    const options = {
      spec: { intervals: [{ every, offset }] },
      action: { type: 'startWorkflow', workflowType, taskQueue, workflowId: scheduleId, args: [{ name }] },
    } satisfies Partial<ScheduleOptions>;
    try {
      await this.client.schedule.create({ scheduleId, ...options, policies: { overlap: 'SKIP' } });
      return true;
    } catch (error) {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      const { spec, action } = await schedule.describe();
      if (spec.intervals?.[0]?.every === every && action.taskQueue === taskQueue) return false;
      await schedule.update((earlier) => ({ ...earlier, ...options }));
      return true;
    }
  }

  /** Resolves to false if it is running already. */
  async startAutoscaler(name: string, taskQueue: string): Promise<boolean> {
    try {
      await this.client.workflow.start('autoscaleCluster', {
        workflowId: autoscalerId(name),
        taskQueue,
        args: [{ name }],
        staticSummary: `The autoscaler of cluster ${name}. It runs for as long as a pool has autoscaling.`,
      });
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }
}

function unlessGone(error: unknown): undefined {
  if (error instanceof ScheduleNotFoundError) return undefined;
  throw error;
}
