import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import path from 'node:path';
import ms from 'ms';
import { backupEnvironment } from '../../src/cli/dev/backup-store';
import { azureEnvironment } from '../../src/simulator/environment';
import { newSshKey } from '../../src/simulator/hosts/ssh-keys';
import { createAzureSimulator } from '../../src/simulator/server';
import { createSimulation } from '../../src/simulator/simulator';
import { servesApi } from '../../src/simulator/site/network';
import { clusterOf } from '../../src/simulator/site/site';
import { inWorldOf, onceEach } from '../scenarios/harness/lifetime';
import { seriesOf } from '../../src/model/common/versions';
import { SIGNING_KEY } from '../support/webhooks';
import { startWorld } from '../scenarios/harness/world';
import { waitInVirtualTime } from '../support/eventually';
import { apiOver } from '../support/kubernetes';
import { Clock } from './clock';
import { sleepOn, takeOverGlobals } from './globals';
import { recordedPayloads } from './temporal/payload';
import { TemporalServer } from './temporal/server';
import { askApiServer, fetchFromMirrors } from './transports';
import { SimulatedWorker } from './worker';

jest.mock('@temporalio/workflow', () => jest.requireActual('./temporal/workflow-api'));

const WORKFLOWS = {
  ...jest.requireActual('../../src/workflows/nodes'),
  ...jest.requireActual('../../src/workflows/clusters'),
};
const URL = 'https://simulated';
const FIRST_MOMENT = Date.parse('2027-01-04T09:00:00Z');

/**
 * A stage whose worlds run in this process alone, on a virtual clock. `timing` fixes all that is left to chance:
 * `seed` draws each message's latency and each step's time, `slowness` scales those steps (0 is instant, and 1 as
 * recorded), and `historyFactor` makes operations continue as new.
 */
export function useSimulation() {
  const folder = mkdtempSync(path.join(tmpdir(), 'slipway-'));
  const sshKey = newSshKey();
  let environment;
  beforeAll(async () => {
    environment = {
      ...(await backupEnvironment(folder)),
      SLIPWAY_MIRRORS_URL: `${URL}/mirrors`,
      SLIPWAY_SECRET_HOOK: `${URL}/webhooks/s3cret-path`,
      SLIPWAY_SECRET_HOOK_KEY: SIGNING_KEY,
    };
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  async function inWorld({ timing = {}, ...options }, use) {
    const { seed = 0, slowness = 0, historyFactor = 1, mostTimers = undefined } = timing;
    const { now = FIRST_MOMENT, backups: stored = [] } = options.from?.backend ?? {};
    // Each world draws other IDs than the one whose snapshot it starts from.
    const clock = new Clock(
      now,
      createHash('sha256').update(`${seed} ${now}`).digest().readInt32BE(),
      mostTimers,
    );
    const temporal = new TemporalServer(clock, WORKFLOWS, historyFactor);
    const backups = new Map(stored);
    let simulation;
    /** What has been posted to the webhooks, and how they answer. */
    const webhooks = { received: [], status: 200 };
    /** Patches that the mirror names as the newest, by minor, in place of its own. */
    const newestPatches = {};

    async function startBackend(simulatorOptions) {
      simulation = await createSimulation(
        {
          ...simulatorOptions,
          sshKey,
          seed,
          instant: slowness === 0,
          secondsOf: (_step, drawn) => drawn * slowness,
        },
        (azure) => createAzureSimulator(azure, URL, { cert: '', key: '' }),
      );
      temporal.faults = simulation.site.faults;
      temporal.worker = new SimulatedWorker(clock, temporal, simulation, backups);
      return {
        folder,
        simulator: simulation,
        temporal: { client: temporal.client() },
        worker: temporal.worker,
        settings: { ...azureEnvironment(folder, simulation.azure, sshKey), ...environment },
        overrides: {
          backups,
          webhooks,
          publishRelease: async (version) => void (newestPatches[seriesOf(version)] = version),
          server: temporal,
          forgetPayloads: () => void (recordedPayloads.length = 0),
          workerLog: devNull,
          apiFor: async (name) => apiOf(clock, simulation, name),
          historiesOf: () => new Map([['every payload', recordedPayloads.join('\n')]]),
          detailsOf: ({ workflowId }) => temporal.latest.get(workflowId).details,
          passTime: (duration) => sleepOn(clock, ms(duration)),
        },
        snapshot: () => ({ now: clock.now, backups: [...backups] }),
      };
    }

    const restore = [
      takeOverGlobals(clock, (url, request) => {
        if (url.startsWith(`${URL}/webhooks/`)) return clock.call(() => receive(webhooks, url, request));
        const patch = newestPatches[/stable-(.*)\.txt$/.exec(url)?.[1]];
        return patch
          ? clock.call(() => ({ status: 200, ok: true, text: async () => `v${patch}` }))
          : fetchFromMirrors(clock, simulation.site.faults, url);
      }),
      waitInVirtualTime(),
    ];
    try {
      const failure = clock.run().catch((error) => {
        for (const { workflowId, isOpen, details } of temporal.latest.values())
          if (isOpen && details) error.message += `\n${workflowId}: ${details}`;
        throw error;
      });
      return await Promise.race([failure, inWorldOf(() => startWorld(startBackend, options), use)]);
    } finally {
      clock.stop();
      recordedPayloads.length = 0;
      for (const undo of restore) undo();
    }
  }
  return { inWorld, once: onceEach() };
}

function receive({ received, status }, url, { headers, body }) {
  if (status === 0) throw new TypeError(`fetch failed for ${url}`);
  if (status === 200) received.push({ headers, body });
  return { status, ok: status === 200 };
}

/** A user's way to a cluster's API. */
function apiOf(clock, { site }, name) {
  return apiOver((method, url, body) =>
    clock.call(async () => {
      const host = Object.values(site.state.hosts).find(
        (each) => clusterOf(site, each)?.name === name && servesApi(site, each),
      );
      if (!host) throw new Error(`No API server of ${name} answers.`);
      const { status, json } = await askApiServer(site, host, 'other', {
        method,
        url,
        json: JSON.stringify(body),
      });
      return { status, body: JSON.parse(json) };
    }),
  );
}
