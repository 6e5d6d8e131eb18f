import throttle from 'lodash/throttle';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { Server } from 'node:http';
import type { Client } from '@temporalio/client';
import type { Worker } from '@temporalio/worker';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import type { Services } from '../activities/reconcile/cluster';
import { backupFault } from '../model/cluster/backup-health';
import type { ClusterRecord } from '../model/cluster/record';
import { messageOf } from '../model/common/errors';
import { OPERATION_WORKFLOWS, QUERIES } from '../model/operation/handler-names';
import type { Progress } from '../model/operation/progress';

const ANSWER_LIMIT_MS = 5000;

/** Serves `/healthz` and `/metrics`. */
export async function serveMonitoring(
  address: URL,
  client: Client,
  worker: Worker,
  services: Services,
): Promise<Server> {
  const registry = metricsOf(client);
  addBackupMetrics(registry, services);
  const pages: Record<string, () => Promise<string>> = {
    '/metrics': () => registry.metrics(),
    async '/healthz'() {
      if (worker.getState() !== 'RUNNING') throw new Error(`The worker is ${worker.getState()}.`);
      await client.workflowService.describeNamespace({ namespace: client.options.namespace });
      return 'ok\n';
    },
  };
  const server = createServer(({ url = '' }, response) => {
    const page = pages[url.replace(/^\/*/, '/').replace(/\?.*/, '')];
    const reply = (status: number, body: string): void =>
      void response.writeHead(status, { 'content-type': registry.contentType }).end(body);
    if (!page) return reply(404, 'There are only /healthz and /metrics.\n');
    client.withDeadline(Date.now() + ANSWER_LIMIT_MS, page).then(
      (body) => reply(200, body),
      (error: unknown) => reply(503, `${messageOf(error)}\n`),
    );
  });
  await once(server.listen(Number(address.port), address.hostname.replace(/[[\]]/g, '')), 'listening');
  return server;
}

function metricsOf(client: Client): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  // Computed at each scrape. A gauge set by a workflow would go stale when the workflow moved to another worker.
  new Gauge({
    name: 'slipway_operations',
    help: 'The open operations of the namespace. Every worker reports the same.',
    labelNames: ['cluster', 'type', 'phase'],
    registers: [registry],
    async collect() {
      const found = await openOperations(client);
      this.reset();
      for (const { cluster = '', type, phase } of found) this.inc({ cluster, type, phase });
    },
  });
  return registry;
}

/** Each reading costs a query for every cluster, and backups are hours apart. */
const RECORDS_FRESH_MS = 300_000;

function addBackupMetrics(registry: Registry, { records, intervals: { timeScale } }: Services): void {
  const read = throttle(() => records.all(), RECORDS_FRESH_MS / timeScale, { trailing: false });
  const gauge = (name: string, help: string, valueOf: (record: ClusterRecord) => number | undefined): Gauge =>
    new Gauge({
      name,
      help,
      labelNames: ['cluster'],
      registers: [registry],
      async collect() {
        const clusters = await read()?.catch((error: unknown) => {
          read.cancel();
          throw error;
        });
        this.reset();
        for (const record of clusters?.filter(({ spec }) => spec.kubernetes) ?? []) {
          const value = valueOf(record);
          if (value !== undefined) this.set({ cluster: record.spec.name }, value);
        }
      },
    });
  gauge(
    'slipway_backup_failing',
    "1 if a cluster's last backup has failed, or its next is overdue.",
    (record) => Number(backupFault(record, Date.now(), timeScale) !== undefined),
  );
  gauge(
    'slipway_backup_last_success_timestamp_seconds',
    "When a cluster's last good backup began.",
    ({ lastBackup }) => lastBackup && Date.parse(lastBackup.takenAt) / 1000,
  );
}

async function openOperations({
  workflow,
}: Client): Promise<(Partial<Pick<Progress, 'cluster'>> & Record<'type' | 'phase', string>)[]> {
  const query = `ExecutionStatus = 'Running' AND WorkflowType IN (${OPERATION_WORKFLOWS.map((type) => `'${type}'`).join()})`;
  const answers = [];
  for await (const { workflowId } of workflow.list({ query }))
    answers.push(
      workflow
        .getHandle(workflowId)
        .query<Progress>(QUERIES.progress)
        .catch(() => ({ cluster: '', type: '', phase: 'silent' })),
    );
  return Promise.all(answers);
}
