import { ComputeManagementClient } from '@azure/arm-compute';
import { NetworkManagementClient } from '@azure/arm-network';
import { PrivateDnsManagementClient } from '@azure/arm-privatedns';
import { ResourceManagementClient } from '@azure/arm-resources';
import { createDefaultHttpClient, createHttpHeaders, createPipelineRequest } from '@azure/core-rest-pipeline';
import { ClientSecretCredential } from '@azure/identity';
import { emptyDatacenter, startAzureSimulator } from '../../../src/simulator';

export const GROUP = 'Shipyard';
export const location = 'eastus';
export const fast = { updateIntervalInMs: 5 };
export const IMAGE = { publisher: 'Canonical', offer: 'ubuntu-24_04-lts', sku: 'server', version: 'latest' };

const running = [];
afterEach(() => Promise.all(running.splice(0).map((simulator) => simulator.close())));

export function credentialFor(simulator, wrong = {}) {
  const { tenantId, clientId, clientSecret } = { ...simulator, ...wrong };
  return new ClientSecretCredential(tenantId, clientId, clientSecret, {
    authorityHost: simulator.url,
    disableInstanceDiscovery: true,
    tlsOptions: { ca: simulator.caPem },
  });
}

/** A simulator with one resource group, the SDK's clients for it, and a datacenter of mocks. */
export async function startAzure(options = {}) {
  const datacenter = Object.fromEntries(
    Object.entries(emptyDatacenter).map(([name, call]) => [name, jest.fn(call)]),
  );
  const simulator = await startAzureSimulator({ datacenter, ...options });
  running.push(simulator);

  const credential = credentialFor(simulator);
  const tlsOptions = { ca: simulator.caPem };
  const settings = { endpoint: simulator.url, tlsOptions, retryOptions: { maxRetries: 0 } };
  const [arm, network, compute, dns] = [
    ResourceManagementClient,
    NetworkManagementClient,
    ComputeManagementClient,
    PrivateDnsManagementClient,
  ].map((Client) => new Client(credential, simulator.subscriptionId, { ...settings }));
  if (!options.saved) await arm.resourceGroups.createOrUpdate(GROUP, { location });
  const groupId = `/subscriptions/${simulator.subscriptionId}/resourceGroups/${GROUP}`;
  const networkId = (path) => `${groupId}/providers/Microsoft.Network/${path}`;
  const subnet = { id: networkId('virtualNetworks/net/subnets/nodes') };
  const put = (kind, name, body = {}, extra = {}) =>
    network[kind].beginCreateOrUpdateAndWait(GROUP, name, { location, ...body }, { ...fast, ...extra });
  const http = createDefaultHttpClient();

  return {
    simulator,
    datacenter,
    arm,
    network,
    compute,
    dns,
    groupId,
    networkId,
    subnet,
    put,
    remove: (kind, ...names) => network[kind].beginDeleteAndWait(GROUP, ...names, fast),
    plan: () => datacenter.applyNetwork.mock.lastCall[0],
    names: () => simulator.resources().map(({ name }) => name),
    putVnet: (nodes = {}) =>
      put('virtualNetworks', 'net', {
        addressSpace: { addressPrefixes: ['10.0.0.0/16'] },
        subnets: [{ name: 'nodes', addressPrefix: '10.0.0.0/24', ...nodes }],
      }),
    putNic: (name, configuration = {}, nic = {}) =>
      put('networkInterfaces', name, {
        ipConfigurations: [{ name: 'primary', subnet, ...configuration }],
        ...nic,
      }),
    vmBody: (changes = {}) => ({
      location,
      hardwareProfile: { vmSize: 'Standard_D2s_v3' },
      storageProfile: { imageReference: IMAGE, osDisk: { name: 'os', createOption: 'FromImage' } },
      osProfile: { computerName: 'host', adminUsername: 'slipway' },
      networkProfile: { networkInterfaces: [{ id: networkId('networkInterfaces/nic') }] },
      ...changes,
    }),
    putVm: (body, extra = {}, name = 'vm') =>
      compute.virtualMachines.createOrUpdate(GROUP, name, body, { ...fast, ...extra }),
    /** For what the SDK hides, or would never send. */
    async send(method, path, { body, headers, query = '?api-version=2025-05-01', as = credential } = {}) {
      const { token } = await as.getToken(`${simulator.url}/.default`);
      const request = createPipelineRequest({
        method,
        url: path.startsWith('/') ? simulator.url + path + query : path,
        headers: createHttpHeaders({ authorization: `Bearer ${token}`, ...headers }),
        body: typeof body === 'object' ? JSON.stringify(body) : body,
      });
      const response = await http.sendRequest({ ...request, tlsSettings: tlsOptions });
      const text = response.bodyAsText;
      return {
        status: response.status,
        headers: response.headers.toJSON(),
        body: response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text || undefined,
      };
    },
  };
}

export async function startAzureWithNic(options = {}) {
  const azure = await startAzure(options);
  await azure.putVnet();
  await azure.putNic('nic');
  return azure;
}

/** Holds the next call of a datacenter mock until it is released. */
export function hold(mock, result = undefined) {
  let release;
  const released = new Promise((resolve) => (release = () => resolve(result)));
  const reached = new Promise((resolve) =>
    mock.mockImplementationOnce(() => {
      resolve();
      return released;
    }),
  );
  return { reached, release };
}

export async function all(pages) {
  const items = [];
  for await (const item of pages) items.push(item);
  return items;
}

export function refused(promise, statusCode, code) {
  return expect(promise).rejects.toMatchObject({ statusCode, code });
}
