import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { Slipway } from '../../src/client';
import { startAzureSimulator } from '../../src/simulator';
import { run, runCli, spawnWorker } from '../support/processes';
import { azureClientsFor, settingsFor } from '../support/settings';
import { startTemporal } from '../support/temporal';
import { startLab } from './harness';

export const OLD = '1.32.3';
export const NEW = '1.33.4';

/** The lab, the Azure simulator in front of it, Temporal and a worker. Its files are in .cache/lab/NAME. */
export async function startWorld(name, temporalOptions = {}) {
  const folder = path.join(__dirname, '../../.cache/lab', name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });

  const temporal = await startTemporal(temporalOptions);
  const lab = await startLab().catch(async (error) => {
    await temporal.teardown();
    throw error;
  });
  const simulator = await startAzureSimulator({
    datacenter: lab.datacenter,
    publicRange: lab.publicRange,
    pageSize: 20,
  });
  const settings = {
    ...settingsFor(folder, simulator, temporal),
    SLIPWAY_POLL_INTERVAL: '1s',
    SLIPWAY_RETRY_INTERVAL: '15s',
    SLIPWAY_HEARTBEAT_TIMEOUT: '10s',
  };
  const workerLog = path.join(folder, 'worker.log');
  let worker = spawnWorker(settings, workerLog);
  const slipway = new Slipway(temporal.client);

  return {
    folder,
    lab,
    simulator,
    temporal,
    settings,
    slipway,
    workerLog,
    cli: (...args) => runCli(args, settings),
    spec: (cluster) => labSpec(lab, cluster),

    vms: () =>
      simulator
        .resources()
        .filter(({ type }) => type.endsWith('/virtualMachines'))
        .map((vm) => vm.name)
        .sort(),

    /** As an operator would, through Azure. */
    powerOff: (group, vm) =>
      azureClientsFor(settings).compute.virtualMachines.powerOff(group, vm, { updateIntervalInMs: 200 }),

    async killWorker() {
      await worker.kill();
      worker = spawnWorker(settings, workerLog);
    },

    /** The machine's own kubectl, through the public balancer, with the kubeconfig that a user gets. */
    async kubectlFor(cluster) {
      const { code, stdout: kubeconfig, stderr } = await runCli(['kubeconfig', cluster], settings);
      if (code !== 0) throw new Error(stderr);
      const file = path.join(folder, `${cluster}.kubeconfig`);
      writeFileSync(file, kubeconfig, { mode: 0o600 });
      const call = async (args, input = '') => {
        const options = ['--kubeconfig', file, '--cache-dir', path.join(folder, 'kubectl-cache')];
        const result = await run(lab.kubectl, [...options, ...args], { input });
        if (result.code !== 0) throw new Error(`kubectl ${args.join(' ')}: ${result.stderr}`);
        return result.stdout;
      };
      return Object.assign((...args) => call(args), {
        kubeconfig,
        get: async (...args) => JSON.parse(await call(['get', ...args, '-o', 'json'])),
        apply: (...items) =>
          call(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items })),
      });
    },

    async stop() {
      // The worker goes first: without the lab, its addresses lead out of the machine.
      await worker.kill();
      await temporal.teardown();
      await simulator.close();
      await lab.stop();
    },
  };
}

function labSpec(lab, { name, masters, pools, masterRollout = {} }) {
  const { kubernetes, containerd, runc, cniPlugins, images } = lab.mirror;
  const { etcdImageTag, ...components } = lab.versions;
  return {
    apiVersion: 'slipway/v1',
    name,
    kubernetes: {
      version: OLD,
      components,
      kubeadm: {
        ignorePreflightErrors: ['SystemVerification'],
        clusterConfiguration: { etcd: { local: { imageTag: etcdImageTag } } },
        kubeletConfiguration: {
          evictionHard: { 'nodefs.available': '0%', 'nodefs.inodesFree': '0%', 'imagefs.available': '0%' },
          imageGCHighThresholdPercent: 100,
        },
        kubeProxyConfiguration: {
          conntrack: { maxPerCore: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
        },
      },
      containerdConfiguration: {
        plugins: {
          'io.containerd.grpc.v1.cri': { restrict_oom_score_adj: true },
        },
      },
    },
    azure: { location: 'eastus' },
    network: { allowedCidrs: [lab.operatorCidr], apiServer: 'public' },
    mirrors: { kubernetes, containerd, runc, cniPlugins, images },
    masters: { count: masters, rollout: { soak: '3s', ...masterRollout } },
    pools: pools.map((pool) => ({ ...pool, rollout: { soak: '3s', ...pool.rollout } })),
  };
}
