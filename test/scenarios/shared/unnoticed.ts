import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, progressWhere } from '../../support/eventually';
import { startServiceController } from '../../support/service-controller';
import { balanced, boomerang, slowStarter } from '../../support/workloads';
import { expectWholeCluster, mastersIn } from './checks';
import { NEW } from './world';

const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';

/** Creates a Deployment while only these nodes take pods, so that a test decides which drains meet it. */
export async function placeOn(api, nodes, [workload, ...others]) {
  const closed = (await api.list('nodes'))
    .map(({ metadata }) => metadata.name)
    .filter((name) => !nodes.includes(name));
  const cordon = (unschedulable) =>
    Promise.all(closed.map((name) => api.patch('nodes', { name }, { spec: { unschedulable } })));
  await cordon(true);
  await eventually('the others are closed', async () =>
    (await api.list('nodes')).every(
      ({ spec }) => !spec.unschedulable || spec.taints?.some(({ key }) => key.endsWith('/unschedulable')),
    ),
  );
  await api.create(workload, ...others);
  await eventually(`${workload.metadata.name} is scheduled`, async () => {
    const pods = await api.list('pods', { labels: `app=${workload.metadata.name}` });
    return pods.filter(({ spec }) => spec.nodeName).length === workload.spec.replicas;
  });
  await cordon(null);
  await eventually('the others are open', async () =>
    (await api.list('nodes')).every(
      ({ spec }) => !spec.taints?.some(({ key }) => key.endsWith('/unschedulable')),
    ),
  );
}

/** Looks at the slow starters every second. `stop` resolves to how often it looked, and when one had no ready pod. */
export function watchSlowStarters(api, names) {
  const seen = { looks: 0, withoutReadyPod: [] };
  let isStopped = false;
  const isServing = ({ metadata, status }) =>
    !metadata.deletionTimestamp &&
    status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  async function look() {
    const pods = (await api.list('pods', { labels: 'starts=slowly' })).filter(isServing);
    seen.looks += 1;
    for (const name of names.filter((each) => !pods.some(({ metadata }) => metadata.labels.app === each)))
      seen.withoutReadyPod.push(`${new Date().toISOString()} ${name}`);
  }
  const running = (async () => {
    // A look through a master that is going fails or is never answered, and the next one does not wait for it.
    for (; !isStopped; await sleep(1000)) look().catch(() => undefined);
    return seen;
  })();
  return { stop: () => ((isStopped = true), running) };
}

export function unnoticedScenario(place) {
  describe('three masters and four agents, upgraded with a surge of two under workloads that have no budget', () => {
    const name = 'shop';
    const slowStarters = ['slow-together', 'slow-1', 'slow-2', 'slow-3'];
    let world;
    let api;
    let oldAgents;
    let controller;
    let calls;
    let watch;
    let upgrade;
    let upgraded;
    let mendDaemonSet;
    const agents = () => world.vms().filter((vm) => vm.includes('-web-'));

    beforeAll(async () => {
      world = await place.startWorld('unnoticed');
    });
    afterAll(async () => {
      calls?.kill();
      await Promise.all([controller?.stop(), watch?.stop()]);
      await world?.stop();
    });

    it('is created with its CoreDNS pods on two nodes', async () => {
      const pools = [{ name: 'web', count: 4, rollout: { maxSurge: 2, readyTimeout: '90s' } }];
      await (await world.slipway.create({ spec: world.spec({ name, masters: 3, pools }) })).result();
      api = await world.apiFor(name);
      oldAgents = agents();

      const dns = await api.list('pods', { namespace: 'kube-system', labels: 'k8s-app=kube-dns' });
      const homes = dns
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .map(({ spec }) => spec.nodeName);
      expect(new Set(homes).size).toBe(2);
    });

    it('has only its agents in the balancer of its Services', async () => {
      const [first, ...rest] = oldAgents;
      await placeOn(api, oldAgents, balanced('anywhere', 80, 'Cluster'));
      await placeOn(api, [first], balanced('local-together', 81, 'Local'));
      await placeOn(api, [first], [slowStarter('slow-together')]);
      // One of these pairs of nodes would be drained at the same time.
      for (const [index, other] of rest.entries()) {
        await placeOn(api, [first, other], [slowStarter(`slow-${index + 1}`)]);
        await placeOn(api, [first, other], balanced(`local-${index + 1}`, 82 + index, 'Local'));
      }
      await api.create(boomerang(rest[0]));
      mendDaemonSet = await world.addDaemonSetBrokenOn(api, 'monitoring', `${name}-web-2`);
      for (const { metadata } of await api.list('deployments')) await api.rolledOut(metadata.name);

      controller = await startServiceController(world, api, name);
      expect(controller.members()).toEqual(oldAgents);
    });

    it('is blocked by a DaemonSet of another namespace that is broken on new nodes, with every old agent there', async () => {
      calls = await world.startBalancedCalls?.(controller);
      watch = watchSlowStarters(api, slowStarters);
      upgrade = await world.slipway.upgrade({ name, version: NEW });
      upgraded = world.timed('upgrade, 3 masters and 4 agents, with a block', upgrade);
      upgraded.catch(() => undefined);

      const { waitingFor } = await progressWhere(
        upgrade,
        'it is blocked',
        ({ phase }) => phase === 'blocked',
        1_200_000,
      );
      expect(waitingFor.reason).toMatch(
        /DaemonSet monitoring\/daemonset\/agent is ready on node shop-web-1-.* is failing/,
      );
      expect(agents()).toEqual(expect.arrayContaining(oldAgents));
      const nodes = await api.list('nodes', { labels: 'slipway/pool=web' });
      expect(nodes.filter(({ spec }) => spec.unschedulable)).toEqual([]);
    });

    it('is not stopped by a pod that returns to its drained node, and says what has become of that workload', async () => {
      await mendDaemonSet();
      await upgrade.resume();

      expect(await upgraded).toMatchObject({
        nodesCreated: 7,
        nodesDeleted: 7,
        left: [],
        warnings: [expect.stringContaining(`default/deployment/boomerang came back to node ${oldAgents[1]}`)],
        regressions: [
          { workload: 'default/deployment/boomerang', reason: expect.stringContaining('unschedulable') },
        ],
      });
    });

    if (place.carriesTraffic)
      it('failed no call through the balancer, with either traffic policy, on new and kept-alive connections', () =>
        calls.expectNoneFailed());

    // Pods start at once on this simulator. The fault suite has this check on its virtual clock.
    if (place.carriesTraffic)
      it('always left each Deployment a ready pod', async () => {
        const { looks, withoutReadyPod } = await watch.stop();
        world.report?.(
          `${looks} looks at ${slowStarters.length} Deployments, ${withoutReadyPod.length} times one had no ready pod`,
        );
        expect(withoutReadyPod).toEqual([]);
        expect(looks).toBeGreaterThan(100);
      });

    it('ends whole, with every new agent in the balancer and no master', async () => {
      await expectWholeCluster(world, api, { version: NEW, masters: 3, agents: 4 });
      expect(controller.members()).toEqual(agents());
      const excluded = await api.list('nodes', { labels: EXCLUDED });
      expect(excluded.map(({ metadata }) => metadata.name).sort()).toEqual(mastersIn(world.vms()));
    });
  });
}
