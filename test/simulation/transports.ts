// The worker's ways to Azure, hosts, Kubernetes, the mirrors and the backup store, as calls into the simulator.
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createHttpHeaders, RestError } from '@azure/core-rest-pipeline';
import { Observable, ResponseContext } from '@kubernetes/client-node';
import { memoize } from 'lodash';
import { withDeadline } from '../../src/activities/runtime/deadline';
import { wrongHostKey } from '../../src/activities/ssh/pool';
import { LostReply } from '../../src/simulator/changes';
import { mirrorReply } from '../../src/simulator/front-door';
import { publicKeyOf } from '../../src/simulator/hosts/ssh-keys';
import { execute } from '../../src/simulator/hosts/sshd';
import { answerApi } from '../../src/simulator/kubernetes/api-server';
import { watch } from '../../src/simulator/kubernetes/watch';
import { clusterOf } from '../../src/simulator/site/site';

const publicHalfOf = memoize(publicKeyOf);

/** Settings for the Azure SDK. */
export function azureTransport(clock, { azure }) {
  const expiresOnTimestamp = Number.MAX_SAFE_INTEGER;
  azure.state.tokens.worker = { caller: 'worker', expiresAt: expiresOnTimestamp };
  return {
    credential: { getToken: async () => ({ token: 'worker', expiresOnTimestamp }) },
    httpClient: {
      async sendRequest(request) {
        const { method, url, abortSignal } = request;
        abortSignal?.throwIfAborted();
        const sent = { method, url: new URL(url), headers: request.headers.toJSON() };
        const { status, headers, body } = await clock
          .call(async () => {
            const reply = await azure.answer(sent, request.body ?? '');
            return {
              ...reply,
              body: typeof reply.body === 'object' ? JSON.stringify(reply.body) : reply.body,
            };
          })
          .catch((error) => {
            throw error instanceof LostReply
              ? new RestError('socket hang up', { code: 'ECONNRESET', request })
              : error;
          });
        abortSignal?.throwIfAborted();
        const replyHeaders = createHttpHeaders({ 'content-type': 'application/json', ...headers });
        return { request, status, headers: replyHeaders, bodyAsText: body ?? '' };
      },
    },
  };
}

/** A connection to a simulated host. It ends when the host, or the gateway that it goes through, cuts it. */
class Connection {
  isOpen = true;
  private readonly onClose = new Set<() => void>();

  constructor(
    connections,
    readonly host,
    port,
    via?: Connection,
  ) {
    this.onClose.add(connections.track({ host, port, loggingIn: false, hangUp: () => this.close() }));
    via?.onClose.add(() => this.close());
  }

  close() {
    if (!this.isOpen) return;
    this.isOpen = false;
    for (const listener of this.onClose) listener();
  }

  /** Resolves to the answer, or to undefined if the connection ends before it. */
  exchange(serve) {
    return new Promise((resolve, reject) => {
      if (!this.isOpen) return resolve(undefined);
      const cutOff = () => resolve(undefined);
      this.onClose.add(cutOff);
      serve()
        .then(resolve, (error) => (error instanceof LostReply ? this.close() : reject(error)))
        .finally(() => this.onClose.delete(cutOff));
    });
  }

  /** As much of a stream as it takes to end one that was never used. */
  on = () => this;
  resume = () => this;
  end = () => this.close();

  whenClosed(listener) {
    this.onClose.add(listener);
  }
}

/** In place of the pool of SSH connections. It checks the same keys, and speaks no SSH. */
export function sshTransport(clock, { site, connections }, privateKeys) {
  const publicKeys = privateKeys.map((key) => publicHalfOf(key));
  const open = new Map<string, Connection>();

  function dial(from, address, port) {
    const via = from && logIn(from);
    const host = connections.listenerAt(address, port, via?.host);
    if (host) return new Connection(connections, host, port, via);
    throw new Error(`${address}:${port} ${from ? `cannot be reached from ${from.name}` : 'does not answer'}`);
  }

  function logIn(target) {
    const { name, address, port, hostKey, via } = target;
    const key = `${hostKey} ${via?.hostKey}`;
    if (open.get(key)?.isOpen) return open.get(key);
    const connection = dial(via, address, port);
    const { host } = connection;
    const isImpostor =
      site.faults.on('host-key-changes', host.computerName) || publicHalfOf(host.hostKey) !== hostKey;
    const isAdmitted = host.authorizedKeys.some((line) => publicKeys.some((own) => line.startsWith(own)));
    if (isImpostor || !isAdmitted) connection.close();
    if (isImpostor) throw wrongHostKey(target);
    if (!isAdmitted)
      throw new Error(`SSH to ${name} at ${address} failed: All configured authentication methods failed`);
    return open.set(key, connection).get(key);
  }

  return {
    publicKey: publicKeys[0],
    reach: (target) =>
      open.get(`${target.hostKey} undefined`)?.isOpen
        ? Promise.resolve()
        : clock.call(() => void logIn(target)),
    forward: (from, address, port) => clock.call(() => dial(from, address, port)),
    presentedKey: ({ via, address, port }) =>
      clock.call(() => publicHalfOf(dial(via, address, port).host.hostKey)),
    cut: ({ hostKey }) => open.get(`${hostKey} undefined`)?.close(),
    close: () => open.forEach((connection) => connection.close()),
    async exec(target, command, stdin, signal, { limitMs, overdue, take = undefined, fence = undefined }) {
      const input = typeof stdin === 'string' ? Buffer.from(stdin) : await buffer(stdin);
      await fence?.();
      signal.throwIfAborted();
      const answered = clock.call(() => {
        const connection = logIn(target);
        return connection.exchange(() => execute(site, connection.host, command, input));
      });
      const {
        code = null,
        stdout = '',
        stderr = '',
      } = (await withDeadline(limitMs, overdue, () => unlessAborted(signal, answered))) ?? {};
      return {
        code,
        stderr,
        stdout: take ? await take(Readable.from([Buffer.from(stdout)])) : String(stdout),
      };
    },
  };
}

function unlessAborted(signal, work) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** In place of HTTPS to an API server. `dial` gives one of `sshTransport`'s connections. */
export function kubernetesTransport(clock, { site }) {
  return (_server, dial) => {
    let kept: Connection;
    async function send(request) {
      const connection = kept?.isOpen ? kept : (kept = await dial());
      const reply = await clock.call(() =>
        connection.exchange(() =>
          askApiServer(site, connection.host, 'worker', {
            method: request.getHttpMethod(),
            url: request.getUrl(),
            json: request.getBody(),
            isServerSideApply: request.getHeaders()['Content-Type']?.includes('apply-patch'),
          }),
        ),
      );
      if (!reply) throw new Error('socket hang up');
      return new ResponseContext(
        reply.status,
        { 'content-type': 'application/json', date: new Date(clock.now).toUTCString() },
        { text: async () => reply.json },
      );
    }
    return {
      http: { send: (request) => new Observable(send(request)) },
      async watch(path, query, onEvent, onEnd) {
        // Like the client's `Watch`, this reports a failure through `onEnd` and never rejects.
        const connection = await dial().catch((error) => void onEnd(error));
        if (!connection) return new AbortController();
        const process = clock.currentProcess();
        const later = (run) => clock.after(clock.latency(), run, process);
        const send = ({ type, object }) => later(() => onEvent(type, object));
        connection.whenClosed(() => later(onEnd));
        void watch(
          site,
          clusterOf(site, connection.host),
          path.split('/').at(-1),
          new URLSearchParams(query),
          send,
          () => !connection.isOpen,
        );
        return { abort: () => connection.close() };
      },
      close: () => kept?.close(),
    };
  };
}

export async function askApiServer(site, host, caller, { method, url, json, isServerSideApply = false }) {
  const request = {
    method,
    url: new URL(url, 'https://kubernetes'),
    body: JSON.parse(json || '{}'),
    caller,
    isServerSideApply,
  };
  const { status, body } = await answerApi(
    site,
    clusterOf(site, host),
    host.setup.controlPlane.version,
    request,
  );
  return { status, json: JSON.stringify(body) };
}

/** In place of `fetch`. Nothing but the simulator's mirrors answers. */
export function fetchFromMirrors(clock, faults, url) {
  return clock.call(() => {
    const [, path] = /^https:\/\/simulated\/mirrors(\/.*)/.exec(url) ?? [];
    if (path === undefined) throw new Error('fetch failed');
    const { status, file } = mirrorReply(path, faults);
    return { status, ok: status === 200, text: async () => file };
  });
}

/** A backup store that keeps its files in a map. */
export function memoryStore(clock, files) {
  return {
    async write(file, content) {
      const bytes = await buffer(content);
      await clock.call(() => void files.set(file, bytes));
    },
    async *read(file) {
      yield await clock.call(() => files.get(file) ?? Promise.reject(new Error('There is no such file.')));
    },
    list: (folder) =>
      clock.call(() =>
        [...files.keys()].flatMap((file) =>
          file.startsWith(`${folder}/`) ? file.slice(folder.length + 1) : [],
        ),
      ),
    folders: (folder) =>
      clock.call(() => [
        ...new Set(
          [...files.keys()].flatMap((file) =>
            file.startsWith(`${folder}/`)
              ? file
                  .slice(folder.length + 1)
                  .split('/')
                  .slice(0, -1)
                  .slice(0, 1)
              : [],
          ),
        ),
      ]),
    remove: (file) => clock.call(() => void files.delete(file)),
  };
}
