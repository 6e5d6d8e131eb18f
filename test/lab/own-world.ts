import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { SshPool } from '../../src/activities/ssh/pool';
import { lastingPort } from '../../src/cli/local/ports';
import { temporalCli } from '../../src/cli/local/temporal';
import { newSshKey, publicKeyOf } from '../../src/simulator/hosts/ssh-keys';
import { kubernetesApi } from '../support/kubernetes';
import { runCli, startCli } from '../support/processes';
import { startLab } from './harness';
import { rule } from './harness/sample-network';
import { labHosts } from './hosts';
import { report } from './report';

const JUMP = { name: 'own-gateway-0', address: '10.20.0.4', publicAddress: '198.51.100.10' };
const NAT_ADDRESS = '198.51.100.20';

const SHORT_INTERVALS: Record<string, string> = {
  SLIPWAY_POLL_INTERVAL: '1s',
  SLIPWAY_RETRY_INTERVAL: '15s',
  SLIPWAY_HEARTBEAT_TIMEOUT: '10s',
};

/** Packages are removed and not purged, so their configuration stays. containerd closes its folder to others. */
const LEFT_BY_PACKAGES =
  /^etc\/(ssl|ca-certificates\.conf|ethertypes|networks|protocols|rpc|services)\b|^var\/lib\/containerd /;

/** All that shows whether a host is as it was. Logs, caches and what the package manager keeps for itself are left out. */
const STATE_OF_HOST = `cd /; find etc usr/local opt root home srv var/lib usr/libexec var/log/{pods,containers,slipway} \\
  \\( -path 'var/lib/dpkg' -o -path var/lib/apt -o -path var/lib/systemd -o -path var/lib/sudo -o -path var/lib/private \\) -prune \\
  -o -printf '%p %y %m %u %l\\n' 2>/dev/null | sort
find usr/local -type f -exec sha256sum {} +
dpkg-query --show --showformat '\${db:Status-Abbrev}\${Package}\\n' | grep ^ii
ip -o link | cut -d ' ' -f 2 | cut -d @ -f 1; ip route; ip netns
findmnt --raw --noheadings --output TARGET | grep -E 'kubelet|containerd|netns' || true
ps -eo comm= | grep -E 'kube|containerd|etcd|pause' || true`;

/**
 * Plain hosts on two subnets behind a jump host, and `slipway serve`. No simulator runs. Each host is given as
 * `{ name, address, suite, user? }`, and its host name is not its node's. The files are in .cache/lab/NAME.
 */
export async function startOwnWorld(name, hosts, intervals = SHORT_INTERVALS) {
  const folder = path.join(__dirname, '../../.cache/lab', name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const served = path.join(folder, '.local/share/slipway');
  const file = path.join(folder, 'cluster.yaml');
  const [port, uiPort] = [await lastingPort(), await lastingPort()];
  const shell = {
    HOME: folder,
    TEMPORAL_ADDRESS: `127.0.0.1:${port}`,
    TEMPORAL_CLI: (await temporalCli()).path,
    ...intervals,
  };
  const lab = await startLab();
  let serve;
  const startServe = async () => {
    serve = startCli(['serve', '--port', String(port), '--ui-port', String(uiPort)], shell);
    await serve.prints('Ctrl-C stops it');
  };
  await startServe();
  const [, workerKey] = /must accept its key: (.*)/.exec(serve.output());
  const ssh = new SshPool([readFileSync(path.join(served, 'ssh-key'), 'utf8')]);

  const subnet = (index) => ({
    id: `10.20.${index}`,
    cidr: `10.20.${index}.0/24`,
    vnetCidrs: ['10.20.0.0/16'],
    routes: [],
    natAddress: index > 0 ? NAT_ADDRESS : undefined,
    securityRules: [rule(100, 'Allow', {}), rule(100, 'Allow', { direction: 'Outbound' })],
  });
  const all = [{ ...JUMP, suite: 'bookworm' }, ...hosts].map((host) => ({ ...host, key: newSshKey() }));
  await lab.datacenter.applyNetwork({
    subnets: [0, 1, 2].map(subnet),
    nics: all.map(({ name: id, address, publicAddress }) => ({
      id,
      address,
      publicAddress,
      subnetId: address.replace(/\.\d+$/, ''),
      ipForwarding: false,
    })),
    balancerRules: [],
  });
  await Promise.all(
    all.map(({ name: id, suite, user = 'ops', key }, index) =>
      lab.datacenter.createPlainHost(
        {
          id: `/${id}`,
          nicId: id,
          computerName: `box${index}`,
          adminUsername: user,
          authorizedKeys: [workerKey],
          privateHostKey: key,
        },
        suite,
      ),
    ),
  );

  const hostNamed = (node) => all.find((host) => host.name === node);
  const jumpHost = { address: JUMP.publicAddress, hostKey: publicKeyOf(all[0].key) };
  const cli = (...args) => runCli(args, shell);
  const world = {
    ...labHosts(lab, () => world.nodes),
    /** The hosts that the cluster should have now. */
    nodes: [] as string[],
    vms: () => [JUMP.name, ...world.nodes].sort(),
    lab,
    folder,
    file,
    cli,
    settings: shell,
    jumpHost,
    workerKey: { file: path.join(served, 'ssh-key'), publicKey: workerKey },
    natAddress: () => NAT_ADDRESS,
    addressOf: (node) => hostNamed(node).address,
    apiAddresses: () =>
      world.nodes.filter((node) => node.includes('-master-')).map((node) => hostNamed(node).address),
    listed(node) {
      const { address, key, user } = hostNamed(node);
      return { name: node, address, hostKey: publicKeyOf(key), ...(user && { user }) };
    },
    save: (spec) => writeFileSync(file, stringify(spec)),
    start: (...args) => startCli(args, shell),

    /** Runs an operation that must succeed, and reports how long it took. Times are never asserted. */
    async run(...args) {
      const began = Date.now();
      const { code, stdout, stderr } = await cli(...args, '-o', 'json');
      process.stderr.write(stderr);
      expect({ code, error: JSON.parse(stdout).error }).toEqual({ code: 0 });
      report(
        world,
        `${args.filter((word) => word !== file).join(' ')}: ${Math.round((Date.now() - began) / 1000)} s`,
      );
      return JSON.parse(stdout);
    },
    /** Straight to the master that the kubeconfig names, from the jump host. */
    async apiFor(cluster) {
      const { stdout } = await cli('kubeconfig', cluster);
      const via = { name: 'jump', ...jumpHost, port: 22, user: 'ops' };
      return kubernetesApi(stdout, () => ssh.forward(via, /https:\/\/([\d.]+)/.exec(stdout)[1], 6443));
    },
    async stateOf(node) {
      const rules = execFileSync(
        'ip',
        ['netns', 'exec', lab.networkNamespace(node), 'nft', 'list', 'ruleset'],
        { encoding: 'utf8', stdio: 'pipe' },
      );
      return [
        ...(await world.onHost(node, STATE_OF_HOST))
          .split('\n')
          .filter((line) => !LEFT_BY_PACKAGES.test(line)),
        ...(rules.match(/.*(jump|KUBE|SLIPWAY|CNI|masquerade|drop).*/g) ?? []),
      ];
    },
    powerOff: (node) => lab.datacenter.stopVm(`/${node}`),
    powerOn: (node) => lab.datacenter.startVm(`/${node}`),
    /** `slipway serve` starts another. */
    killWorker() {
      const listed = execFileSync('ps', ['-A', '-ww', 'e', '-o', 'pid=,args='], {
        encoding: 'utf8',
        maxBuffer: Infinity,
      });
      const workers = listed.split('\n').filter((line) => line.includes(served) && / worker /.test(line));
      expect(workers).toHaveLength(1);
      process.kill(parseInt(workers[0]), 'SIGKILL');
    },
    async loseTemporal() {
      await serve.stop();
      for (const suffix of ['', '-wal', '-shm'])
        rmSync(path.join(served, `temporal.db${suffix}`), { force: true });
      expect(existsSync(path.join(served, 'ssh-key'))).toBe(true);
      await startServe();
    },
    async stop() {
      ssh.close();
      // The worker goes first: without the lab, its addresses lead out of the machine.
      await serve.stop();
      await lab.stop();
    },
  };
  return world;
}
