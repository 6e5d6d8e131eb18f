import { readFileSync } from 'node:fs';
import { bootCommandIn } from '../../../src/simulator/hosts/boot';
import { eventually } from '../../support/eventually';

export const disksOf = (vm) => [...(vm.includes('-master-') ? [`${vm}-etcd`] : []), `${vm}-os`];
export const mastersIn = (names) => names.filter((name) => name.includes('-master-'));

/** Reads the hosts and Kubernetes directly, and takes nothing on Slipway's word. */
export async function expectWholeCluster(world, api, { version, masters, agents, hasRoutes = true }) {
  const vms = world.vms().filter((name) => !name.includes('-gateway-'));
  expect(mastersIn(vms)).toHaveLength(masters);
  expect(vms).toHaveLength(masters + agents);

  const nodes = await api.list('nodes');
  expect(nodes.map((node) => node.metadata.name).sort()).toEqual(vms);
  for (const { spec, status } of nodes) {
    expect(status.nodeInfo.kubeletVersion).toMatch(`v${version}`);
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
    expect(spec.unschedulable).toBeUndefined();
    expect((spec.taints ?? []).filter(({ key }) => key !== 'node-role.kubernetes.io/control-plane')).toEqual(
      [],
    );
  }

  for (const master of mastersIn(vms)) {
    expect(await world.apiServerVersion(master)).toBe(version);
    const members = await world.etcdMembers(master);
    expect(members.map(({ name, voting, healthy }) => [name, voting, healthy]).sort()).toEqual(
      mastersIn(vms).map((name) => [name, true, true]),
    );
  }

  const proxies = await api.list('pods', { namespace: 'kube-system', labels: 'k8s-app=kube-proxy' });
  expect(proxies.map(({ spec }) => [spec.nodeName, spec.containers[0].image]).sort()).toEqual(
    vms.map((name) => [name, `registry.k8s.io/kube-proxy:v${version}`]),
  );
  if (world.azure) await expectNothingStray(world, api, nodes, hasRoutes);
}

const isOurs = (name) => !name.startsWith('their-');

async function expectNothingStray(world, api, nodes, hasRoutes) {
  expect(
    world
      .ofType('networkInterfaces')
      .map(({ name }) => name)
      .filter(isOurs)
      .sort(),
  ).toEqual(
    world
      .vms()
      .map((vm) => `${vm}-nic`)
      .sort(),
  );
  expect(
    world
      .ofType('disks')
      .map(({ name }) => name)
      .sort(),
  ).toEqual(world.vms().flatMap(disksOf).sort());
  const routes = world.ofType('routeTables')[0]?.body.properties.routes ?? [];
  const ours = routes.filter(({ name }) => isOurs(name));
  expect(
    ours.map(({ name, properties }) => [name.replace(/-[0-9a-f]{12}$/, ''), properties.addressPrefix]).sort(),
  ).toEqual(hasRoutes ? nodes.map(({ metadata, spec }) => [metadata.name, spec.podCIDR]).sort() : []);
  const secrets = await api.list('secrets', { namespace: 'kube-system' });
  expect(secrets.filter(({ metadata }) => !metadata.labels?.['slipway/addon'])).toEqual([]);
}

export function expectNoVmMadeTwice(world, howMany) {
  const made = world.azure.requests
    .filter(({ method, path }) => method === 'PUT' && /\/virtualMachines\/[^/]+$/.test(path.split('?')[0]))
    .map(({ path }) => path.toLowerCase());
  expect(made).toHaveLength(howMany);
  expect(new Set(made).size).toBe(howMany);
}

const SECRETS = {
  'a join token': /\b[a-z0-9]{6}\.[a-z0-9]{16}\b/,
  'a private key': /PRIVATE KEY/,
  'PEM in base64': /LS0tLS1CRUdJTi/,
  'a kubeconfig': /client-key-data|current-context/,
};

export async function expectNoSecretInHistory(world) {
  for (const text of (await world.historiesOf('')).values())
    expect(Object.keys(SECRETS).filter((secret) => SECRETS[secret].test(text))).toEqual([]);
}

/** Each whole line of the private keys on a master, and its encryption key. */
async function keysOf(world, cluster) {
  const master = mastersIn(world.vms()).find((name) => name.startsWith(`${cluster}-`));
  const keys = (await world.privateKeysOn(master)).match(/[A-Za-z0-9+/=]{44,}/g);
  expect(keys.length).toBeGreaterThan(1);
  return keys;
}

/** Custom data, with the input of its job and the files in that as plain text. */
export function unpacked(customData) {
  const { input = '{}' } = bootCommandIn(customData) ?? {};
  return [customData, input, ...(JSON.parse(input).files ?? []).map(({ base64 }) => atob(base64))].join('\n');
}

export async function expectNoSecretKept(world, cluster, given = []) {
  const others = [...given, ...(await keysOf(world, cluster))];
  const histories = await world.historiesOf(cluster);
  // Payloads really are readable here: the version is in none but a payload.
  expect([...histories.values()].join()).toContain('ubuntu-24_04-lts');
  const armWrites = JSON.stringify(world.azure.requests, (key, value) =>
    key === 'customData' ? unpacked(atob(value)) : value,
  );
  for (const [place, text] of [
    ...histories,
    ['log', readFileSync(world.workerLog, 'utf8')],
    ['Azure', armWrites],
  ]) {
    const found = Object.keys(SECRETS).filter((secret) => SECRETS[secret].test(text));
    if (text.includes(world.azure.clientSecret)) found.push('the client secret');
    found.push(...others.filter((secret) => text.includes(secret)));
    expect({ place, found }).toEqual({ place, found: [] });
  }
}

export async function deleteAndExpectNothingLeft(world, name) {
  const { code, stdout, stderr } = await world.cli('delete', name, '--yes', '-o', 'json');
  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(JSON.parse(stdout).left).toEqual([]);
  expect(world.azure.resources()).toEqual([]);
  expect(await world.hostLeftovers()).toEqual([]);
  await eventually('the record is closed', async () => {
    const status = await world.cli('status', name, '-o', 'json');
    return status.code === 2 && JSON.parse(status.stdout).error.code === 'ClusterNotFound';
  });
}
