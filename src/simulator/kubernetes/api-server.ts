import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import type { Server } from 'node:https';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Certificate, TLSSocket } from 'node:tls';
import { LostReply } from '../changes';
import { clusterOf } from '../site/site';
import type { Site } from '../site/site';
import type { Cluster, Host, Setup } from '../site/state';
import { discoveryAt } from './discovery';
import { answer } from './rest';
import type { ApiRequest } from './rest';
import { StatusError } from './status';
import { watch } from './watch';

interface ApiReply {
  status: number;
  body: object;
}

const servers = new WeakMap<Setup, Server>();
const subjects = new WeakMap<TLSSocket, Certificate>();

/** Serves a master's Kubernetes API over HTTPS on one connection. */
export function serveApi(site: Site, host: Host, stream: Duplex): void {
  const { setup } = host;
  const cluster = clusterOf(site, host);
  if (!setup?.controlPlane || !cluster) throw new Error(`${host.computerName} has no API server.`);
  const server = servers.get(setup) ?? apiServer(site, cluster, setup.controlPlane.version);
  servers.set(setup, server);
  server.emit('connection', stream);
}

function apiServer(site: Site, cluster: Cluster, version: string): Server {
  const { authority, server } = cluster.pki;
  const tls = { ...server, ca: authority.cert, requestCert: true, rejectUnauthorized: false };

  async function handle(incoming: IncomingMessage): Promise<ApiReply> {
    const socket = incoming.socket as TLSSocket;
    if (!socket.authorized) throw new StatusError(401, 'Unauthorized', 'Unauthorized');
    // Only Slipway uses kubeadm's admin kubeconfig. People get certificates in their own names.
    const subject = subjects.get(socket) ?? socket.getPeerCertificate().subject;
    subjects.set(socket, subject);
    const { CN: user, O: group } = subject;
    const caller = user === 'kubernetes-admin' ? 'worker' : 'other';
    if (incoming.headers['content-type']?.includes('protobuf'))
      throw new StatusError(
        415,
        'UnsupportedMediaType',
        'The simulator reads only JSON. Use kubectl create --validate=false -f FILE.',
      );
    const url = new URL(incoming.url ?? '', 'https://kubernetes');
    const body = JSON.parse((await text(incoming)) || '{}') as ApiRequest['body'];
    const isServerSideApply = incoming.headers['content-type']?.includes('apply-patch');
    return answerApi(site, cluster, version, {
      method: incoming.method ?? '',
      url,
      body,
      caller,
      group: String(group),
      isServerSideApply,
    });
  }

  return createServer({ ...tls, keepAliveTimeout: 0 }, (incoming, outgoing) => {
    const { pathname, searchParams } = new URL(incoming.url ?? '', 'https://kubernetes');
    const watched = /^\/api\/v1\/(nodes|pods)$/.exec(pathname)?.[1] as 'nodes' | 'pods' | undefined;
    if (
      watched &&
      searchParams.has('watch') &&
      searchParams.has('resourceVersion') &&
      (incoming.socket as TLSSocket).authorized
    ) {
      outgoing.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
      const send = (event: object): boolean => outgoing.write(`${JSON.stringify(event)}\n`);
      return void watch(site, cluster, watched, searchParams, send, () => outgoing.destroyed);
    }
    handle(incoming)
      .catch(refusalOf)
      .then(
        ({ status, body }) =>
          outgoing.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
        () => incoming.socket.end(),
      );
  });
}

/** Replies as an API server of `version` would. Rejects with `LostReply` if the connection should be cut instead. */
export async function answerApi(
  site: Site,
  cluster: Cluster,
  version: string,
  request: ApiRequest,
): Promise<ApiReply> {
  try {
    const body = discoveryAt(request.url.pathname, version) ?? (await answer(site, cluster, request));
    return { status: request.method === 'POST' ? 201 : 200, body };
  } catch (error) {
    return refusalOf(error);
  }
}

function refusalOf(error: unknown): ApiReply {
  if (error instanceof LostReply) throw error;
  const { code, body } =
    error instanceof StatusError ? error : new StatusError(400, 'BadRequest', String(error));
  return { status: code, body };
}
