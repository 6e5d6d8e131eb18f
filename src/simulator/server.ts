import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { ArmApi, type LoggedRequest } from './api';
import type { Cloud } from './arm/cloud';
import { groupView } from './arm/groups';
import { History } from './arm/history';
import type { Reply } from './arm/http';
import { runJob } from './arm/jobs';
import { Operations } from './arm/operations';
import { type Account, emptyState, type State } from './arm/state';
import { Store } from './arm/store';
import { viewOf } from './arm/view';
import { answerAsAuthority } from './authority';
import { selfSignedCertificate } from './certificate';
import type { Tap } from './changes';
import type { Datacenter } from './datacenter';
import { Faults } from './faults';
import { networkApplier } from './network/plan';
import { Pace } from './pace';
import { RESOURCE_TYPES } from './resource-types';

const LOOPBACK = '127.0.0.1';

export type AzureState = State;

export interface AzureSimulatorOptions {
  datacenter: Datacenter;
  /** @default a free port */
  port?: number;
  /** Public addresses come from here, from the tenth up. @default 198.51.100.0/24 */
  publicRange?: string;
  /** @default 5 */
  pageSize?: number;
  /** @default instant, at a time scale of 1000 */
  pace?: Pace;
  faults?: Faults;
  /** Sees every change that is asked for. */
  tap?: Tap;
  /** An earlier simulator's `state`, to carry on from. It is copied. */
  saved?: AzureState;
  /** Limits on cores in each region, by `cores` or by a family of sizes. @default room for thousands of VMs */
  quotas?: Record<string, number>;
  /** Whether `requests` is filled. @default true */
  keepRequests?: boolean;
}

export interface AzureSimulator extends Account {
  /** Both the ARM endpoint and the token authority. */
  url: string;
  /** Its self-signed certificate. */
  caPem: string;
  /** Every group and top-level resource, as GET would show it. Subnets and the like are inside their parents. */
  resources(): { id: string; type: string; name: string; tags: Record<string, string>; body: unknown }[];
  /** The ARM requests answered so far. */
  requests: readonly LoggedRequest[];
  /** Live and only for reading. As JSON, at any moment, it is a valid `saved`. */
  state: AzureState;
  /**
   * Makes a request as the caller `other`, free of faults and throttling, and resolves to the first reply, a
   * refusal too. The path is what follows the subscription, a whole resource ID or a polling URL.
   */
  act(method: string, path: string, body?: unknown): Promise<Reply>;
  close(): Promise<void>;
}

export async function startAzureSimulator(options: AzureSimulatorOptions): Promise<AzureSimulator> {
  const { datacenter, port = 0, publicRange = '198.51.100.0/24', pageSize = 5, quotas = {} } = options;
  const { pace = new Pace({ instant: true, timeScale: 1000 }), faults = new Faults() } = options;
  const { saved, tap = async (_change, apply) => apply(), keepRequests = true } = options;
  const state = saved
    ? (JSON.parse(JSON.stringify(saved)) as State)
    : emptyState(await selfSignedCertificate(LOOPBACK));
  // Idle connections stay open: closing one races with the client's next request.
  const server = createServer({ ...state.certificate, keepAliveTimeout: 0 }).listen(port, LOOPBACK);
  // closeAllConnections would miss one that is still in its handshake.
  const sockets = new Set<Duplex>();
  server.on('connection', (socket: Duplex) =>
    sockets.add(socket.once('close', () => sockets.delete(socket))),
  );
  await once(server, 'listening');

  const history = new History(pace, faults);
  const store = new Store(state, (replaced) => history.record(replaced));
  const requests: LoggedRequest[] = [];
  const cloud: Cloud = {
    url: `https://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    types: RESOURCE_TYPES,
    operations: new Operations(store, (operation) => runJob(cloud, operation)),
    applyNetwork: networkApplier(store, datacenter),
    store,
    history,
    datacenter,
    publicRange,
    pageSize,
    pace,
    faults,
    quotas,
  };
  cloud.operations.resume();
  const api = new ArmApi(cloud, tap, keepRequests ? requests : undefined);

  async function answer(incoming: IncomingMessage): Promise<Reply> {
    const { method = 'GET', headers } = incoming;
    const url = new URL(cloud.url + incoming.url);
    const body = await text(incoming);
    return answerAsAuthority(cloud, method, url.pathname, body) ?? api.answer({ method, url, headers }, body);
  }

  server.on('request', (incoming, outgoing) => {
    answer(incoming).then(
      ({ status, headers, body }) => {
        const isJson = body !== undefined && !headers?.['content-type'];
        if (isJson) outgoing.setHeader('content-type', 'application/json; charset=utf-8');
        outgoing.writeHead(status, headers).end(isJson ? JSON.stringify(body) : body);
      },
      () => outgoing.destroy(),
    );
  });

  return {
    ...state.account,
    url: cloud.url,
    caPem: state.certificate.cert,
    state,
    act: (method, path, body) => api.act(method, path, body),
    requests,
    resources: () => inventory(cloud),
    async close() {
      cloud.operations.abandon();
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}

function inventory(cloud: Cloud): ReturnType<AzureSimulator['resources']> {
  const views = [
    ...Object.values(cloud.store.state.groups).map(groupView),
    ...cloud.store.topLevel().map((resource) => viewOf(cloud, resource)),
  ];
  return views.map((view) => ({
    id: view.id,
    type: view.type,
    name: view.name,
    tags: { ...view.tags },
    body: JSON.parse(JSON.stringify(view)) as unknown,
  }));
}
