import { Client } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import type { NativeConnection, WorkerOptions } from '@temporalio/worker';
import { createActivities } from '../activities';
import type { Services } from '../activities';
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

export const WORKER_OPTIONS = {
  workflowBundle: { codePath: WORKFLOW_BUNDLE },
  // Activities mostly wait, and a wide surge must leave room for the planner.
  maxConcurrentActivityTaskExecutions: 1000,
  // An activity hears of a cancellation or a force with its heartbeat.
  maxHeartbeatThrottleInterval: '2s',
  // How long a dead worker's workflows wait before another takes them.
  stickyQueueScheduleToStartTimeout: '3s',
} satisfies Partial<WorkerOptions>;

export function createServices(settings: WorkerSettings, temporal: TemporalTarget): Services {
  return {
    azure: new Azure(settings.azure),
    ssh: new SshPool(settings.sshPrivateKey, settings.proxyUrl),
    gateways: new Map(),
    kubernetes: new KubernetesConnections(),
    records: new Records(new Client({ ...temporal, workflow: { queryRejectCondition: 'NOT_OPEN' } })),
    intervals: settings.intervals,
    mirrorsUrl: settings.mirrorsUrl,
  };
}

/** Resolves once the worker has stopped. */
export async function runWorker(
  settings: WorkerSettings,
  temporal: TemporalTarget,
  onPolling: () => void,
): Promise<void> {
  const services = createServices(settings, temporal);
  const worker = await Worker.create({
    ...WORKER_OPTIONS,
    ...temporal,
    taskQueue: settings.taskQueue,
    activities: createActivities(services),
  });
  onPolling();
  try {
    await worker.run();
  } finally {
    services.kubernetes.close();
    services.ssh.close();
  }
}
