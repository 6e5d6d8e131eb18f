import { clusterSnapshot, inCluster, NAME } from '../../scenarios/harness/clusters';
import { placeOn, watchSlowStarters } from '../../scenarios/shared/unnoticed';
import { NEW } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { startServiceController } from '../../support/service-controller';
import {
  addDaemonSet,
  balanced,
  boomerang,
  ledgerOn,
  localVolume,
  slowStarter,
} from '../../support/workloads';

const stage = useSimulation();
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const agentsOf = (world) => world.vms().filter((name) => name.includes('-web-'));
const replaceAgents = (world, rollout = {}) =>
  world.slipway.upgrade({ name: NAME, pools: ['web'], replaceAll: true, rollout });
async function renamePool(world) {
  const spec = await world.slipway.get(NAME);
  return world.slipway.apply({
    spec: { ...spec, pools: [{ ...spec.pools[0], name: 'app' }] },
    confirm: NAME,
  });
}
const nodesWhere = async (api, test) =>
  (await api.list('nodes', { labels: 'slipway/pool=web' })).filter(test).map(({ metadata }) => metadata.name);
const cordoned = (api) => nodesWhere(api, ({ spec }) => spec.unschedulable);
const excluded = (api) => nodesWhere(api, ({ metadata }) => EXCLUDED in metadata.labels);

/** Steps take as long as they would on Azure, so that pods are seen starting. */
async function inSlowCluster(shape, use, onChange = undefined) {
  const from = await clusterSnapshot(stage, shape);
  return stage.inWorld({ from, timing: { slowness: 1 }, onChange }, async (world) =>
    use(world, await world.apiFor(NAME)),
  );
}

async function withBalancer(shape, use) {
  return inCluster(stage, shape, async (world, api) => {
    await api.create(...balanced('shop', 80, 'Cluster'));
    return use(world, api, await startServiceController(world, api, NAME));
  });
}

describe('Service load balancers', () => {
  it('hold a drain while they have its node, and get it back when the run is cancelled', () =>
    withBalancer({ agents: 2 }, async (world, api, controller) => {
      const agents = agentsOf(world);
      controller.isDown = true;
      const scale = await world.slipway.scale({ name: NAME, remove: [agents[0]] });

      expect((await blocked(scale)).waitingFor).toMatchObject({
        reason: expect.stringContaining(`Node ${agents[0]} is still in load balancer`),
        forcible: true,
      });
      expect(await excluded(api)).toEqual([agents[0]]);
      expect(world.changes.filter(({ kind }) => kind === 'POST pods/eviction')).toEqual([]);

      await scale.cancel();
      await expect(scale.result()).rejects.toMatchObject({ code: 'Cancelled' });
      expect(await excluded(api)).toEqual([]);
    }));

  it('keep a node until another serves its Service of the policy Local, and then all its pods are evicted', () =>
    inSlowCluster({}, async (world, api) => {
      await api.create(...balanced('edge', 80, 'Local'));
      await api.rolledOut('edge');
      await startServiceController(world, api, NAME);
      const [old] = agentsOf(world);
      const upgrade = await replaceAgents(world);

      await eventually('the old node is excluded', async () => (await excluded(api)).includes(old));
      const pods = await api.list('pods', { labels: 'app=edge' });
      const serving = pods.filter(
        ({ spec, status }) => spec.nodeName !== old && status.conditions?.[0].status === 'True',
      );
      expect(Date.now() - Date.parse(serving[0].status.conditions[0].lastTransitionTime)).toBeGreaterThan(
        10_000,
      );
      expect(await upgrade.result()).toMatchObject({ warnings: [], regressions: [] });
    }));

  it.each(['finished', 'cancelled'])(
    'of the policy Local spare the old agents a restart of kube-proxy, until the run is %s',
    (end) =>
      inCluster(stage, {}, async (world, api) => {
        await api.create(...balanced('edge', 80, 'Local'));
        await startServiceController(world, api, NAME);
        const proxies = () => api.list('pods', { namespace: 'kube-system', labels: 'k8s-app=kube-proxy' });
        const [old] = agentsOf(world);
        const proxyOnOld = async () =>
          (await proxies()).find(({ spec }) => spec.nodeName === old).metadata.uid;
        const before = await proxyOnOld();
        await world.inject({ name: 'eviction-refused', target: old });
        const upgrade = await world.slipway.upgrade({ name: NAME, version: NEW });
        await blocked(upgrade);
        expect(await proxyOnOld()).toBe(before);

        if (end === 'cancelled') await upgrade.cancel();
        world.lift();
        await upgrade.result().catch(({ code }) => expect([end, code]).toEqual(['cancelled', 'Cancelled']));
        await world.passTime('1m');
        expect((await proxies()).map(({ spec }) => spec.containers[0].image)).toEqual(
          Array(2).fill(`registry.k8s.io/kube-proxy:v${NEW}`),
        );
      }),
  );

  it('must have taken a new node before an old one is touched', () =>
    withBalancer({}, async (world, api, controller) => {
      controller.isDown = true;
      const upgrade = await replaceAgents(world);
      expect((await blocked(upgrade)).waitingFor.reason).toContain('is not in load balancer');
      expect(await cordoned(api)).toEqual([]);

      controller.isDown = false;
      await upgrade.result();
      expect(controller.members()).toEqual(agentsOf(world));
    }));

  it('must have taken a node of a renamed pool before the old pool is touched', () =>
    withBalancer({}, async (world, api, controller) => {
      controller.isDown = true;
      const apply = await renamePool(world);
      expect((await blocked(apply)).waitingFor.reason).toMatch(/prod-app-\S+ is not in load balancer/);
      expect(await cordoned(api)).toEqual([]);
    }));

  it('have the old node back before a cancelled run takes its spare out', () =>
    withBalancer({}, async (world, api, controller) => {
      const [old] = agentsOf(world);
      await world.inject({ name: 'eviction-refused', target: old });
      const upgrade = await replaceAgents(world);
      await blocked(upgrade);
      const [spare] = controller.members();

      controller.isDown = true;
      await upgrade.cancel();
      await progressWhere(upgrade, 'it waits', ({ waitingFor }) =>
        waitingFor?.reason.includes(`${old} is not in load balancer`),
      );
      expect(await excluded(api)).toEqual([]);
      expect(controller.members()).toEqual([spare]);

      controller.isDown = false;
      await expect(upgrade.result()).rejects.toMatchObject({ code: 'Cancelled' });
      expect(controller.members()).toEqual([old]);
    }));

  it('do not keep a node whose SSH hangs from being replaced', () =>
    withBalancer({}, async (world) => {
      const [old] = agentsOf(world);
      await world.inject({ name: 'commands-hang', target: old });
      expect(await (await replaceAgents(world)).result()).toMatchObject({
        nodesDeleted: 1,
        warnings: [expect.stringContaining(`Node ${old} does not answer over SSH`)],
      });
    }));

  it('stay without the replacement of a node that a user had excluded, and only without that one', () =>
    withBalancer({ agents: 2 }, async (world, api) => {
      const [name] = agentsOf(world);
      await api.patch('nodes', { name }, { metadata: { labels: { [EXCLUDED]: 'true' } } });
      await (await replaceAgents(world, { maxSurge: 0 })).result();
      expect(await excluded(api)).toEqual(
        await nodesWhere(api, ({ metadata }) => metadata.labels['slipway/replaces'] === name),
      );
      expect(await excluded(api)).toHaveLength(1);
    }));
});

describe('a workload without a budget', () => {
  it.each([
    ['on one node', 1],
    ['on two nodes that are replaced at once', 2],
  ])('keeps a ready replica when both are %s', (_where, nodes) =>
    inSlowCluster({ agents: 2 }, async (world, api) => {
      await placeOn(api, agentsOf(world).slice(0, nodes), [slowStarter('slow')]);
      await api.rolledOut('slow');
      const watch = watchSlowStarters(api, ['slow']);
      expect(await (await replaceAgents(world, { maxSurge: 2 })).result()).toMatchObject({
        nodesDeleted: 2,
        regressions: [],
      });
      expect((await watch.stop()).withoutReadyPod).toEqual([]);
    }),
  );

  it('loses both at once if the rollout does not protect it', () =>
    inSlowCluster({}, async (world, api) => {
      await api.create(slowStarter('slow'));
      await api.rolledOut('slow');
      const watch = watchSlowStarters(api, ['slow']);
      await (await replaceAgents(world, { protectWorkloads: false })).result();
      expect((await watch.stop()).withoutReadyPod).not.toEqual([]);
    }));

  it('blocks the next node while it has not recovered, is forced only once, and is listed at the end', () =>
    inCluster(stage, { agents: 3 }, async (world, api) => {
      await world.inject({ name: 'pods-crash', target: 'default-prod-web-2' });
      const upgrade = await replaceAgents(world);

      const { waitingFor, nodesDeleted } = await blocked(upgrade);
      expect(waitingFor.reason).toMatch(
        /default\/deployment\/web was healthy .* 2 of its 3 pods .* on node prod-web-2-\d is failing \(CrashLoopBackOff\)/,
      );
      expect({ nodesDeleted, cordoned: await cordoned(api) }).toEqual({ nodesDeleted: 1, cordoned: [] });

      await upgrade.force();
      expect(await upgrade.result()).toMatchObject({
        nodesDeleted: 3,
        regressions: [
          { workload: 'default/deployment/web', reason: expect.stringContaining('CrashLoopBackOff') },
        ],
      });
    }));

  it('keeps its last ready replica for as long as the other fails on the new node', () =>
    inCluster(stage, {}, async (world, api) => {
      await api.patch('deployments', { name: 'web' }, { spec: { replicas: 2 } });
      await api.rolledOut('web');
      await world.inject({ name: 'pods-crash', target: 'default-prod-web-2' });
      const upgrade = await replaceAgents(world);

      expect((await blocked(upgrade)).waitingFor.reason).toMatch(
        /last ready replica of default\/deployment\/web.*CrashLoopBackOff/,
      );
      expect((await api.get('deployments', 'web')).status.readyReplicas).toBe(1);
      await upgrade.force();
      expect((await upgrade.result()).regressions).toHaveLength(1);
    }));

  it('holds nothing up, and is not listed, if it was broken before', () =>
    inCluster(stage, { agents: 2 }, async (world, api) => {
      await world.inject({ name: 'pods-crash', target: `default-${agentsOf(world)[0]}` });
      await world.inject({ name: 'pods-crash', target: 'default-prod-web-2' });
      expect((await api.get('deployments', 'web')).status.readyReplicas).toBe(1);
      expect(await (await replaceAgents(world)).result()).toMatchObject({ nodesDeleted: 2, regressions: [] });
    }));

  it('holds up no drain if its volumes are local and their loss is accepted', () =>
    inCluster(stage, { agents: 2 }, async (world, api) => {
      const [first, second] = agentsOf(world);
      const [volume, ledger] = ledgerOn(first);
      await api.create(volume, localVolume('second', second), {
        ...ledger,
        spec: { ...ledger.spec, replicas: 2 },
      });
      await eventually(
        'both run',
        async () => (await api.get('statefulsets', 'ledger')).status.readyReplicas === 2,
      );
      const rollout = { localData: 'delete', drainTimeout: '1m' };
      const upgrade = await replaceAgents(world, rollout);
      const { phase } = await progressWhere(
        upgrade,
        'it ends or is blocked',
        (now) => now.phase !== 'running',
      );
      expect(phase).toBe('succeeded');
    }));

  it('does not keep a finished operation waiting while other pods keep starting', () =>
    inSlowCluster({}, async (world, api) => {
      const names = Array.from({ length: 6 }, (_, index) => `busy-${index}`);
      await api.create(...names.map(slowStarter));
      for (const name of names) await api.rolledOut(name);
      const scale = await world.slipway.scale({ name: NAME, count: 2 });
      await progressWhere(scale, 'it has begun', ({ nodes }) => nodes.length > 0);

      // As under autoscalers, some Deployment always has a pod that is starting.
      for (let turn = 0; (await scale.progress()).phase === 'running'; turn++) {
        expect(turn).toBeLessThan(40);
        const spec = { replicas: 3 + Math.floor(turn / names.length) };
        await api.patch('deployments', { name: names[turn % names.length] }, { spec });
        await world.passTime('10s');
      }
      expect(await scale.result()).toMatchObject({ regressions: [] });
    }));

  it('is warned of, and not chased, if its pod returns to the drained node', () =>
    inSlowCluster({ agents: 2 }, async (world, api) => {
      await api.create(...agentsOf(world).slice(1).map(boomerang));
      await api.rolledOut('boomerang');
      expect(await (await replaceAgents(world)).result()).toMatchObject({
        nodesDeleted: 2,
        warnings: [expect.stringContaining('default/deployment/boomerang came back')],
      });
    }));
});

describe('a DaemonSet outside kube-system', () => {
  it('that is broken on new nodes keeps every old one', () =>
    inCluster(stage, { agents: 2 }, async (world, api) => {
      const old = agentsOf(world);
      await world.addDaemonSetBrokenOn(api, 'calico-system', 'prod-web-2');
      const { waitingFor } = await blocked(await replaceAgents(world));
      expect(waitingFor.reason).toMatch(
        /calico-system\/daemonset\/agent is ready on node prod-web-1-.*CrashLoopBackOff/,
      );
      expect(agentsOf(world)).toEqual(expect.arrayContaining(old));
    }));

  it('that is broken on a renamed pool keeps the old pool', () =>
    inCluster(stage, {}, async (world, api) => {
      await world.addDaemonSetBrokenOn(api, 'calico-system', 'prod-app');
      const { waitingFor } = await blocked(await renamePool(world));
      expect(waitingFor.reason).toMatch(/agent is ready on node prod-web-1-.*CrashLoopBackOff/);
      expect(await cordoned(api)).toEqual([]);
    }));

  it('that was broken on that pool before holds nothing up', () =>
    inCluster(stage, {}, async (world, api) => {
      await addDaemonSet(api, 'logging');
      await world.inject({ name: 'pods-crash', target: 'logging-prod-web' });
      expect(await (await replaceAgents(world)).result()).toMatchObject({ nodesDeleted: 1, regressions: [] });
    }));
});

describe('every removal is paced', () => {
  const renamed = async (world, rollout) => {
    const spec = await world.slipway.get(NAME);
    const pools = [{ ...spec.pools[0], rollout: { ...spec.pools[0].rollout, ...rollout } }];
    await (await world.slipway.apply({ spec: { ...spec, pools } })).result();
    return { ...spec, pools: [{ ...pools[0], name: 'app' }] };
  };

  it.each([
    [1, 'a rename', async (world, spec) => world.slipway.apply({ spec, confirm: NAME })],
    [2, 'a rename', async (world, spec) => world.slipway.apply({ spec, confirm: NAME })],
    [1, 'a scale', (world) => world.slipway.scale({ name: NAME, count: 1 })],
  ])('to a surge of %i in %s', (maxSurge, _operation, start) => {
    const draining = new Set();
    let most = 0;
    const onChange = ({ kind, target }) => {
      if (kind === 'POST pods/eviction') most = Math.max(most, draining.add(target).size);
      if (kind === 'DELETE virtualMachines') draining.delete(target);
    };
    return inSlowCluster(
      { agents: 4 },
      async (world) => {
        await (await start(world, await renamed(world, { maxSurge }))).result();
        expect(most).toBe(maxSurge);
      },
      onChange,
    );
  });

  it("and waits for the pool's health gates", () =>
    inCluster(stage, { agents: 2 }, async (world, api) => {
      const spec = await renamed(world, { healthGates: ['deployment/absent'] });
      const apply = await world.slipway.apply({ spec, confirm: NAME });
      expect((await blocked(apply)).waitingFor.reason).toContain(
        'The health gate deployment/absent is failing',
      );
      expect(await cordoned(api)).toEqual([]);
    }));
});

it('an upgrade to the latest image does not go back to an older one, unless that is named', () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'image-withdrawn' });
    const before = world.vms();
    const error = await (
      await world.slipway.upgrade({ name: NAME, image: 'latest' })
    )
      .result()
      .catch((failure) => failure);
    expect(error).toMatchObject({
      code: 'InvalidInput',
      message: expect.stringContaining('is older than the'),
    });
    expect(world.vms()).toEqual(before);

    const [, image] = /--image (\S+)\. /.exec(error.message);
    expect(await (await world.slipway.upgrade({ name: NAME, image })).result()).toMatchObject({
      nodesCreated: 3,
    });
  }));
