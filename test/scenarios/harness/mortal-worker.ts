import { setTimeout as sleep } from 'node:timers/promises';
import ms from 'ms';
import { Worker } from '@temporalio/worker';
import { createActivities } from '../../../src/activities';
import { createServices, WORKER_OPTIONS } from '../../../src/worker/services';
import { settingsFrom } from '../../../src/worker/settings';

/**
 * One life of a worker's activities. At its death they fail at once, as they would after a heartbeat timeout.
 * What still runs of them can reach nothing, and all that they had cached is lost.
 */
function newLife(settings, connection, now) {
  const services = createServices(settingsFrom(settings), { connection });
  const death = new AbortController();
  /** While it is frozen, it sees no answer. */
  let thawed;
  async function callIfAlive(call) {
    death.signal.throwIfAborted();
    try {
      return await call();
    } finally {
      await thawed;
    }
  }
  const whileAlive = (service) =>
    new Proxy(service, {
      get: (target, key) =>
        typeof target[key] === 'function'
          ? (...args) => callIfAlive(() => target[key](...args))
          : target[key],
    });
  for (const client of Object.values(services.azure.in(settings.AZURE_SUBSCRIPTION_ID))) {
    client.pipeline.addPolicy(
      { name: 'mortal', sendRequest: (request, next) => callIfAlive(() => next(request)) },
      { afterPhase: 'Sign' },
    );
  }
  const { ssh, records } = services;
  const activities = createActivities({
    ...services,
    now,
    ssh: whileAlive(ssh),
    records: whileAlive(records),
  });
  const running = new Set();
  return {
    running,
    run(name, args) {
      return new Promise((resolve, reject) => {
        const activity = { name, node: args[1]?.pool && args[1], reject };
        running.add(activity);
        activities[name](...args)
          .then(resolve, reject)
          .finally(() => running.delete(activity));
      });
    },
    /** Temporal gives up on its activities, which do not learn of that. They go on once `until` resolves. */
    freeze(until) {
      thawed = until;
      for (const { reject } of running) reject(new Error('The worker stands still.'));
    },
    die() {
      death.abort();
      for (const { reject } of running) reject(new Error('The worker died.'));
      services.kubernetes.close();
      ssh.close();
    },
  };
}

/** The product's worker in this process. A new process for each of hundreds of crashes would cost seconds. */
export async function startMortalWorker(connection) {
  let life;
  let settings;
  let leasedAt = 0;
  let clockOffset = 0;
  const names = Object.keys(createActivities({} as never));
  async function run(name, args) {
    const result = await life.run(name, args);
    if (name === 'acquireLease') leasedAt = performance.now();
    return result;
  }
  const worker = await Worker.create({
    ...WORKER_OPTIONS,
    // The tests' heartbeat timeout is short, and their machine busy.
    maxHeartbeatThrottleInterval: '400ms',
    shutdownGraceTime: 0,
    connection,
    taskQueue: 'slipway',
    activities: Object.fromEntries(names.map((name) => [name, (...args) => run(name, args)])),
  });
  const stopped = worker.run();
  const restart = (next = settings) => {
    life?.die();
    settings = next;
    life = newLife(settings, connection, () => Date.now() + clockOffset);
  };
  return {
    restart,
    /** Another worker takes its place. Gives a function that thaws it, and ends it once it has had time to do harm. */
    freeze() {
      const frozen = life;
      let thaw;
      frozen.freeze(new Promise((resolve) => (thaw = resolve)));
      life = undefined;
      restart();
      const timedOut = sleep(ms(settings.SLIPWAY_HEARTBEAT_TIMEOUT));
      return async () => {
        await timedOut;
        thaw();
        await sleep(1000);
        frozen.die();
      };
    },
    setClock: (time) => (clockOffset = time - Date.now()),
    running: () => [...life.running],
    /** When an operation last took a lease. */
    leasedAt: () => leasedAt,
    async stop() {
      life?.die();
      worker.shutdown();
      await stopped;
    },
  };
}
