import path from 'node:path';
import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { Cluster } from '../../../src/activities/reconcile/cluster';
import { SshPool } from '../../../src/activities/ssh/pool';
import { clientFor, createServices } from '../../../src/worker/services';
import { settingsFrom } from '../../../src/worker/settings';
import { eventually } from '../../support/eventually';
import { specInput } from '../../support/fixtures';
import { afterAnotherTry, historiesOf, untilAtRest, untilRetried } from '../../support/histories';
import { kubernetesApi } from '../../support/kubernetes';

export const OLDEST = '1.31.4';
export const OLD = '1.32.3';
export const NEW = '1.33.4';
export const NEWEST = '1.34.3';

export function scenarioSpec({ name, masters, pools, masterRollout = {}, version = OLD }) {
  return specInput({
    name,
    kubernetes: { version },
    network: { allowedCidrs: ['203.0.113.0/24'], apiServer: 'public' },
    masters: { count: masters, rollout: { soak: '3s', ...masterRollout } },
    pools: pools.map((pool) => ({ ...pool, rollout: { soak: '3s', ...pool.rollout } })),
  });
}

/** What is the same in the lab's world and the simulator's. */
export function commonWorld({ azure, settings, temporal, slipway }) {
  const ofType = (type) => azure.resources().filter((resource) => resource.type.endsWith(`/${type}`));

  /** A request to Azure by someone other than Slipway. It resolves once Azure has carried it out. */
  async function asOthers(method, id, body = undefined) {
    const reply = await azure.act(method, id, body);
    if (reply.status >= 400) throw new Error(JSON.stringify(reply.body));
    const poll = reply.headers?.['azure-asyncoperation'];
    if (poll)
      await eventually(
        `${method} ${id} is done`,
        async () => (await azure.act('GET', poll)).body.status === 'Succeeded',
      );
    return reply.body;
  }

  return {
    azure,
    settings,
    temporal,
    slipway,
    ofType,
    asOthers,
    vms: () =>
      ofType('virtualMachines')
        .map((vm) => vm.name)
        .sort(),
    writes: () =>
      azure.requests.filter(
        ({ method, caller }) => caller === 'worker' && method !== 'GET' && method !== 'HEAD',
      ),
    powerOff: (vm) =>
      asOthers('POST', `${ofType('virtualMachines').find(({ name }) => name === vm).id}/powerOff`),
    deleteVm: (vm) => asOthers('DELETE', ofType('virtualMachines').find(({ name }) => name === vm).id),
    /** Resolves to their names. */
    async deleteKeptDisks() {
      const kept = ofType('disks').filter(
        ({ name, body }) => /-(os|etcd)$/.test(name) && body.tags['slipway-workloads-of'],
      );
      for (const { id } of kept) await asOthers('DELETE', id);
      return kept.map(({ name }) => name).sort();
    },
    async schedulesOf(name) {
      const described = await Promise.allSettled(
        [`backup/${name}`, `repair/${name}`, `upkeep/${name}`].map((id) =>
          temporal.client.schedule.getHandle(id).describe(),
        ),
      );
      return described.flatMap((each) => (each.status === 'fulfilled' ? each.value.scheduleId : []));
    },
    /** The path of a backup's snapshot in the worker's store. */
    async snapshotFileOf(name, { id }) {
      const record = await temporal.client.workflow.getHandle(`cluster/${name}`).query('record');
      return path.join(settings.SLIPWAY_BACKUP_STORE, name, record.id, `${id}.db.gz.age`);
    },
    historiesOf: (cluster) => historiesOf(temporal.client, cluster),
    afterAnotherTry: (operation) => afterAnotherTry(temporal.client, operation),
    untilAtRest: (operation) => untilAtRest(temporal.client, operation),
    untilRetried: (workflowId) => untilRetried(temporal.client, workflowId),
    record: (name) => temporal.client.workflow.getHandle(`cluster/${name}`).query('record'),
    terminate: ({ workflowId }) => temporal.client.workflow.getHandle(workflowId).terminate(),
    apiFor: async (cluster, options = {}) =>
      kubernetesApi(await slipway.kubeconfig(cluster, options), settings.SLIPWAY_PROXY_URL),

    /** Through a gateway that runs, as `slipway tunnel` would. The API's name is only checked, and not looked up. */
    async privateApiFor(cluster) {
      const { nodes, network } = await slipway.status(cluster);
      const {
        name,
        publicAddress: address,
        hostKey,
      } = nodes.find(({ role, ready }) => role === 'gateway' && ready);
      const { sshPrivateKeys, proxyUrl } = settingsFrom(settings);
      const ssh = new SshPool(sshPrivateKeys, proxyUrl);
      return kubernetesApi(await slipway.kubeconfig(cluster), () =>
        ssh.forward({ name, address, port: 22, hostKey }, network.apiAddress, 6443),
      );
    },

    /** Runs `use` with the worker's own means: its SSH key, its Azure credential and the cluster's machines. */
    async asWorker(name, use) {
      const services = createServices(
        settingsFrom(settings),
        clientFor({ connection: temporal.nativeConnection }),
      );
      try {
        return await new MockActivityEnvironment(undefined, { logger: new DefaultLogger('ERROR') }).run(
          async () => {
            const cluster = new Cluster(services, await services.records.read(name));
            return use(cluster, await cluster.provider.listMachines());
          },
        );
      } finally {
        services.kubernetes.close();
        services.ssh.close();
      }
    },
  };
}
