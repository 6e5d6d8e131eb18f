// Runs in the gateway's network namespace. It calls each Service of a balancer on new connections, and on connections
// that it keeps until the server closes them. No call is ever repeated. It reports when told to stop.
const http = require('node:http');
const process = require('node:process');
const { setTimeout: sleep } = require('node:timers/promises');

const PERIOD_MS = 500;
const KEPT_CONNECTIONS = 2;

function call(options) {
  return new Promise((resolve, reject) =>
    http
      .get({ ...options, signal: globalThis.AbortSignal.timeout(5000) }, (response) =>
        response.on('error', reject).on('end', resolve).resume(),
      )
      .on('error', reject),
  );
}

async function main({ host, services }) {
  let stopped = false;
  process.once('message', () => (stopped = true)).once('disconnect', () => (stopped = true));
  const results = {};

  async function keepCalling({ name, port, policy }, agent) {
    const result = (results[`${policy}, ${agent ? 'kept alive' : 'new'}`] ??= { calls: 0, failed: [] });
    while (!stopped) {
      result.calls += 1;
      const sent = call({ host, port, agent }).catch((error) =>
        result.failed.push(`${new Date().toISOString()} ${name}: ${error.message}`),
      );
      await Promise.all([sent, sleep(PERIOD_MS)]);
    }
  }

  const kept = () => Array.from({ length: KEPT_CONNECTIONS }, () => new http.Agent({ keepAlive: true }));
  process.send('started');
  await Promise.all(
    services.flatMap((service) => [false, ...kept()].map((agent) => keepCalling(service, agent))),
  );
  process.send(results, () => process.exit());
}

process.once('message', main);
