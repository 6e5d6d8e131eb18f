import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { eventually } from '../support/eventually';
import { budget, deployment, NODE_PORT, service } from '../support/workloads';
import { report } from './report';

const LONGEST_ALLOWED_GAP_MS = 5000;

/** Puts a cluster under the load that an upgrade to `target` must not disturb. */
export async function startLoad(world, api, target, podSpec = {}) {
  await api.create(deployment('web', 2, podSpec), budget('web', 'web'), service('web'));
  await api.rolledOut('web');
  return startCalls(world, api, target);
}

/** The same, on whatever serves the node port. */
export async function startCalls(world, api, target) {
  await api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'ledger' } });
  for (const node of world.vms().filter((name) => !name.includes('-gateway-'))) {
    const call = `curl -sf -m 2 http://$(ip -4 -o addr show eth0 | awk -F'[ /]+' '{print $4}'):${NODE_PORT}`;
    await eventually(`${node} knows the Service`, async () => (await world.lab.exec(node, call)).code === 0);
  }

  const client = startOnGateway(world, 'load-client.js');
  client.send({
    apis: world.apiAddresses(),
    credentials: api.credentials,
    nodePort: NODE_PORT,
    target,
  });
  await once(client, 'message');

  return {
    kill: () => client.kill('SIGKILL'),

    async expectUndisturbed() {
      client.send('stop');
      const [seen] = await once(client, 'message');
      report(
        world,
        `${seen.calls} calls, ${seen.failedCalls.length} failed; ${seen.writes} writes, ${seen.failedWrites} not acknowledged, ` +
          `${seen.lostWrites.length} lost; longest gap ${seen.longestGapMs} ms, at ${seen.longestGapAt}`,
      );
      expect(seen).toMatchObject({ failedCalls: [], lostWrites: [] });
      expect(seen.longestGapMs).toBeLessThanOrEqual(LONGEST_ALLOWED_GAP_MS);
      expect(Math.min(seen.calls, seen.writes)).toBeGreaterThan(100);
    },
  };
}

function gatewayOf(world) {
  return world.vms().find((name) => name.includes('-gateway-'));
}

function startOnGateway(world, script) {
  const namespace = world.lab.networkNamespace(gatewayOf(world));
  return spawn('ip', ['netns', 'exec', namespace, process.execPath, path.join(__dirname, script)], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
}

/** Calls the Services on the service controller's balancer. */
export async function startBalancedCalls(world, { address, services }) {
  const targets = services.map(({ metadata, spec }) => ({
    name: metadata.name,
    port: spec.ports[0].port,
    policy: spec.externalTrafficPolicy,
  }));
  for (const { name, port } of targets)
    await eventually(
      `the balancer leads to ${name}`,
      async () =>
        (await world.lab.exec(gatewayOf(world), `curl -sf -m 2 http://${address}:${port}`)).code === 0,
    );
  const client = startOnGateway(world, 'balancer-client.js');
  client.send({ host: address, services: targets });
  await once(client, 'message');

  return {
    kill: () => client.kill('SIGKILL'),
    async expectNoneFailed() {
      client.send('stop');
      const [results] = await once(client, 'message');
      for (const [kind, { calls, failed }] of Object.entries(results))
        report(world, `${kind}: ${calls} calls, ${failed.length} failed`);
      expect(Object.values(results).flatMap(({ failed }) => failed)).toEqual([]);
      expect(Object.values(results).filter(({ calls }) => calls > 100)).toHaveLength(4);
    },
  };
}
