import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { stringify } from 'yaml';
import { Slipway } from '../../src/client';
import { emptyDatacenter, startAzureSimulator } from '../../src/simulator';
import { progressWhere } from '../support/eventually';
import { specInput } from '../support/fixtures';
import { runCli, spawnWorker } from '../support/processes';
import { azureClientsFor, settingsFor } from '../support/settings';
import { startTemporal } from '../support/temporal';

/**
 * Temporal, a worker and the Azure simulator, with no hosts behind it. A create builds the network and the
 * gateway's VM, and then blocks, as that VM never gives its host key.
 */
export async function startWorld(temporalOptions = {}) {
  const folder = mkdtempSync(path.join(tmpdir(), 'slipway-'));
  const temporal = await startTemporal(temporalOptions);
  const simulator = await startAzureSimulator({ datacenter: emptyDatacenter });
  const mirror = createServer((request, response) =>
    response.writeHead(request.url.includes('/v1.32.3/') ? 200 : 404).end(),
  );
  await once(mirror.listen(0, '127.0.0.1'), 'listening');
  const settings = {
    ...settingsFor(folder, simulator, temporal),
    SLIPWAY_POLL_INTERVAL: '20ms',
    SLIPWAY_RETRY_INTERVAL: '100ms',
    SLIPWAY_HEARTBEAT_TIMEOUT: '3s',
  };
  const worker = spawnWorker(settings, path.join(folder, 'worker.log'));
  const slipway = new Slipway(temporal.client);
  const { network, resources } = azureClientsFor(settings);
  const spec = (name, overrides = {}) =>
    specInput({ name, mirrors: { kubernetes: `http://127.0.0.1:${mirror.address().port}` }, ...overrides });

  return {
    temporal,
    simulator,
    slipway,
    spec,
    /** Another team's hands in the same subscription. */
    network,
    groups: resources.resourceGroups,
    cli: (...args) => runCli(args, settings),
    writes: () => simulator.requests.filter(({ method }) => method !== 'GET' && method !== 'HEAD'),
    record: (name) => temporal.client.workflow.getHandle(`cluster/${name}`).query('record'),
    inGroup: (group) =>
      simulator.resources().filter(({ id }) => `${id}/`.toLowerCase().includes(`/resourcegroups/${group}/`)),

    specFile(name, overrides = {}) {
      writeFileSync(path.join(folder, `${name}.yaml`), stringify(spec(name, overrides)));
      return path.join(folder, `${name}.yaml`);
    },

    async blockedCreate(name, overrides = {}, options = {}) {
      const create = await slipway.create({ spec: spec(name, overrides), ...options });
      await progressWhere(create, 'it is blocked', ({ phase }) => phase === 'blocked');
      return create;
    },

    async stop() {
      await worker.kill();
      await temporal.teardown();
      await simulator.close();
      mirror.close();
      rmSync(folder, { recursive: true });
    },
  };
}
