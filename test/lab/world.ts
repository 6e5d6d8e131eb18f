import { pick } from 'lodash';
import { mkdirSync, rmSync } from 'node:fs';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { backupEnvironment } from '../../src/cli/dev/backup-store';
import { startTemporal } from '../../src/cli/local/temporal';
import { spawnWorker } from '../../src/cli/local/worker-process';
import { Slipway } from '../../src/client';
import { startAzureSimulator } from '../../src/simulator';
import { exampleRole, READER } from '../../src/simulator/arm/access';
import { azureEnvironment } from '../../src/simulator/environment';
import { newSshKey } from '../../src/simulator/hosts/ssh-keys';
import { commonWorld, scenarioSpec } from '../scenarios/shared/world';
import { guarded, runCli, startCli } from '../support/processes';
import { addDaemonSet, everywhere } from '../support/workloads';
import { buildRelease } from '../upgrade/release';
import { startLab } from './harness';
import { labHosts } from './hosts';
import { kubectlFor } from './kubectl';
import { startBalancedCalls, startCalls, startLoad } from './load';
import { report, timed } from './report';
import { expectWorkingNetwork } from './traffic';

/** Where the shared scenarios run. */
export const LAB = { startWorld, carriesTraffic: true };

/** The lab, the Azure simulator in front of it, Temporal and a worker. Its files are in .cache/lab/NAME. */
export async function startWorld(name, temporalOptions = {}, quotas = {}) {
  const folder = path.join(__dirname, '../../.cache/lab', name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });

  let temporal = await startTemporal(temporalOptions);
  const lab = await startLab().catch(async (error) => {
    await temporal.teardown();
    throw error;
  });
  const azure = await startAzureSimulator({
    datacenter: lab.datacenter,
    publicRange: lab.publicRange,
    pageSize: 20,
    role: [...exampleRole(), ...READER],
    isNewSubscription: true,
    quotas,
  });
  const settings = {
    ...azureEnvironment(folder, azure, newSshKey()),
    ...(await backupEnvironment(folder)),
    TEMPORAL_ADDRESS: temporal.address,
    SLIPWAY_POLL_INTERVAL: '1s',
    SLIPWAY_RETRY_INTERVAL: '15s',
    SLIPWAY_HEARTBEAT_TIMEOUT: '10s',
  };
  const workerLog = path.join(folder, 'worker.log');
  let worker = spawnWorker(guarded(settings), workerLog);
  const common = commonWorld({ azure, settings, temporal, slipway: new Slipway(temporal.client) });
  let load;
  const propertiesOf = (suffix) =>
    azure.resources().find(({ name }) => name.endsWith(suffix)).body.properties;

  const world = {
    ...common,
    ...labHosts(lab, common.vms),
    folder,
    lab,
    workerLog,
    cli: (...args) => runCli(args, settings),
    apiAddresses: () => [
      propertiesOf('-api-internal').frontendIPConfigurations[0].properties.privateIPAddress,
    ],
    natAddress: () => propertiesOf('-nat-ip').ipAddress,
    spec: (cluster) => forLab(lab, scenarioSpec(cluster)),
    timed: (title, operation) => timed(world, title, operation),
    report: (line) => report(world, line),

    startLoad: async (api, target, podSpec) => (load = await startLoad(world, api, target, podSpec)),
    startCalls: async (api, target) => (load = await startCalls(world, api, target)),
    startBalancedCalls: (controller) => startBalancedCalls(world, controller),
    /** Its pods exit on the nodes whose names begin with `prefix`. Resolves to a function that mends it. */
    async addDaemonSetBrokenOn(api, namespace, prefix) {
      const daemonSet = await addDaemonSet(api, namespace, `case $NODE in ${prefix}-*) exit 1; esac; `);
      const { containers } = everywhere('agent').spec.template.spec;
      const spec = {
        template: { spec: { containers } },
        updateStrategy: { rollingUpdate: { maxUnavailable: '100%' } },
      };
      return () => api.patch('daemonsets', daemonSet.metadata, { spec });
    },
    kubectlFor: (api) => kubectlFor(world, api),
    expectLoadUndisturbed: () => load.expectUndisturbed(),
    expectWorkingNetwork: (api) => expectWorkingNetwork(world, api),

    charts: lab.mirror.charts,
    /** From Helm's own record of it. */
    async releaseOf(api, name, namespace) {
      const [{ data }] = await api.list('secrets', { namespace, labels: `name=${name},status=deployed` });
      const { chart, config, version } = JSON.parse(
        gunzipSync(Buffer.from(atob(data.release), 'base64')).toString(),
      );
      return { version: chart.metadata.version, values: config, revision: version };
    },
    plainSpec: (spec) => ({ ...spec, network: { allowedCidrs: [lab.operatorCidr] } }),
    async killWorker(changed = {}) {
      await worker.kill();
      worker = spawnWorker(guarded(Object.assign(settings, changed)), workerLog);
    },
    /** Runs a command of the last release's CLI, with that release's worker in place of today's. */
    async asLastRelease(...args) {
      const cli = buildRelease();
      // That release's default sizes are closed to new subscriptions.
      azure.state.isNewSubscription = false;
      await worker.kill();
      const old = startCli(['worker'], settings, cli);
      try {
        return await runCli(args, settings, cli);
      } finally {
        await old.stop('SIGKILL');
        worker = spawnWorker(guarded(settings), workerLog);
      }
    },
    /** A new server takes its place, with an empty database. */
    async loseTemporal() {
      await worker.kill();
      await temporal.teardown();
      temporal = await startTemporal();
      Object.assign(world, commonWorld({ azure, settings, temporal, slipway: new Slipway(temporal.client) }));
      await world.killWorker({ TEMPORAL_ADDRESS: temporal.address });
    },

    async stop() {
      load?.kill();
      // The worker goes first: without the lab, its addresses lead out of the machine.
      await worker.kill();
      await temporal.teardown();
      await azure.close();
      await lab.stop();
    },
  };
  return world;
}

function forLab(lab, spec) {
  const fitted = withLabSettings(lab, spec);
  return { ...fitted, network: { ...fitted.network, allowedCidrs: [lab.operatorCidr] } };
}

export function withLabSettings(lab, spec) {
  const { kubernetes, containerd, runc, cniPlugins, etcd, helm, images } = lab.mirror;
  const { etcdImageTag } = lab.versions;
  const components = pick(lab.versions, ['containerd', 'runc', 'cniPlugins']);
  return {
    ...spec,
    kubernetes: {
      ...spec.kubernetes,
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
    // The machine's kernel cannot enforce NetworkPolicy.
    network: { policy: 'none', ...spec.network },
    helm: { version: '3.19.0' },
    mirrors: { kubernetes, containerd, runc, cniPlugins, etcd, helm, images },
  };
}
