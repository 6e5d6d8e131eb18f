import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { answerAsArm, type LoggedRequest } from './api';
import type { Cloud } from './arm/cloud';
import { groupView } from './arm/groups';
import type { Reply } from './arm/http';
import { Operations } from './arm/operations';
import { type Account, Store } from './arm/store';
import { viewOf } from './arm/view';
import { answerAsAuthority } from './authority';
import { selfSignedCertificate } from './certificate';
import type { Datacenter } from './datacenter';
import { networkApplier } from './network/plan';
import { RESOURCE_TYPES } from './resource-types';

const LOOPBACK = '127.0.0.1';

export interface AzureSimulatorOptions {
  datacenter: Datacenter;
  /** @default a free port */
  port?: number;
  /** Public addresses come from here, from the tenth up. @default 198.51.100.0/24 */
  publicRange?: string;
  /** @default 5 */
  pageSize?: number;
  /** The least duration of a long-running operation. @default 0 */
  operationMs?: number;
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
  close(): Promise<void>;
}

export async function startAzureSimulator(options: AzureSimulatorOptions): Promise<AzureSimulator> {
  const { datacenter, port = 0, publicRange = '198.51.100.0/24', pageSize = 5, operationMs = 0 } = options;
  const certificate = await selfSignedCertificate(LOOPBACK);
  // Idle connections stay open: closing one races with the client's next request.
  const server = createServer({ ...certificate, keepAliveTimeout: 0 }).listen(port, LOOPBACK);
  await once(server, 'listening');

  const store = new Store();
  const requests: LoggedRequest[] = [];
  const cloud: Cloud = {
    url: `https://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    types: RESOURCE_TYPES,
    operations: new Operations(store, operationMs),
    applyNetwork: networkApplier(store, datacenter),
    store,
    datacenter,
    publicRange,
    pageSize,
  };

  async function answer(incoming: IncomingMessage): Promise<Reply> {
    const { method = 'GET', headers } = incoming;
    const url = new URL(cloud.url + incoming.url);
    const body = await text(incoming);
    return (
      answerAsAuthority(cloud, method, url.pathname, body) ??
      answerAsArm(cloud, { method, url, headers }, body, requests)
    );
  }

  server.on('request', (incoming, outgoing) => {
    answer(incoming).then(
      ({ status, headers, body }) => {
        if (body !== undefined) outgoing.setHeader('content-type', 'application/json; charset=utf-8');
        outgoing.writeHead(status, headers).end(JSON.stringify(body));
      },
      () => outgoing.destroy(),
    );
  });

  return {
    ...store.state.account,
    url: cloud.url,
    caPem: certificate.cert,
    requests,
    resources: () => inventory(cloud),
    async close() {
      cloud.operations.abandon();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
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
