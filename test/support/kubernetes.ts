import { once } from 'node:events';
import { request as httpsRequest } from 'node:https';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { parse } from 'yaml';
import { dial } from '../../src/activities/ssh/dial';
import { RESOURCES } from '../../src/simulator/site/objects';
import { eventually } from './eventually';

/** A user's way to a cluster's API, real or simulated. `proxy` is a URL, or a function that dials. `where` is `{ name, namespace, labels }`. */
export function kubernetesApi(kubeconfig, proxy = undefined) {
  const { clusters, users } = parse(kubeconfig);
  const { hostname: host, port } = new URL(clusters[0].cluster.server);
  const credentials = {
    ca: atob(clusters[0].cluster['certificate-authority-data']),
    cert: atob(users[0].user['client-certificate-data']),
    key: atob(users[0].user['client-key-data']),
  };

  async function send(method, path, body = undefined) {
    const socket = await (typeof proxy === 'function' ? proxy() : dial(host, Number(port), proxy));
    const sent = httpsRequest({
      method,
      path,
      headers: { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' },
      createConnection: () =>
        connect({ ...credentials, socket, host: clusters[0].cluster['tls-server-name'] ?? host }),
    });
    const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
    return response;
  }

  return {
    ...apiOver(async (method, path, body) => {
      const response = await send(method, path, body);
      const { raw: certificate } = response.socket.getPeerCertificate();
      return { status: response.statusCode, certificate, body: await json(response) };
    }),
    kubeconfig,
    host,
    tunnel: typeof proxy === 'function' ? proxy : undefined,
    credentials,
    /** Watches nodes or pods from now on, runs `act`, and resolves to the first event that passes `test`. */
    async eventAfter(plural, act, test, fieldSelector = '') {
      const { metadata } = await json(await send('GET', `/api/v1/${plural}?limit=1`));
      const input = await send(
        'GET',
        `/api/v1/${plural}?watch=true&resourceVersion=${metadata.resourceVersion}&${new URLSearchParams({ fieldSelector })}`,
      );
      try {
        await act();
        for await (const line of createInterface({ input }))
          if (test(JSON.parse(line))) return JSON.parse(line);
      } finally {
        input.destroy();
      }
    },
  };
}

/** Calls by resource, over a function that sends one request and resolves to `{ status, body }`. */
export function apiOver(exchange) {
  function request(method, plural, { name = '', namespace = 'default', labels = '' } = {}, body = undefined) {
    const { apiVersion, namespaced } = RESOURCES[plural];
    const root = `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${namespaced ? `/namespaces/${namespace}` : ''}`;
    const query = new URLSearchParams(labels && { labelSelector: labels });
    return exchange(method, `${root}/${plural}${name && `/${name}`}?${query}`, body);
  }

  async function succeed(method, plural, where = {}, body = undefined) {
    const reply = await request(method, plural, where, body);
    if (reply.status >= 300) throw new Error(`${method} ${plural}: ${JSON.stringify(reply.body)}`);
    return reply.body;
  }

  return {
    request,
    get: (plural, name, namespace = undefined) => succeed('GET', plural, { name, namespace }),
    list: async (plural, where = {}) => (await succeed('GET', plural, where)).items,
    patch: (plural, where, change) => succeed('PATCH', plural, where, change),
    delete: (plural, name, namespace = undefined) => succeed('DELETE', plural, { name, namespace }),
    async create(...objects) {
      for (const object of objects) {
        const plural = Object.keys(RESOURCES).find((each) => RESOURCES[each].kind === object.kind);
        await succeed('POST', plural, { namespace: object.metadata.namespace }, object);
      }
    },
    rolledOut: (name, namespace = undefined) =>
      eventually(`${name} is rolled out`, async () => {
        const { spec, status } = await succeed('GET', 'deployments', { name, namespace });
        return status?.readyReplicas === spec.replicas;
      }),
  };
}
