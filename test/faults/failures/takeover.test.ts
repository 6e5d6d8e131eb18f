import { LostReply } from '../../../src/simulator/changes';
import { clusterSnapshot, inCluster, NAME, ownSpec } from '../../scenarios/harness/clusters';
import { NEW } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually } from '../../support/eventually';

// The simulator builds no cluster by hand, so these take over one that Slipway has released.

const stage = useSimulation();
const OWN = { masters: 'abc', agents: 'mn' };

const resultOf = async (operation) => (await operation).result();
const release = (world) => world.slipway.release({ name: NAME, confirm: NAME });
const adopt = (world, more = {}) => world.slipway.adopt({ spec: ownSpec(world, OWN), ...more });
const claimed = (world) =>
  Object.values(world.simulator.state.site.hosts).filter(({ own }) => own.claim).length;
const kindsOf = ({ changes }) => [...new Set(changes.map(({ kind }) => kind))];

async function inReleased(use, onChange = undefined) {
  const from = await stage.once('released', async () =>
    stage.inWorld({ from: await clusterSnapshot(stage, { own: OWN }) }, async (world) => {
      await resultOf(release(world));
      return { ...(await world.snapshot()), records: [] };
    }),
  );
  return stage.inWorld({ from, onChange }, use);
}

it('a release ends every claim, the schedules and the record, and touches no node', () =>
  inCluster(stage, { own: OWN }, async (world) => {
    expect((await resultOf(release(world))).left).toEqual([
      expect.stringContaining('/usr/local'),
      expect.stringContaining('slipway-*'),
    ]);
    expect(claimed(world)).toBe(0);
    expect(await world.schedulesOf(NAME)).toEqual([]);
    expect(kindsOf(world).filter((kind) => !/^(mark|release|PATCH nodes)$/.test(kind))).toEqual([]);
    await expect(world.slipway.status(NAME)).rejects.toMatchObject({ code: 'ClusterNotFound' });
  }));

it('a cluster on Azure is not released', () =>
  inCluster(stage, {}, async (world) => {
    await expect(resultOf(release(world))).rejects.toThrow('only a cluster on hosts of your own');
    expect((await world.record(NAME)).unfinished).toBeUndefined();
  }));

it('a release waits for a silent host, and keeps other operations out until it has finished', () =>
  inCluster(stage, { own: OWN }, async (world) => {
    await world.inject({ name: 'power-off', target: 'prod-web-n' });
    const operation = await release(world);
    await blocked(operation);
    await operation.cancel();
    await expect(operation.result()).rejects.toThrow();
    await expect(resultOf(world.slipway.apply({ spec: ownSpec(world, OWN) }))).rejects.toThrow(
      'partly released',
    );
    await expect(resultOf(world.slipway.delete({ name: NAME, confirm: NAME }))).rejects.toThrow(
      'partly released',
    );
    await world.inject({ name: 'power-on', target: 'prod-web-n' });
    await resultOf(release(world));
    expect(claimed(world)).toBe(0);
  }));

it('a takeover backs up before it labels, and the cluster can then be upgraded', () =>
  inReleased(async (world) => {
    await resultOf(adopt(world));
    const kinds = kindsOf(world);
    expect(kinds.indexOf('PATCH nodes')).toBeGreaterThan(kinds.indexOf('read-snapshot'));
    expect(await world.slipway.backups(NAME)).toMatchObject([{ kind: 'adopt' }]);
    expect(await world.slipway.status(NAME)).toMatchObject({ state: 'Nominal' });
    expect(await resultOf(world.slipway.upgrade({ name: NAME, version: NEW }))).toMatchObject({
      nodesUpdated: 5,
      nodesCreated: 0,
    });
  }));

it('its delete needs a confirmation of its own, also after the record is lost and rebuilt', () =>
  inReleased(async (world) => {
    await resultOf(adopt(world));
    const remove = (more = {}) => resultOf(world.slipway.delete({ name: NAME, confirm: NAME, ...more }));
    await expect(remove()).rejects.toThrow('--delete-taken-over');
    await world.loseTemporal(NAME);
    await resultOf(adopt(world));
    await expect(remove()).rejects.toThrow('--delete-taken-over');
    expect(claimed(world)).toBe(5);
    await remove({ deleteTakenOver: true });
    expect(claimed(world)).toBe(0);
  }));

it('a spec that does not describe the cluster is refused, with nothing changed', () =>
  inReleased(async (world) => {
    const spec = {
      ...ownSpec(world, { ...OWN, agents: 'm' }),
      kubernetes: { version: NEW },
      network: { podCidr: '10.0.0.0/16' },
    };
    const { message } = await resultOf(world.slipway.adopt({ spec })).catch((error) => error);
    for (const part of [
      'does not list node prod-web-n',
      `runs 1.32.3, and not ${NEW}`,
      'network.podCidr must be',
    ])
      expect(message).toContain(part);
    expect(world.changes).toEqual([]);
  }));

it('an edit by hand stops a takeover and an upgrade, until its check is named or an apply explains it', () =>
  inReleased(async (world) => {
    for (const letter of 'abc') world.host(`prod-master-${letter}`).own.handEdits = ['--event-ttl=2h'];
    await expect(resultOf(adopt(world, { skipChecks: 'all' }))).rejects.toThrow(
      'flag --event-ttl is "2h", and would be lost',
    );
    expect(world.changes).toEqual([]);
    await resultOf(adopt(world, { skipChecks: ['hand-edits'] }));

    const upgrade = await world.slipway.upgrade({ name: NAME, version: NEW, force: true });
    expect(JSON.stringify(await blocked(upgrade))).toContain('--event-ttl');
    await upgrade.cancel();
    await expect(upgrade.result()).rejects.toThrow();
    expect(kindsOf(world)).not.toContain('update');

    const spec = ownSpec(world, OWN);
    spec.kubernetes.kubeadm = {
      clusterConfiguration: { apiServer: { extraArgs: [{ name: 'event-ttl', value: '2h' }] } },
    };
    expect(await resultOf(world.slipway.apply({ spec }))).toMatchObject({ nodesUpdated: 3 });
  }));

it("a restore of the takeover's own backup gives the agents their labels again", () =>
  inReleased(async (world) => {
    const [cluster] = Object.values(world.simulator.state.site.clusters);
    for (const node of Object.values(cluster.objects.nodes)) delete node.metadata.labels['slipway/pool'];
    await resultOf(adopt(world));
    for (const letter of 'abc') {
      await world.inject({ name: 'power-off', target: `prod-master-${letter}` });
      await world.confirmDead(NAME, `prod-master-${letter}`);
    }
    await resultOf(
      world.slipway.restore({ name: NAME, confirm: NAME, spec: ownSpec(world, { ...OWN, masters: 'def' }) }),
    );
    expect(await (await world.apiFor(NAME)).list('nodes', { labels: 'slipway/pool=web' })).toHaveLength(2);
  }));

it('Secrets are encrypted once an apply turns the secure defaults on, and no rollback turns them off', () =>
  stage.inWorld({}, async (world) => {
    const spec = ownSpec(world, OWN);
    await resultOf(
      world.slipway.create({ spec: { ...spec, kubernetes: { ...spec.kubernetes, secureDefaults: false } } }),
    );
    await (
      await world.apiFor(NAME)
    ).create({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'precious' }, data: {} });
    expect(await world.plainTextInEtcd()).toContain('default/precious');
    expect((await world.slipway.status(NAME)).missingProtections.map(({ name }) => name)).toContain(
      'secure-defaults',
    );
    await expect(resultOf(world.slipway.rotateEncryptionKey({ name: NAME }))).rejects.toThrow(
      'secureDefaults: true',
    );

    expect(await resultOf(world.slipway.apply({ spec }))).toMatchObject({ nodesUpdated: 5 });
    expect(await world.plainTextInEtcd()).toEqual([]);
    expect((await world.slipway.status(NAME)).missingProtections).toEqual([]);
    const { pools } = await world.record(NAME);
    expect(Object.values(pools).flatMap(({ previousTemplate }) => previousTemplate ?? [])).toEqual([]);
  }));

it('a cancelled takeover lets go again', () => {
  let world;
  const onChange = ({ kind }) =>
    kind === 'take-over' && world.inject({ name: 'commands-hang', target: 'prod-web-n' });
  return inReleased(async (started) => {
    world = started;
    const operation = await adopt(world);
    await blocked(operation);
    await operation.cancel();
    await world.lift('commands-hang');
    await expect(operation.result()).rejects.toThrow();
    expect(claimed(world)).toBe(0);
    await expect(world.slipway.status(NAME)).rejects.toMatchObject({ code: 'ClusterNotFound' });
  }, onChange);
});

describe.each(['crash', 'abandon', 'lose the record'])('at every change, %s', (how) => {
  /** Runs `start` once for each of its changes, and interrupts it there. */
  async function atEveryChange(inWorld, start, expectEnd) {
    for (let point = 1, reached = true; reached; point++) {
      let [world, running, isOver] = [];
      reached = false;
      const onChange = async () => {
        if (isOver || world.changes.length !== point) return;
        if (how !== 'crash') await world.terminate(await running);
        if (how === 'lose the record') await world.loseTemporal(NAME);
        reached = true;
        world.worker.restart();
        throw new LostReply();
      };
      await inWorld(async (started) => {
        world = started;
        running = start(world);
        await resultOf(running).catch(() => eventually('the point is reached', () => reached));
        if (reached && how !== 'crash') await resultOf(start(world));
        isOver = true;
        await expectEnd(world);
        if (!reached) expect(point).toBeGreaterThan(10);
      }, onChange);
    }
  }

  it('a takeover ends whole', () =>
    atEveryChange(inReleased, adopt, async (world) => {
      expect(claimed(world)).toBe(5);
      expect(await world.record(NAME)).toMatchObject({ wasTakenOver: true });
      expect(await world.slipway.backups(NAME)).not.toEqual([]);
      expect(await world.slipway.status(NAME)).toMatchObject({ state: 'Nominal' });
    }));

  if (how !== 'lose the record')
    it('a release ends whole', async () => {
      const from = await clusterSnapshot(stage, { own: OWN });
      await atEveryChange(
        (use, onChange) => stage.inWorld({ from, onChange }, use),
        release,
        (world) => expect(claimed(world)).toBe(0),
      );
    });
});
