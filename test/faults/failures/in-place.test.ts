import merge from 'lodash/merge';
import { clusterSnapshot, clusterSpec, inCluster, NAME } from '../../scenarios/harness/clusters';
import { mastersIn } from '../../scenarios/shared/checks';
import { plainSpec } from '../../scenarios/shared/plain-hosts';
import { NEW, OLD } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { startServiceController } from '../../support/service-controller';
import { balanced, budget, deployment, localVolume } from '../../support/workloads';

const stage = useSimulation();
const SMALL = { inPlace: true, agents: 2 };
const THREE = { inPlace: true, masters: 3, agents: 2 };
const PATCH_RELEASE = '1.32.11';

const done = async (operation) => (await operation).result();
const upgrade = (world, input = {}) => world.slipway.upgrade({ name: NAME, version: NEW, ...input });
const patch = (world, input = {}) => world.slipway.patch({ name: NAME, ...input });
const agentsOf = (world) => world.vms().filter((name) => name.includes('-web-'));
const versionsOf = (world, names) => names.map((name) => world.host(name).programs.kubelet).sort();
const cordoned = async (api) =>
  (await api.list('nodes')).filter(({ spec }) => spec.unschedulable).map(({ metadata }) => metadata.name);
const kept = { nodesCreated: 0, nodesDeleted: 0, left: [] };

async function cancel(operation) {
  await operation.cancel();
  await expect(operation.result()).rejects.toMatchObject({ code: 'Cancelled' });
  return operation.progress();
}

describe('an upgrade in place', () => {
  it('can be asked for one run, and keeps a node that holds data', () =>
    inCluster(stage, { agents: 2 }, async (world, api) => {
      await api.create(localVolume('ledger', agentsOf(world)[0]));
      const result = await done(upgrade(world, { rollout: { strategy: 'inPlace' } }));
      expect(result).toMatchObject({ ...kept, nodesUpdated: 3 });
    }));

  it('can be for one pool, beside masters that are replaced', () =>
    inCluster(stage, { agents: 2 }, async (world) => {
      const spec = merge(clusterSpec({ agents: 2 }), { pools: [{ rollout: { strategy: 'inPlace' } }] });
      expect(await done(world.slipway.apply({ spec }))).toMatchObject({ ...kept, nodesUpdated: 0 });
      expect(await done(upgrade(world))).toMatchObject({ nodesCreated: 1, nodesDeleted: 1, nodesUpdated: 2 });
    }));

  it.each([
    [undefined, 1],
    [2, 2],
  ])('with maxUnavailable %s has %i agents out of service at a time', async (maxUnavailable, most) => {
    const from = await clusterSnapshot(stage, { inPlace: true, agents: 4 });
    const counts = [];
    await stage.inWorld({ from, timing: { slowness: 1 } }, async (world) => {
      const api = await world.apiFor(NAME);
      await api.delete('deployments', 'web');
      const operation = await upgrade(world, { rollout: { strategy: 'inPlace', maxUnavailable } });
      await eventually('it ends', async () => {
        counts.push((await cordoned(api)).filter((name) => name.includes('-web-')).length);
        return (await operation.progress()).phase === 'succeeded';
      });
    });
    expect(Math.max(...counts)).toBe(most);
  });

  it('pauses after each canary, with that in service, and a cancel leaves no trace on the others', () =>
    inCluster(stage, THREE, async (world, api) => {
      const operation = await upgrade(world, { rollout: { canary: 1 }, masterRollout: { canary: 1 } });
      const canary = (pool) =>
        progressWhere(operation, 'it pauses', ({ waitingFor }) =>
          waitingFor?.reason.includes(`pool ${pool} are in service`),
        );
      await canary('master');
      expect(versionsOf(world, mastersIn(world.vms()))).toEqual([OLD, OLD, NEW]);
      await operation.resume();
      await canary('web');
      expect(versionsOf(world, agentsOf(world))).toEqual([OLD, NEW]);
      expect(await cordoned(api)).toEqual([]);
      expect((await cancel(operation)).left).toEqual([]);
    }));

  it('touches no node while a health gate is closed, or outside its window', () =>
    inCluster(stage, SMALL, async (world, api) => {
      const gated = await upgrade(world, { rollout: { healthGates: ['deployment/missing'] } });
      expect((await blocked(gated)).waitingFor.reason).toContain('missing');
      await cancel(gated);

      const maintenanceWindows = [{ days: ['Sat'], start: '02:00', duration: '2h', timeZone: 'UTC' }];
      await done(world.slipway.apply({ spec: { ...clusterSpec(SMALL), maintenanceWindows } }));
      world.setClock('2027-01-04T12:00:00Z');
      const waiting = await patch(world);
      await world.passTime('1h');
      expect((await waiting.progress()).phase).toBe('paused');
      expect(world.changes.filter(({ kind }) => /^(update|install-patches|reboot)$/.test(kind))).toEqual([]);
      expect(await cordoned(api)).toEqual([]);
      await cancel(waiting);
    }));

  it('is held by a budget until it is forced, and still validates that node', () =>
    inCluster(stage, SMALL, async (world, api) => {
      await done(upgrade(world, { controlPlaneOnly: true }));
      await api.create(deployment('stubborn', 1), budget('never-evict', 'stubborn'));
      const operation = await upgrade(world);
      const [{ name }] = (await blocked(operation)).nodes;
      await world.inject({ name: 'update-stalls', target: name });
      await operation.force();
      await eventually('its kubelet restarts', () => world.host(name).isRestarting);
      await world.inject({ name: 'kubelet-down', target: name });
      world.lift('update-stalls');
      expect((await blocked(operation)).nodes).toMatchObject([{ name, action: 'revalidate' }]);
      expect(await cordoned(api)).toEqual([name]);
      await world.terminate(operation);
    }));

  it('that is cancelled never removes a node that fails its validation, and a rollback mends that', () =>
    inCluster(stage, SMALL, async (world, api) => {
      await done(upgrade(world, { version: PATCH_RELEASE, controlPlaneOnly: true }));
      const goOn = world.untilUpdateRestarts('web');
      const operation = await upgrade(world, { version: PATCH_RELEASE, pools: ['web'] });
      const letItEnd = await goOn;
      const [broken] = await cordoned(api);
      await world.inject({ name: 'kubelet-down', target: broken });
      letItEnd();
      await blocked(operation);
      expect(await cancel(operation)).toMatchObject({
        nodesDeleted: 0,
        left: expect.arrayContaining([expect.stringContaining(broken)]),
      });
      world.lift();
      expect(await done(world.slipway.rollback({ name: NAME }))).toMatchObject({ ...kept, nodesUpdated: 1 });
      expect(versionsOf(world, agentsOf(world))).toEqual([OLD, OLD]);
    }));

  it('of a patch release is rolled back in place, and agents that go back a minor are replaced', () =>
    inCluster(stage, THREE, async (world) => {
      await done(upgrade(world, { version: PATCH_RELEASE }));
      expect(await done(world.slipway.rollback({ name: NAME }))).toMatchObject({ ...kept, nodesUpdated: 5 });
      expect(await Promise.all(mastersIn(world.vms()).map(world.apiServerVersion))).toEqual([OLD, OLD, OLD]);
      await done(upgrade(world));
      expect(await done(world.slipway.rollback({ name: NAME }))).toMatchObject({
        nodesCreated: 2,
        nodesUpdated: 0,
      });
    }));

  it('restarts no master while another is unhealthy, even if that happens after its drain has begun', () =>
    inCluster(stage, THREE, async (world, api) => {
      await world.inject({ name: 'pods-hang', target: 'master' });
      await api.create(
        deployment('on-masters', 3, {
          tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
          nodeSelector: { 'slipway/pool': 'master' },
        }),
      );
      await api.rolledOut('on-masters');
      const operation = await upgrade(world);
      const draining = await eventually('a master drains', async () => (await cordoned(api))[0]);
      const other = mastersIn(world.vms()).find((name) => name !== draining);
      await world.inject({ name: 'etcd-down', target: other });
      world.lift('pods-hang');
      expect((await blocked(operation)).waitingFor.reason).toContain(`${other} is`);
      expect(world.changes.filter(({ kind }) => kind === 'update')).toEqual([]);
      world.lift();
      expect(await operation.result()).toMatchObject(kept);
    }));

  it('whose download fails drains nothing, and can be taken back', () =>
    inCluster(stage, SMALL, async (world, api) => {
      await world.inject({ name: 'install-fails' });
      const operation = await upgrade(world);
      expect((await blocked(operation)).waitingFor.reason).toContain('The download failed');
      expect(await cordoned(api)).toEqual([]);
      await cancel(operation);
      expect((await world.record(NAME)).pools.master.template.kubernetes.version).toBe(OLD);
    }));

  it('whose settings crash the API server blocks at one master, and a cancel puts that back', () =>
    inCluster(stage, THREE, async (world, api) => {
      const apiServer = { extraArgs: [{ name: 'no-such-flag', value: '1' }] };
      const spec = merge(clusterSpec(THREE), {
        kubernetes: { kubeadm: { clusterConfiguration: { apiServer } } },
      });
      const operation = await world.slipway.apply({ spec });
      expect((await blocked(operation)).waitingFor.reason).toContain('unknown flag');
      expect((await cancel(operation)).left).toEqual([]);
      expect(await cordoned(api)).toEqual([]);
      expect(await done(world.slipway.apply({ spec: clusterSpec(THREE) }))).toMatchObject({
        ...kept,
        nodesUpdated: 0,
      });
    }));

  it('takes each node out of the balancers of Services and puts it back, with its new kube-proxy', () =>
    inCluster(stage, SMALL, async (world, api) => {
      await api.create(...balanced('edge', 80, 'Local'));
      await api.rolledOut('edge');
      const controller = await startServiceController(world, api, NAME);
      const operation = await upgrade(world, { rollout: { canary: 1 } });
      await progressWhere(operation, 'it pauses', ({ phase }) => phase === 'paused');
      const proxies = await api.list('pods', { namespace: 'kube-system', labels: 'k8s-app=kube-proxy' });
      const onAgents = proxies.filter(({ spec }) => spec.nodeName.includes('-web-'));
      expect(onAgents.map(({ spec }) => spec.containers[0].image.split(':v')[1]).sort()).toEqual([OLD, NEW]);
      await operation.resume();
      expect(await operation.result()).toMatchObject(kept);
      expect(controller.members()).toEqual(agentsOf(world));
    }));

  it('updates each node once while the lists lag, and is known again after an adoption', () =>
    inCluster(stage, SMALL, async (world) => {
      await world.inject({ name: 'lists-lag', seconds: 600 });
      expect(await done(upgrade(world))).toMatchObject({ ...kept, nodesUpdated: 3 });
      world.lift();
      const spec = await world.slipway.get(NAME);
      await world.loseTemporal(NAME);
      await done(world.slipway.adopt({ spec }));
      expect(await done(world.slipway.apply({ spec }))).toMatchObject({ ...kept, nodesUpdated: 0 });
    }));

  it('serves a fleet', () =>
    inCluster(stage, SMALL, async (world) => {
      const vms = world.vms();
      await done(world.slipway.upgradeFleet({ version: NEW, stages: [{ clusters: [NAME] }] }));
      expect(world.vms()).toEqual(vms);
      expect(versionsOf(world, agentsOf(world))).toEqual([NEW, NEW]);
    }));
});

describe('a pool that is updated in place', () => {
  const edited = (changes) => merge(clusterSpec(SMALL), changes);

  it.each([
    [
      'settings',
      { kubernetes: { kubeadm: { kubeletConfiguration: { maxPods: 90 } } } },
      { nodesUpdated: 3, nodesCreated: 0 },
    ],
    [
      'containerd',
      { kubernetes: { components: { containerd: '2.9.9' } } },
      { nodesUpdated: 3, nodesCreated: 0 },
    ],
    ['a size', { pools: [{ size: 'Standard_D8s_v5' }] }, { nodesUpdated: 0, nodesCreated: 2 }],
    ['an option of its VMs', { azure: { trustedLaunch: false } }, { nodesUpdated: 0, nodesCreated: 4 }],
  ])('takes %s as its plan says', (_what, changes, result) =>
    inCluster(stage, SMALL, async (world) => {
      const spec = edited(changes);
      const { plan } = await done(world.slipway.apply({ spec, dryRun: true }));
      const planned = (wanted) =>
        plan.stages.flatMap(({ waves }) => waves.flat()).filter(({ action }) => action === wanted).length;
      expect({ nodesUpdated: planned('update'), nodesCreated: planned('create') }).toEqual(result);
      expect(await done(world.slipway.apply({ spec }))).toMatchObject(result);
      expect(await done(world.slipway.apply({ spec }))).toMatchObject({ ...kept, nodesUpdated: 0 });
    }),
  );

  it('keeps its nodes when their image is retired, and gets new ones only if an image is asked for', () =>
    inCluster(stage, SMALL, async (world) => {
      await world.inject({ name: 'image-withdrawn' });
      await done(world.slipway.scale({ name: NAME, by: 1 }));
      expect(await done(upgrade(world))).toMatchObject({ ...kept, nodesUpdated: 4 });
      const reimaged = await done(world.slipway.upgrade({ name: NAME, pools: ['web'], image: 'latest' }));
      expect(reimaged).toMatchObject({ nodesCreated: 2, nodesUpdated: 0 });
    }));

  it('keeps its nodes in a rollback, although its image has been retired since the upgrade', () =>
    inCluster(stage, SMALL, async (world) => {
      await done(upgrade(world, { version: PATCH_RELEASE }));
      await world.inject({ name: 'image-withdrawn' });
      await done(world.slipway.scale({ name: NAME, by: 1 }));
      expect(await done(world.slipway.rollback({ name: NAME }))).toMatchObject({ ...kept, nodesUpdated: 4 });
    }));

  it('goes on with the rollback of an image after a cancellation', () =>
    inCluster(stage, SMALL, async (world) => {
      await done(world.slipway.upgrade({ name: NAME, pools: ['web'], image: '24.04.202605120' }));
      const first = await world.slipway.rollback({ name: NAME, rollout: { canary: 1 } });
      await progressWhere(first, 'it pauses', ({ phase }) => phase === 'paused');
      await cancel(first);
      expect(await done(world.slipway.rollback({ name: NAME }))).toMatchObject({ nodesCreated: 1 });
    }));

  it('replaces a master that dies during an upgrade, although its image has been retired', () =>
    inCluster(stage, THREE, async (world) => {
      await world.inject({ name: 'image-withdrawn' });
      const operation = await upgrade(world, { masterRollout: { canary: 1 } });
      await progressWhere(operation, 'it pauses', ({ phase }) => phase === 'paused');
      await world.powerOff(mastersIn(world.vms()).find((name) => world.host(name).programs.kubelet === OLD));
      await operation.resume();
      expect(await operation.result()).toMatchObject({ nodesCreated: 1, nodesDeleted: 1, left: [] });
    }));

  it('is not taken to have the settings that a restored backup remembers', () =>
    inCluster(stage, SMALL, async (world) => {
      const withMaxPods = (maxPods) =>
        edited({ kubernetes: { kubeadm: { kubeletConfiguration: { maxPods } } } });
      await done(world.slipway.apply({ spec: withMaxPods(90) }));
      const { backup } = await done(world.slipway.backup({ name: NAME }));
      await done(world.slipway.apply({ spec: withMaxPods(80) }));
      await world.powerOff(mastersIn(world.vms())[0]);
      await done(world.slipway.restore({ name: NAME, confirm: NAME, backup: backup.id }));
      expect(await done(world.slipway.apply({ spec: withMaxPods(90) }))).toMatchObject({ nodesUpdated: 3 });
    }));

  it('replaces a node that is named', () =>
    inCluster(stage, SMALL, async (world) => {
      const result = await done(world.slipway.upgrade({ name: NAME, nodes: [agentsOf(world)[0]] }));
      expect(result).toMatchObject({ nodesCreated: 1, nodesDeleted: 1, nodesUpdated: 0 });
    }));
});

describe('a patch', () => {
  const reboots = (world) =>
    world.changes.filter(({ kind }) => kind === 'reboot').map(({ target }) => target);

  it('goes from the gateway to the agents, as its plan says, and drains no node that needs nothing', () =>
    inCluster(stage, { agents: 2 }, async (world) => {
      const { plan } = await done(patch(world, { dryRun: true }));
      expect(await done(patch(world))).toMatchObject({ ...kept, nodesUpdated: 3 });
      expect(reboots(world)).toEqual(
        plan.stages.flatMap(({ waves }) => waves.flat().map(({ node }) => node)),
      );
      expect(reboots(world).map((name) => name.split('-')[1])).toEqual(['gateway', 'master', 'web', 'web']);
      const { length } = world.changes;
      expect(await done(patch(world))).toMatchObject({ nodesUpdated: 0 });
      expect(world.changes.slice(length).filter(({ kind }) => /nodes|eviction|reboot/.test(kind))).toEqual(
        [],
      );
    }));

  it('reboots never, or always, if it is told to', () =>
    inCluster(stage, { agents: 2 }, async (world) => {
      const nodes = [agentsOf(world)[0]];
      await done(patch(world, { reboot: 'never' }));
      expect(reboots(world)).toEqual([]);
      await done(patch(world, { nodes }));
      await done(patch(world, { nodes, reboot: 'always' }));
      expect(reboots(world)).toEqual([...nodes, ...nodes]);
    }));

  it('of named nodes has no canary', () =>
    inCluster(stage, { agents: 2 }, async (world) => {
      const input = { nodes: [agentsOf(world)[0]], rollout: { canary: 1 } };
      expect(await done(patch(world, input))).toMatchObject({ nodesUpdated: 1 });
    }));

  it('that was cut short is finished by another operation without a reboot', () =>
    inCluster(stage, { agents: 2 }, async (world, api) => {
      await world.inject({ name: 'pods-hang' });
      const operation = await patch(world, { pools: ['web'], reboot: 'never' });
      await eventually('it drains', async () => (await cordoned(api))[0]);
      await world.inject({ name: 'install-fails' });
      world.lift('pods-hang');
      expect((await blocked(operation)).waitingFor.reason).toContain('installation of packages');
      await world.terminate(operation);
      world.lift();
      expect(await done(world.slipway.scale({ name: NAME, count: 2 }))).toMatchObject({ nodesUpdated: 1 });
      expect(reboots(world)).toEqual([]);
    }));

  it.each(['master', 'web'])('blocks on a %s that does not come back, and touches no other', (pool) =>
    inCluster(stage, THREE, async (world) => {
      await world.inject({ name: 'reboot-hangs', target: pool });
      const operation = await patch(world, { pools: [pool] });
      expect((await blocked(operation)).waitingFor.reason).toContain('come back from a reboot');
      await world.passTime('1h');
      expect(reboots(world)).toHaveLength(1);
      world.lift();
      expect(await operation.result()).toMatchObject(kept);
      expect(new Set(reboots(world)).size).toBe(reboots(world).length);
    }),
  );

  it('replaces a host that does not come back once its VM is stopped', () =>
    inCluster(stage, THREE, async (world) => {
      const [lost] = mastersIn(world.vms());
      await world.inject({ name: 'reboot-hangs', target: lost });
      const operation = await patch(world);
      await blocked(operation);
      await world.powerOff(lost);
      expect(await operation.result()).toMatchObject({ nodesCreated: 1, nodesDeleted: 1, left: [] });
    }));

  it('leaves an unfinished upgrade as it is', () =>
    inCluster(stage, { agents: 2 }, async (world) => {
      const operation = await upgrade(world, { rollout: { canary: 1 } });
      await progressWhere(operation, 'it pauses', ({ phase }) => phase === 'paused');
      await cancel(operation);
      const { pools } = await world.record(NAME);
      expect(await done(patch(world))).toMatchObject(kept);
      expect(versionsOf(world, agentsOf(world))).toEqual([OLD, NEW]);
      expect((await world.record(NAME)).pools).toEqual(pools);
    }));

  it('serves plain hosts, and runs none of their scripts', () =>
    stage.inWorld({}, async (world) => {
      await done(world.slipway.create({ spec: plainSpec({ name: NAME, masters: { count: 1 } }) }));
      const { length } = world.changes;
      expect(await done(patch(world))).toMatchObject(kept);
      expect(reboots(world).sort()).toEqual(world.vms());
      expect(world.changes.slice(length).filter(({ kind }) => kind === 'run-once')).toEqual([]);
      await expect(
        done(world.slipway.upgrade({ name: NAME, image: 'latest', rollout: { strategy: 'inPlace' } })),
      ).rejects.toThrow('needs Kubernetes');
    }));
});
