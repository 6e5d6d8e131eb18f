import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import merge from 'lodash/merge';
import { parse, stringify } from 'yaml';
import { temporalCli } from '../../src/cli/local/temporal';
import { PROBE_IMAGE, probeDisk } from '../../src/model/verify/probes';
import { NEW } from '../scenarios/shared/world';
import { afterAzLogin } from '../support/az';
import { eventually } from '../support/eventually';
import { runCli, startCli } from '../support/processes';
import { startWorld } from './world';

const home = mkdtempSync(path.join(tmpdir(), 'slipway-newcomer-'));
const cli = path.join(home, 'node_modules/slipway/dist/cli/main.js');
const file = path.join(home, 'cluster.yaml');
let world;
let shell;
let serve;

const slipway = (...args) => runCli(args, shell, cli);
const node = (pool) => world.vms().find((name) => name.includes(`-${pool}-`));
const kubectl = (args) => world.kubectlOn(node('master'), args);
const namespaces = () => kubectl('get namespaces -l slipway/verify -o name');

/** The checks that do not pass, each as its evidence and its remedy. */
async function verify(...flags) {
  const { code, stdout } = await slipway('verify', 'prod', '-o', 'json', ...flags);
  const { checks, left, error } = JSON.parse(stdout);
  expect({ error, left, namespaces: await namespaces() }).toEqual({ left: [], namespaces: '' });
  const failed = checks.filter(({ status }) => status === 'failed');
  expect(code).toBe(failed.length > 0 ? 1 : 0);
  return Object.fromEntries(failed.map(({ name, evidence, remedy }) => [name, `${evidence} ${remedy}`]));
}

const saying = (pattern) => expect.stringMatching(pattern);

beforeAll(async () => {
  const npm = (cwd, ...args) => execFileSync('npm', [...args, '--silent'], { cwd, encoding: 'utf8' }).trim();
  const tarball = npm(path.join(__dirname, '../..'), 'pack', '--ignore-scripts', '--pack-destination', home);
  writeFileSync(path.join(home, 'package.json'), '{}');
  npm(home, 'install', '--no-audit', '--prefer-offline', `./${tarball.split('\n').at(-1)}`);
  world = await startWorld('first-run', {}, { cores: 10, standardDSv5Family: 0 });
  shell = {
    ...afterAzLogin(home, world, { address: world.lab.operatorCidr.split('/')[0] }),
    TEMPORAL_CLI: (await temporalCli()).path,
    SLIPWAY_POLL_INTERVAL: '1s',
  };
});
afterAll(async () => {
  await serve?.stop();
  await world?.stop();
  rmSync(home, { recursive: true });
});

it('serve, init and create give a cluster that fits a small quota, and verify passes', async () => {
  serve = startCli(['serve'], shell, cli);
  await serve.prints('Ctrl-C stops it');
  expect((await slipway('init', file)).stderr).toContain('masters: 1 of Standard_D2as_v5');
  const { kubernetes, network, helm, mirrors } = world.spec({
    name: 'prod',
    masters: 1,
    pools: [],
    version: NEW,
  });
  const labSettings = { kubernetes, network: { policy: network.policy }, helm, mirrors };
  writeFileSync(file, stringify(merge(parse(readFileSync(file, 'utf8')), labSettings)));
  expect(await slipway('create', '-f', file, '--exit-if-blocked')).toMatchObject({ code: 0 });

  const report = path.join(home, 'report.md');
  expect(await verify('--report', report)).toEqual({});
  const text = readFileSync(report, 'utf8');
  world.report(text);
  expect(text.match(/^ +passed /gm)).toHaveLength(10);
  expect(text).not.toContain(world.azure.subscriptionId);
});

it("etcd's data is on a disk of its own, without which the kubelet does not start", async () => {
  const master = node('master');
  expect(await world.onHost(master, 'findmnt -no FSTYPE /var/lib/etcd; ls /var/lib/etcd')).toBe(
    'ext4\nmember',
  );
  expect(await world.onHost(master, 'systemctl show --value -p Requires -p After kubelet')).toMatch(
    /var-lib-etcd\.mount.*\n.*var-lib-etcd\.mount/,
  );
});

it('verify names CoreDNS when that is down, and the NAT gateway when there is no way out', async () => {
  const subnet = world
    .ofType('virtualNetworks')[0]
    .body.properties.subnets.find(({ name }) => name === 'agents');
  await kubectl('-n kube-system scale deployment/coredns --replicas 0');
  await world.asOthers('PUT', subnet.id, { properties: { ...subnet.properties, natGateway: undefined } });
  expect(await verify()).toEqual({
    dns: saying(/does not resolve.*CoreDNS/),
    egress: saying(new RegExp(`from ${node('web')}\\. Check the NAT gateway`)),
  });
  await world.asOthers('PUT', subnet.id, subnet);
  await kubectl('-n kube-system scale deployment/coredns --replicas 2');
});

it('verify names the route table when a route is gone', async () => {
  const route = world
    .ofType('routeTables')[0]
    .body.properties.routes.find(({ name }) => name === node('web'));
  await world.asOthers('DELETE', route.id);
  expect(await verify()).toEqual({ 'pod-traffic': saying(/does not pass.*route table/) });
  await world.asOthers('PUT', route.id, route);
});

it('verify names kube-proxy when that hangs, and a NetworkPolicy that is accepted and ignored', async () => {
  await world.onHost(node('web'), 'pkill -STOP -x kube-proxy');
  await kubectl('delete validatingadmissionpolicybinding slipway-no-network-policies');
  expect(await verify()).toEqual({
    service: saying(new RegExp(`cannot be reached from ${node('web')}\\..*kube-proxy`)),
    'network-policy': saying(/accepts a NetworkPolicy.*admission policy is gone/),
  });
  await world.onHost(node('web'), 'pkill -CONT -x kube-proxy');
});

it("verify names the kubelet's port when that is closed, and a Secret that is stored as plain text", async () => {
  const rule = 'INPUT -p tcp --dport 10250 -j REJECT --reject-with tcp-reset';
  await world.onHost(node('web'), `iptables -I ${rule}`);
  await world.onHost(
    node('master'),
    `cd /etc/kubernetes/pki; sed -i '0,/^\\( *\\)- "\\?secretbox"\\?:/s//\\1- identity: {}\\n&/' slipway-encryption.yaml
    grep -B1 secretbox slipway-encryption.yaml | grep -q identity && pkill -KILL -x kube-apiserver`,
  );
  await eventually('the API server is back', () => kubectl('get --raw /readyz').catch(() => false), 120_000);
  expect(await verify()).toEqual({
    encryption: saying(/plain text.*rotate-encryption-key/),
    logs: saying(new RegExp(`${node('web')}.*port 10250`)),
    exec: saying(new RegExp(`${node('web')}.*port 10250`, 's')),
  });
  await world.onHost(node('web'), `iptables -D ${rule}`);
});

it("the pod of verify's check of disks writes to a volume, here a local one", async () => {
  const run = { name: 'prod', namespace: 'default', image: PROBE_IMAGE };
  const { claim, pod } = probeDisk(run, 'local', []);
  const volume = {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: 'local' },
    spec: {
      ...{ storageClassName: 'local', accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' } },
      local: { path: '/srv/disk' },
      nodeAffinity: {
        required: {
          nodeSelectorTerms: [
            { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node('web')] }] },
          ],
        },
      },
    },
  };
  await world.onHost(node('web'), 'mkdir -m 755 /srv/disk');
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [volume, claim, pod] });
  await kubectl(`create -f - <<'END'\n${list}\nEND`);
  await kubectl("wait pod/disk --for='jsonpath={.status.phase}=Succeeded' --timeout 60s");
  expect(await world.onHost(node('web'), 'cat /srv/disk/file')).toBe('kept');
  await kubectl('delete pod/disk pvc/disk pv/local');
});

it('verify names a node that is not Ready, and an image that cannot be pulled', async () => {
  await world.onHost(node('web'), 'systemctl stop kubelet');
  await kubectl(`wait node/${node('web')} --for=condition=Ready=Unknown --timeout 120s`);
  expect(await verify('--image', 'registry.k8s.io/missing:1')).toMatchObject({
    nodes: saying(new RegExp(`${node('web')} is not Ready.*slipway logs prod`)),
    pods: saying(/does not run on.*pull.*--image/s),
  });
  await world.onHost(node('web'), 'systemctl start kubelet');
});

it('after kill -9, serve starts again with the cluster, which stops, starts and is deleted', async () => {
  await serve.stop('SIGKILL');
  serve = startCli(['serve'], shell, cli);
  await serve.prints('Ctrl-C stops it');
  await kubectl('create configmap kept');
  for (const command of ['stop', 'start']) expect(await slipway(command, 'prod')).toMatchObject({ code: 0 });
  expect(await kubectl('get configmap kept -o name')).toBe('configmap/kept');
  expect(await slipway('delete', 'prod', '--yes')).toMatchObject({ code: 0 });
  expect(world.azure.resources()).toEqual([]);
  expect(await world.hostLeftovers()).toEqual([]);
});
