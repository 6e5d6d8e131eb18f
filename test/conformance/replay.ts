import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { emptyDatacenter, startAzureSimulator } from '../../src/simulator';
import { Pace } from '../../src/simulator/pace';
import { RESOURCE_TYPES } from '../../src/simulator/resource-types';
import { typeAt } from './data';
import { translate } from './translate';

const POLLING_HEADERS = ['azure-asyncoperation', 'location'];
const MODELLED = [
  ...RESOURCE_TYPES.map(({ name }) => name),
  ...['instanceView', 'start', 'powerOff', 'deallocate', 'runCommand'].map(
    (action) => `Microsoft.Compute/virtualMachines/${action}`,
  ),
  'Microsoft.Compute/locations/publishers/artifacttypes/offers/skus/versions',
  'Microsoft.Resources/resourceGroups',
];

const isPoll = (url) => /\/(operations|DiskOperations|operationResults)\//i.test(url.pathname);
const pollKey = (url) => `${new URL(url).pathname} ${new URL(url).searchParams.has('monitor')}`.toLowerCase();
const pollKeysIn = ({ headers }) =>
  POLLING_HEADERS.flatMap((name) => (headers[name] ? pollKey(headers[name]) : []));
const isUnfinished = ({ status, body }) => status === 202 || body?.status === 'InProgress';

/**
 * Sends a recording's requests to a new simulator at a time scale of 1, and gives each exchange back with
 * `simulated` or `skipped`. It needs Jest's fake timers: the clock jumps to an operation's end once the
 * recording no longer shows it running.
 */
export async function replay(recording) {
  const simulator = await startAzureSimulator({
    datacenter: { ...emptyDatacenter, runCommand: async () => ({ stdout: '', stderr: '' }) },
    pace: new Pace(),
    async tap(_change, apply) {
      const reply = apply();
      await jest.advanceTimersByTimeAsync(0);
      return reply;
    },
  });
  try {
    return await replayOn(simulator, translate(recording, simulator.subscriptionId));
  } finally {
    await simulator.close();
  }
}

async function replayOn(simulator, exchanges) {
  const send = await connect(simulator);
  const pollUrls = new Map();
  /** By the simulator's operation: the last exchange that shows it running. */
  const runsUntil = new Map();
  const results = [];

  for (const [index, recorded] of exchanges.entries()) {
    const url = new URL(recorded.url);
    // Azure refused this one because an operation was still running.
    if (recorded.status !== 429) await finish(simulator, ({ id }) => (runsUntil.get(id) ?? -1) < index);
    await prepare(simulator, exchanges, index);
    const skipped = reasonToSkip(url, pollUrls);
    if (skipped) {
      results.push({ index, recorded, skipped });
      continue;
    }

    const target = isPoll(url) ? pollUrls.get(pollKey(url)) : simulator.url + url.pathname + url.search;
    // The recordings have no request headers, but these requests carry their If-Match in the body too.
    const headers = recorded.status === 412 ? { 'if-match': recorded.requestBody.etag } : {};
    const simulated = await send(
      recorded.method,
      target,
      headers,
      JSON.stringify(recorded.requestBody ?? undefined),
    );
    results.push({ index, recorded, simulated });

    for (const name of POLLING_HEADERS.filter((each) => recorded.headers[each] && simulated.headers[each])) {
      pollUrls.set(pollKey(recorded.headers[name]), simulated.headers[name]);
      if (!isPoll(url))
        runsUntil.set(
          new URL(simulated.headers[name]).pathname.split('/').at(-1),
          lastSeenRunning(exchanges, index),
        );
    }
  }
  return results;
}

function reasonToSkip(url, pollUrls) {
  if (isPoll(url)) return pollUrls.has(pollKey(url)) ? undefined : 'a poll of an operation that was skipped';
  const type = typeAt(url.pathname);
  if (!MODELLED.includes(type)) return `${type} is not modelled`;
  const isList = url.pathname.endsWith('/virtualMachines');
  return isList && /\$(filter|expand)/.test(decodeURIComponent(url.search))
    ? 'a list of VMs with $filter or $expand is not modelled'
    : undefined;
}

function lastSeenRunning(exchanges, start) {
  const keys = pollKeysIn(exchanges[start]);
  let last = start;
  for (let index = start + 1; index < exchanges.length; index++) {
    const exchange = exchanges[index];
    if (exchange.method !== 'GET' || !isPoll(new URL(exchange.url)) || !keys.includes(pollKey(exchange.url)))
      continue;
    if (!isUnfinished(exchange)) break;
    last = index;
  }
  return last;
}

async function finish(simulator, isDue = () => true) {
  for (const operation of Object.values(simulator.state.operations)) {
    if (operation.status !== 'InProgress' || !isDue(operation)) continue;
    await jest.advanceTimersByTimeAsync(Math.max(0, Math.ceil(operation.dueAt - Date.now())));
  }
}

/** Makes what the recording takes for granted: a group or resource from before it, or a template's resources. */
async function prepare(simulator, exchanges, index) {
  const { method, url, status, requestBody, body: shown } = exchanges[index];
  const { pathname } = new URL(url);
  const group = pathname.split('/', 5).join('/');
  const make = async (id, body) => {
    expect(await simulator.act('PUT', id, body)).not.toHaveProperty('body.error');
    await finish(simulator);
  };

  if (index === 0 && status !== 201) await make(group, { location: 'eastus', tags: shown?.tags });
  const isModelled = MODELLED.includes(typeAt(pathname)) && pathname !== group;
  if (
    method === 'PUT' &&
    status === 200 &&
    isModelled &&
    !simulator.state.resources[pathname.toLowerCase()]
  ) {
    await make(pathname, requestBody);
  }
  for (const resource of requestBody?.properties?.template?.resources ?? []) {
    const body = JSON.parse(JSON.stringify(resource), (_key, value) => value ?? undefined);
    const osDisk = body.properties?.storageProfile?.osDisk;
    // Later requests name the disk as Azure did.
    const named = exchanges.find((each) => each.body?.properties?.storageProfile)?.body.properties
      .storageProfile.osDisk;
    if (osDisk) Object.assign(osDisk, { name: named.name, createOption: named.createOption });
    await make(`${group}/providers/${resource.type}/${resource.name}`, body);
  }
}

async function connect({ url, caPem, tenantId, clientId, clientSecret }) {
  const agent = new Agent({ ca: caPem, keepAlive: true });
  async function send(method, target, headers, body) {
    const response = await new Promise((resolve, reject) =>
      request(target, { method, headers, agent }, resolve).on('error', reject).end(body),
    );
    const content = await text(response);
    return {
      status: response.statusCode,
      headers: response.headers,
      body: content ? JSON.parse(content) : undefined,
    };
  }
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    client_id: clientId,
    client_secret: clientSecret,
  });
  const { body } = await send('POST', `${url}/${tenantId}/oauth2/v2.0/token`, {}, form.toString());
  return (method, target, headers, content) =>
    send(method, target, { authorization: `Bearer ${body.access_token}`, ...headers }, content);
}
