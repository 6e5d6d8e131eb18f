// Runs in the gateway's network namespace, which outlives every node. Five times a second it calls a
// Service and writes a ConfigMap through the API's balancer, or else through one master after another. It reports when told to stop.
const http = require('node:http');
const https = require('node:https');
const process = require('node:process');
const { text } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');

const PERIOD_MS = 200;
const LIMIT_MS = 60 * 60_000;
const SLOTS = 256;

function request(module, options, body) {
  return new Promise((resolve, reject) => {
    const sent = module.request(options, (response) =>
      text(response).then(
        (answer) =>
          response.statusCode === 200
            ? resolve(answer)
            : reject(new Error(`${response.statusCode} ${answer}`)),
        reject,
      ),
    );
    sent.on('error', reject).end(body);
  });
}

async function main({ apis, credentials, nodePort, target }) {
  const result = {
    calls: 0,
    failedCalls: [],
    writes: 0,
    failedWrites: 0,
    lostWrites: [],
    longestGapMs: 0,
    longestGapAt: '',
  };
  const deadline = Date.now() + LIMIT_MS;
  let stopped = false;
  process.once('message', () => (stopped = true)).once('disconnect', () => (stopped = true));

  const every = async (periodMs, action) => {
    while (!stopped && Date.now() < deadline) await Promise.all([action(), sleep(periodMs)]);
  };
  // A request that times out takes its connection with it, so the next one reconnects.
  const client = () => {
    const agent = new https.Agent({ ...credentials, keepAlive: true });
    let failures = 0;
    return async (method, path, body) => {
      const headers = { 'content-type': 'application/merge-patch+json' };
      const options = {
        host: apis[failures % apis.length],
        port: 6443,
        agent,
        method,
        path,
        headers,
        signal: globalThis.AbortSignal.timeout(1000),
      };
      const answer = request(https, options, body && JSON.stringify(body));
      answer.catch(() => (failures += 1));
      return JSON.parse(await answer);
    };
  };

  // The Service is entered through the tier that is not being replaced: agents first, then masters. Without a
  // target, nodes are changed in place, and it is entered through all that are not cordoned.
  const reader = client();
  let entries = [];
  const findEntries = async () => {
    const { items } = await reader('GET', '/api/v1/nodes');
    const masters = items.filter(({ metadata }) => metadata.labels['slipway/pool'] === 'master');
    const mastersDone = masters.every(({ status }) =>
      status.nodeInfo.kubeletVersion.startsWith(`v${target}`),
    );
    entries = items
      .filter((node) => (target ? masters.includes(node) === mastersDone : !node.spec.unschedulable))
      // A node that has only just registered has no kube-proxy yet, and no balancer would send it calls.
      .filter(({ metadata }) => metadata.annotations['slipway/stage'] === 'valid')
      .map(({ status }) => status.addresses[0].address);
  };

  const pending = [];
  const call = () => {
    const host = entries[result.calls++ % entries.length];
    const sent = request(http, {
      host,
      port: nodePort,
      agent: false,
      signal: globalThis.AbortSignal.timeout(5000),
    });
    pending.push(
      sent.catch((error) => result.failedCalls.push(`${new Date().toISOString()} ${host}: ${error.message}`)),
    );
  };

  // Each write goes to the next of many slots, and each answer must still hold all that was acknowledged.
  const writer = client();
  const acknowledged = new Map();
  let serial = 0;
  let lastAcknowledgedAt = Date.now();
  const noteGap = () => {
    const gap = Date.now() - lastAcknowledgedAt;
    if (gap > result.longestGapMs)
      Object.assign(result, { longestGapMs: gap, longestGapAt: new Date().toISOString() });
    lastAcknowledgedAt = Date.now();
  };
  const write = async () => {
    const slot = `slot-${++serial % SLOTS}`;
    const stored = await writer('PATCH', '/api/v1/namespaces/default/configmaps/ledger', {
      data: { [slot]: String(serial) },
    }).catch(() => undefined);
    if (!stored) return void (result.failedWrites += 1);
    result.writes += 1;
    acknowledged.set(slot, serial);
    noteGap();
    for (const [key, value] of acknowledged) {
      if (!(Number(stored.data[key]) >= value) && acknowledged.delete(key)) result.lostWrites.push(value);
    }
  };

  await findEntries();
  lastAcknowledgedAt = Date.now();
  process.send('started');
  await Promise.all([
    every(1000, () => findEntries().catch(() => undefined)),
    every(PERIOD_MS, call),
    every(PERIOD_MS, write),
  ]);
  noteGap();
  await Promise.all(pending);
  process.send(result, () => process.exit());
}

process.once('message', main);
