import { Client } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import type { NativeConnection } from '@temporalio/worker';
import { createActivities } from '../activities';
import { Azure } from '../activities/azure/clients';
import { SshPool } from '../activities/hosts/ssh-pool';
import { KubernetesConnections } from '../activities/kubernetes/connections';
import { Records } from '../activities/record/records';
import { WORKFLOW_BUNDLE } from './bundle-path';
import type { WorkerSettings } from './settings';

export { settingsFrom } from './settings';
export type { WorkerSettings };

export interface TemporalTarget {
  connection: NativeConnection;
  namespace?: string;
}

export interface SlipwayWorker {
  /** Resolves once the worker has stopped. */
  run(): Promise<void>;
  shutdown(): void;
}

export async function createWorker(
  settings: WorkerSettings,
  { connection, namespace }: TemporalTarget,
): Promise<SlipwayWorker> {
  const services = {
    azure: new Azure(settings.azure),
    ssh: new SshPool(settings.sshPrivateKey),
    kubernetes: new KubernetesConnections(),
    records: new Records(
      new Client({ connection, namespace, workflow: { queryRejectCondition: 'NOT_OPEN' } }),
    ),
    intervals: settings.intervals,
  };
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue: settings.taskQueue,
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    activities: createActivities(services),
    // Activities mostly wait, and a wide surge must leave room for the planner.
    maxConcurrentActivityTaskExecutions: 1000,
    // An activity hears of a cancellation or a force with its heartbeat.
    maxHeartbeatThrottleInterval: '2s',
    // How long a dead worker's workflows wait before another takes them.
    stickyQueueScheduleToStartTimeout: '3s',
  });
  return {
    shutdown: () => worker.shutdown(),
    async run() {
      try {
        await worker.run();
      } finally {
        services.kubernetes.close();
        services.ssh.close();
      }
    },
  };
}
