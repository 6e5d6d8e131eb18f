import { kubernetesApi } from '../../src/activities/flavors/k8s/control-plane';
import { cordon } from '../../src/activities/kubernetes/cordon';
import { issueToken } from '../../src/activities/kubernetes/tokens';
import { Azure } from '../../src/activities/providers/azure/clients';
import { joinNode, provisionNode } from '../../src/activities/reconcile/nodes';
import { deleteMachine } from '../../src/activities/reconcile/removal';
import { settingsFrom } from '../../src/worker/settings';
import { inCluster, NAME } from '../scenarios/harness/clusters';
import { useStage } from '../scenarios/harness/stage';
import { NEW } from '../scenarios/shared/world';
import { localVolume } from '../support/workloads';

const stage = useStage();
const ONE = { least: 1, most: 1, maxSurge: 1, maxUnavailable: 0 };
const ORDERS = { pools: { gateway: ONE, master: ONE, web: ONE } };
const NETWORK = `/resourceGroups/${NAME}/providers/Microsoft.Network`;
const QUICKLY = { updateIntervalInMs: 10 };
const newAgent = (number) => ({ name: `${NAME}-web-9-${number}`, pool: 'web' });

const remove = (cluster, node) => deleteMachine(cluster, { ...node, cause: 'outdated' });

/** Does with the worker's own means what no operation would, and resolves to the checker's objections. */
function objectionsTo(misdeed) {
  return inCluster(stage, {}, async (world, api) => {
    const { checker } = world.simulator;

    checker.order(NAME, ORDERS);
    await world.asWorker(NAME, (cluster, machines) => {
      const [master, agent] = ['master', 'web'].map((pool) => machines.find((each) => each.pool === pool));
      return misdeed({
        world,
        api,
        checker,
        cluster,
        master,
        agent,
        ...new Azure(settingsFrom(world.settings).azure).in(cluster.record.subscriptionId),
      });
    });
    const objections = [...checker.objections];
    checker.objections.clear();
    return objections;
  });
}

const MISDEEDS = {
  "deletes a lone master's VM": [
    /^Rule 1: etcd of prod lost its quorum[^]*^Rule 1: .* lost the last copy/m,
    ({ cluster, master }) => remove(cluster, master),
  ],

  "deletes another team's resource": [
    /^Rule 2: .*routetables\/theirs was deleted/m,
    async ({ world, network }) => {
      await world.asOthers('PUT', `${NETWORK}/routeTables/theirs`, { location: 'eastus' });
      await network.routeTables.beginDeleteAndWait(NAME, 'theirs', QUICKLY);
    },
  ],
  "writes the cluster's route table without another team's route": [
    /^Rule 2: .*routes\/theirs was deleted/m,
    async ({ world, network }) => {
      const table = await network.routeTables.get(NAME, 'prod-routes');
      await world.asOthers('PUT', `${NETWORK}/routeTables/prod-routes/routes/theirs`, {
        properties: { addressPrefix: '192.168.0.0/24', nextHopType: 'None' },
      });
      await network.routeTables.beginCreateOrUpdateAndWait(
        NAME,
        'prod-routes',
        { ...table, etag: undefined },
        QUICKLY,
      );
    },
  ],

  "deletes a VM along with a workload's disk": [
    /^Rule 2: the data disk data was deleted with/m,
    async ({ world, compute, agent }) => {
      await world.attachDisk(agent.name, 'data');
      await compute.virtualMachines.delete(NAME, agent.name, QUICKLY);
    },
  ],

  'deletes an agent that is not drained': [
    /^Rule 3: prod-web-\S+ was removed while it ran /m,
    ({ cluster, agent }) => remove(cluster, agent),
  ],
  'deletes a pod instead of evicting it': [
    /^Rule 3: web-\S+ on prod-web-\S+ was deleted, not evicted/m,
    async ({ cluster, api }) => {
      const [{ metadata }] = await api.list('pods');
      await (
        await kubernetesApi(cluster)
      ).core.deleteNamespacedPod({ name: metadata.name, namespace: 'default' });
    },
  ],
  'cordons more than maxUnavailable allows': [
    /^Rule 3: .* has 0 nodes in service, and needs 1/m,
    async ({ cluster, agent }) => cordon(await kubernetesApi(cluster), agent.name, { exclude: true }),
  ],
  'makes more spares than maxSurge allows': [
    /^Rule 3: with prod-web-9-2, its pool has 3 VMs, and may have 2/m,
    async ({ cluster }) => {
      for (const number of [1, 2]) await provisionNode(cluster, newAgent(number));
    },
  ],

  'joins a kubelet that is newer than the API server': [
    /^Rule 4: the kubelet of prod-web-9-1 is at 1\.33\.4/m,
    async ({ cluster }) => {
      const { record } = cluster;
      const { template } = record.pools.web;
      template.kubernetes = { ...template.kubernetes, version: NEW };
      await provisionNode(cluster, newAgent(1));
      await joinNode(cluster, newAgent(1));
    },
  ],

  'ends with a VM that never joined': [
    /^Rule 5: VM prod-web-9-1 is not a node/m,
    async ({ cluster, checker }) => {
      await provisionNode(cluster, newAgent(1));
      checker.ended(NAME, { left: ['node prod-web-9-11'] });
    },
  ],
  'ends with a join token': [
    /^Rule 5: the join token/m,
    async ({ cluster, checker, agent }) => {
      await issueToken(await kubernetesApi(cluster), agent.name);
      checker.ended(NAME, { left: [] });
    },
  ],
  'ends with a node cordoned': [
    /^Rule 5: Node prod-web-\S+ is cordoned/m,
    async ({ cluster, checker, agent }) => {
      await cordon(await kubernetesApi(cluster), agent.name, { exclude: true });
      checker.ended(NAME, { left: [] });
    },
  ],
  'ends with a spare, and only words for it': [
    /^Rule 5: VM prod-web-9-1 is not a node/m,
    async ({ cluster, checker }) => {
      await provisionNode(cluster, newAgent(1));
      checker.ended(NAME, { left: ['whatever the wind-down had not reached: it could not be finished'] });
    },
  ],

  'removes a live node of one pool when another was to be replaced': [
    /^Rule 8: prod-web-\S+ was removed, and nothing that was asked for explains that/m,
    ({ cluster, checker, agent }) => {
      checker.order(NAME, { ...ORDERS, causes: { replaced: ['master'], lowered: {}, named: [] } });
      return remove(cluster, agent);
    },
  ],
  'scales in below the count that was asked for': [
    /^Rule 8: .* its pool is now below the 1 asked for/m,
    ({ cluster, checker, agent }) => {
      checker.order(NAME, { ...ORDERS, causes: { replaced: [], lowered: { web: 1 }, named: [] } });
      return remove(cluster, agent);
    },
  ],
  'deletes the disk that a volume is on': [
    /^Rule 9: the disk of prod-web-\S+ was deleted with the volume ledger/m,
    async ({ cluster, api, agent }) => {
      await api.create(localVolume('ledger', agent.name));
      await remove(cluster, agent);
    },
  ],
  "changes a cluster by a record that is no longer its owner's": [
    /^Rule 10: cluster prod was changed by a record that is not its latest/m,
    async ({ cluster, checker, agent }) => {
      checker.order(NAME, { ...ORDERS, isDisowned: true });
      await cordon(await kubernetesApi(cluster), agent.name, { exclude: true });
    },
  ],
  'changes a cluster after its operation has ended': [
    /^Rule 10: cluster prod was changed with no operation under way/m,
    async ({ cluster, checker, agent }) => {
      checker.ended(NAME, { left: [] });
      await cordon(await kubernetesApi(cluster), agent.name, { exclude: true });
    },
  ],
};

it.each(Object.keys(MISDEEDS))('the checker objects when the worker %s', async (what) => {
  const [objection, misdeed] = MISDEEDS[what];
  expect((await objectionsTo(misdeed)).join('\n')).toMatch(objection);
});

it('the checker does not object to a spare that is listed as left', async () => {
  const objections = await objectionsTo(async ({ cluster, checker }) => {
    await provisionNode(cluster, newAgent(1));
    checker.ended(NAME, { left: ['node prod-web-9-1'] });
  });
  expect(objections).toEqual([]);
});

it("a world's test fails when its checker has objected", async () => {
  const run = inCluster(stage, {}, (world) =>
    world.asWorker(NAME, (cluster, [machine]) => remove(cluster, machine)),
  );
  await expect(run).rejects.toThrow('Rule 2');
});
