import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { KubernetesConnections } from '../../src/activities/kubernetes/connections';
import { selfSignedCertificate } from '../../src/simulator/certificate';

function kubeconfigWith({ cert, key }) {
  return JSON.stringify({
    clusters: [
      { name: 'c', cluster: { server: 'https://unused', 'certificate-authority-data': btoa(cert) } },
    ],
    users: [{ name: 'u', user: { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) } }],
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'c',
  });
}

it('opens one client for many callers, also if the first of them fails', async () => {
  const kubeconfig = kubeconfigWith(await selfSignedCertificate('127.0.0.1'));
  for (const firstFails of [false, true]) {
    const connections = new KubernetesConnections();
    const readAdminKubeconfig = jest.fn(async () => kubeconfig);
    if (firstFails) readAdminKubeconfig.mockRejectedValueOnce(new Error('cancelled'));
    const dialer = {
      clusterId: 'id',
      endpoint: { host: '127.0.0.1', port: 6443 },
      dial: jest.fn(),
      readAdminKubeconfig,
    };

    const [, ...others] = await Promise.allSettled(Array.from({ length: 50 }, () => connections.to(dialer)));
    expect([...new Set(others.map(({ value }) => value))]).toEqual([await connections.to(dialer)]);
    if (!firstFails) expect(readAdminKubeconfig).toHaveBeenCalledTimes(1);
    connections.close();
  }
});

it('drops a kept connection that the API server has closed, although its route stays half open', async () => {
  const { cert, key } = await selfSignedCertificate('127.0.0.1');
  const server = createServer({ cert, key }, (_request, response) =>
    response.setHeader('content-type', 'application/json').end('{"items":[]}'),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const streams = [];
  const connections = new KubernetesConnections();
  const { core } = await connections.to({
    clusterId: 'id',
    endpoint: { host: '127.0.0.1', port: 6443 },
    dial: async () =>
      streams[
        streams.push(connect({ port: server.address().port, host: '127.0.0.1', allowHalfOpen: true })) - 1
      ],
    readAdminKubeconfig: async () => kubeconfigWith({ cert, key }),
  });

  await core.listNode();
  await core.listNode();
  expect(streams).toHaveLength(1);

  server.closeAllConnections();
  await once(streams[0], 'close');
  expect(await core.listNode()).toMatchObject({ items: [] });
  expect(streams).toHaveLength(2);

  connections.close();
  server.close();
});
