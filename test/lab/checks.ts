import { readFileSync } from 'node:fs';
import { eventually } from '../support/eventually';
import { allHistories } from '../support/temporal';
import { everywhere } from './workloads';

const ETCD = 'curl -sSf --cacert $P/ca.crt --cert $P/healthcheck-client.crt --key $P/healthcheck-client.key';

async function onHost(world, host, script) {
  const { code, stdout, stderr } = await world.lab.exec(host, script);
  if (code !== 0) throw new Error(`On ${host}: ${stderr}`);
  return stdout;
}

export const mastersIn = (names) => names.filter((name) => name.includes('-master-'));

export async function etcdMembersOn(world, master) {
  const script = `P=/etc/kubernetes/pki/etcd; ${ETCD} -d '{}' https://127.0.0.1:2379/v3/cluster/member/list`;
  return JSON.parse(await onHost(world, master, script)).members;
}

/** Reads the hosts and Kubernetes directly, and takes nothing on Slipway's word. */
export async function expectWholeCluster(world, kubectl, { version, masters, agents }) {
  const vms = world.vms().filter((name) => !name.includes('-gateway-'));
  expect(mastersIn(vms)).toHaveLength(masters);
  expect(vms).toHaveLength(masters + agents);

  const nodes = (await kubectl.get('nodes')).items;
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
    expect(
      JSON.parse(await onHost(world, master, 'curl -sSfk https://127.0.0.1:6443/version')).gitVersion,
    ).toMatch(`v${version}`);
    const members = await etcdMembersOn(world, master);
    expect(members.map(({ name }) => name).sort()).toEqual(mastersIn(vms));
    expect(members.filter(({ isLearner }) => isLearner)).toEqual([]);
    const health = await onHost(
      world,
      master,
      `P=/etc/kubernetes/pki/etcd; ${ETCD} https://127.0.0.1:2379/health`,
    );
    expect(JSON.parse(health).health).toBe('true');
  }

  const proxies = (await kubectl.get('pods', '-n', 'kube-system', '-l', 'k8s-app=kube-proxy')).items;
  expect(proxies.map(({ spec }) => [spec.nodeName, spec.containers[0].image]).sort()).toEqual(
    vms.map((name) => [name, `registry.k8s.io/kube-proxy:v${version}`]),
  );
  await expectNothingStray(world, kubectl, nodes);
}

async function expectNothingStray(world, kubectl, nodes) {
  const of = (type) => world.simulator.resources().filter((resource) => resource.type.endsWith(type));
  expect(
    of('/networkInterfaces')
      .map(({ name }) => name)
      .sort(),
  ).toEqual(
    world
      .vms()
      .map((vm) => `${vm}-nic`)
      .sort(),
  );
  expect(
    of('/disks')
      .map(({ name }) => name)
      .sort(),
  ).toEqual(
    world
      .vms()
      .map((vm) => `${vm}-os`)
      .sort(),
  );
  const { routes } = of('/routeTables')[0].body.properties;
  expect(routes.map(({ name, properties }) => [name, properties.addressPrefix]).sort()).toEqual(
    nodes.map(({ metadata, spec }) => [metadata.name, spec.podCIDR]).sort(),
  );
  expect((await kubectl.get('secrets', '-n', 'kube-system')).items).toEqual([]);
}

/** From a pod on every node: cluster DNS, a pod on every other node, the internet; and its logs and exec. */
export async function expectWorkingNetwork(world, kubectl) {
  await kubectl.apply(everywhere('probe'));
  await kubectl('rollout', 'status', 'daemonset/probe', '--timeout=180s');
  const pods = (await kubectl.get('pods', '-l', 'app=probe')).items;
  expect(pods).toHaveLength(world.vms().length - 1);
  const natAddress = world.simulator.resources().find(({ name }) => name.endsWith('-nat-ip')).body
    .properties.ipAddress;

  for (const { metadata } of pods) {
    const inPod = (script) => kubectl('exec', metadata.name, '--', 'sh', '-c', script);
    expect(await kubectl('logs', metadata.name)).toContain('serving');
    expect(await inPod('nslookup -type=a kubernetes.default.svc.cluster.local')).toContain('10.96.0.1\n');
    expect(await inPod(`timeout 10 wget -qO- ${world.lab.mirror.url}/ping`)).toContain(natAddress);
    const answers = await inPod(
      pods.map(({ status }) => `timeout 10 wget -qO- http://${status.podIP}:8080`).join('; '),
    );
    expect(answers.trim().split('\n')).toEqual(pods.map((pod) => pod.metadata.name));
  }
  await kubectl('delete', 'daemonset/probe');
}

export function expectNoVmMadeTwice(world, howMany) {
  const made = world.simulator.requests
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

export async function expectNoSecretKept(world) {
  const histories = await allHistories(world.temporal.client);
  // Payloads really are readable here: the version is in none but a payload.
  expect([...histories.values()].join()).toContain('ubuntu-24_04-lts');
  const armWrites = JSON.stringify(world.simulator.requests, (key, value) =>
    key === 'customData' ? atob(value) : value,
  );
  for (const [place, text] of [
    ...histories,
    ['log', readFileSync(world.workerLog, 'utf8')],
    ['Azure', armWrites],
  ]) {
    const found = Object.keys(SECRETS).filter((secret) => SECRETS[secret].test(text));
    if (text.includes(world.simulator.clientSecret)) found.push('the client secret');
    expect({ place, found }).toEqual({ place, found: [] });
  }
}

export async function deleteAndExpectNothingLeft(world, name) {
  const { code, stdout, stderr } = await world.cli('delete', name, '--yes', '-o', 'json');
  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(JSON.parse(stdout).left).toEqual([]);
  expect(world.simulator.resources()).toEqual([]);
  expect(await world.lab.hostLeftovers()).toEqual([]);
  await eventually('the record is closed', async () => (await world.cli('status', name)).code === 2);
}
