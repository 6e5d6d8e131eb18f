import { getHeapStatistics } from 'node:v8';
import { Client } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import type { NativeConnection, WorkerOptions } from '@temporalio/worker';
import type { Flavor } from '../activities/flavors/flavor';
import { k8s } from '../activities/flavors/k8s';
import { boh, plainFlavor } from '../activities/flavors/plain';
import type { FlavorDefinition } from '../activities/flavors/plain/definition';
import { KubernetesConnections } from '../activities/kubernetes/connections';
import type { OpenTransport } from '../activities/kubernetes/transport';
import { azureProvider } from '../activities/providers/azure';
import { withOwnHosts } from '../activities/providers/hosts';
import type { Services } from '../activities/reconcile/cluster';
import { Records } from '../activities/record/records';
import { Schedules } from '../activities/record/schedules';
import { Gateways } from '../activities/ssh/gateways';
import { SshPool } from '../activities/ssh/pool';
import type { Ssh } from '../activities/ssh/pool';
import { SlipwayError } from '../model/common/errors';
import { clusterName } from '../model/common/names';
import { parse } from '../model/common/parse';
import { WORKFLOW_BUNDLE } from './bundle-path';
import type { WorkerSettings } from './settings';

/** The transports to hosts and to Kubernetes. A deterministic simulation supplies its own. */
interface Transports {
  ssh?: Ssh;
  kubernetes?: OpenTransport;
}

const dataConverter = { payloadConverterPath: require.resolve('./payload-converter') };

/** No call to Temporal from an activity waits for anything, so one that takes this long is lost. */
const CALL_LIMIT_MS = 60_000;

/** Each run has its own copy of the model's schemas. Temporal's default allows for less than half of this. */
const BYTES_PER_WORKFLOW = 4e6;

export const WORKER_OPTIONS = {
  dataConverter,
  workflowBundle: { codePath: WORKFLOW_BUNDLE },
  maxCachedWorkflows: Math.floor(getHeapStatistics().heap_size_limit / BYTES_PER_WORKFLOW),
  // Activities mostly wait, and a large surge must leave slots free for the planner.
  maxConcurrentActivityTaskExecutions: 1000,
  // An activity learns of a cancellation or a `force` only through its heartbeat.
  maxHeartbeatThrottleInterval: '2s',
  // On SIGTERM, short activities finish. The others are then interrupted, and another worker retries them.
  shutdownGraceTime: '5s',
  shutdownForceTime: '25s',
  // How long a dead worker's workflows wait before another takes them.
  stickyQueueScheduleToStartTimeout: '3s',
} satisfies Partial<WorkerOptions>;

/** A closed record must not answer queries, or a deleted cluster would still be found. */
export function clientFor(
  temporal: { connection: NativeConnection; namespace?: string },
  payloadCodecs: PayloadCodec[] = [],
): Client {
  return new Client({
    ...temporal,
    dataConverter: { ...dataConverter, payloadCodecs },
    workflow: { queryRejectCondition: 'NOT_OPEN' },
  });
}

export function createServices(
  settings: WorkerSettings,
  client: Client,
  flavors: FlavorDefinition[] = [],
  { ssh = new SshPool(settings.sshPrivateKeys, settings.proxyUrl), kubernetes }: Transports = {},
): Services {
  const { intervals } = settings;
  const records = withDeadlines(new Records(client), client);
  return {
    provider: withOwnHosts(azureProvider(settings.azure, intervals), { ssh, records, intervals }),
    ssh,
    gateways: new Gateways(ssh),
    secrets: settings.secrets,
    kubernetes: new KubernetesConnections(kubernetes),
    records,
    schedules: withDeadlines(new Schedules(client, settings.intervals.timeScale), client),
    backupStore: settings.backupStore,
    now: Date.now,
    flavors: flavorsWith(flavors),
    intervals,
    mirrorsUrl: settings.mirrorsUrl,
    uiUrl: settings.uiUrl,
  };
}

/** Gives the calls to Temporal that each of a service's methods makes a deadline. */
function withDeadlines<Service extends object>(service: Service, client: Client): Service {
  return new Proxy(service, {
    get(target, key): unknown {
      const member: unknown = Reflect.get(target, key);
      if (typeof member !== 'function') return member;
      return (...args: unknown[]) =>
        client.withDeadline(Date.now() + CALL_LIMIT_MS, () => member.apply(target, args) as Promise<unknown>);
    },
  });
}

export function flavorsWith(definitions: FlavorDefinition[]): Map<string, Flavor> {
  const flavors = new Map(Object.entries({ k8s, boh }));
  for (const definition of definitions) {
    const name = parse(clusterName, definition.name, "A flavor's name");
    if (flavors.has(name)) throw new SlipwayError('InvalidInput', `There is already a flavor ${name}.`);
    flavors.set(name, plainFlavor(definition));
  }
  return flavors;
}
