import { newSshKey, publicKeyOf } from '../../../src/simulator/hosts/ssh-keys';
import { inCluster, NAME, ownSpec } from '../../scenarios/harness/clusters';
import { touchesCluster } from '../../scenarios/harness/world';
import { NEW } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually } from '../../support/eventually';
import { localVolume } from '../../support/workloads';

const stage = useSimulation();
const OWN = { masters: 'abc', agents: 'mn' };
const inOwn = (use, own = OWN) => inCluster(stage, { own }, use);

const apply = (world, own = {}) =>
  world.slipway.apply({ spec: ownSpec(world, { ...OWN, ...own }), confirm: NAME });
const resultOf = async (operation) => (await operation).result();
const reasonOf = async (operation) => Object.values((await blocked(operation)).waitingFor).join(' ');
const namesIn = async (api) =>
  (await api.list('nodes'))
    .map(({ metadata }) => metadata.name.at(-1))
    .sort()
    .join('');
const claimed = (world) =>
  Object.values(world.simulator.state.site.hosts)
    .flatMap(({ computerName, own }) => (own.claim ? computerName.at(-1) : []))
    .sort()
    .join('');

it('a create trusts no key on first sight, refuses a host that is in use, and changes nothing', () =>
  stage.inWorld({}, async (world) => {
    const spec = ownSpec(world, OWN);
    const [first, second] = spec.masters.hosts;
    const presented = first.hostKey;
    delete first.hostKey;
    second.hostKey = publicKeyOf(newSshKey());
    world.host('prod-web-m').own.isInUse = true;
    const { message } = await resultOf(world.slipway.create({ spec })).catch((error) => error);
    expect(message).toContain(`no hostKey for host prod-master-a, which presents ${presented}`);
    expect(message).toContain('does not have the SSH key that is pinned to prod-master-b');
    expect(message).toContain('prod-web-m is in use');

    const skipping = world.slipway.create({ spec: ownSpec(world, OWN), skipChecks: ['all', 'host-in-use'] });
    await expect(resultOf(skipping)).rejects.toThrow('Nothing skips this check');
    expect(world.changes).toEqual([]);
  }));

it('a cancelled create gives every host back', () =>
  stage.inWorld({}, async (world) => {
    await world.inject({ name: 'join-fails', target: 'web', step: 'start' });
    const create = await world.slipway.create({ spec: ownSpec(world, OWN) });
    await blocked(create);
    await create.cancel();
    await expect(create.result()).rejects.toThrow();
    expect(claimed(world)).toBe('');
  }));

it('a silent master keeps its vote, whatever is forced, until a person confirms its death', () =>
  inOwn(async (world, api) => {
    await expect(world.confirmDead(NAME, 'prod-master-b')).rejects.toThrow('answers, and so is not dead');
    await expect(world.confirmDead(NAME, 'constructor')).rejects.toThrow('has no node');
    await world.inject({ name: 'power-off', target: 'prod-master-b' });
    const operation = await apply(world, { masters: 'acd' });
    expect(await reasonOf(operation)).toContain('slipway confirm-dead prod prod-master-b');
    await operation.force({ all: true });
    await world.passTime('20m');
    expect(await reasonOf(operation)).toContain('confirm-dead');
    expect(world.changes.filter(({ kind }) => kind === 'etcd-remove')).toEqual([]);

    await world.confirmDead(NAME, 'prod-master-b');
    expect((await operation.result()).left).toEqual([expect.stringContaining('uninstall.sh')]);
    expect(await namesIn(api)).toBe('acdmn');
  }));

it("an apply of kube-proxy's settings restarts it on each node, as it reads them only once", () =>
  inOwn(async (world, api) => {
    const proxies = async () =>
      (await api.list('pods', { namespace: 'kube-system', labels: 'k8s-app=kube-proxy' })).map(
        ({ metadata }) => metadata.uid,
      );
    const before = await proxies();
    const spec = ownSpec(world, OWN);
    spec.kubernetes.kubeadm = { kubeProxyConfiguration: { iptables: { minSyncPeriod: '2s' } } };
    await resultOf(world.slipway.apply({ spec }));
    expect((await proxies()).filter((uid) => !before.includes(uid))).toHaveLength(5);
  }));

it('a confirmation lapses when its host answers again', () =>
  inOwn(async (world, api) => {
    await world.inject({ name: 'power-off', target: 'prod-master-b' });
    await world.confirmDead(NAME, 'prod-master-b');
    await world.inject({ name: 'power-on', target: 'prod-master-b' });
    expect(await resultOf(apply(world))).toMatchObject({ nodesDeleted: 0 });
    expect((await world.record(NAME)).claims['prod-master-b'].isDead).toBe(false);
    expect(await namesIn(api)).toBe('abcmn');
  }));

it('a master that was given up and has come back is reset before it joins again, and its data is kept', () =>
  inOwn(async (world, api) => {
    await world.inject({ name: 'power-off', target: 'prod-master-b' });
    await world.confirmDead(NAME, 'prod-master-b');
    await resultOf(apply(world, { masters: 'acd' }));
    await world.inject({ name: 'power-on', target: 'prod-master-b' });
    expect((await resultOf(apply(world))).warnings).toEqual([expect.stringContaining('slipway-kept')]);
    expect(await namesIn(api)).toBe('abcmn');
  }));

it('a host that another cluster has taken meanwhile is neither asked about this one nor reset', () =>
  inOwn(async (world, api) => {
    const host = world.host('prod-web-n');
    delete host.setup;
    Object.assign(host.own.claim, { id: 'theirs', cluster: 'other' });
    await eventually(
      'its Node is silent',
      async () => (await world.slipway.nodes(NAME, { ready: false })).length > 0,
    );
    await resultOf(apply(world, { agents: 'm' }));
    expect(
      world.changes.filter(({ channel, target }) => channel === 'ssh' && target === 'prod-web-n'),
    ).toEqual([]);
    expect([host.own.claim.id, await namesIn(api)]).toEqual(['theirs', 'abcm']);
  }));

it('an apply removes exactly the host that it drops, only when confirmed, and not one with a local volume', () =>
  inOwn(async (world, api) => {
    const spec = ownSpec(world, { ...OWN, agents: 'n' });
    await expect(resultOf(world.slipway.apply({ spec }))).rejects.toThrow('takes host prod-web-m out');
    await api.create(localVolume('data', 'prod-web-m'));
    const operation = await apply(world, { agents: 'n' });
    expect(await reasonOf(operation)).toContain('PersistentVolume');
    await operation.force({ node: 'prod-web-m', loseData: true });
    await operation.result();
    expect(claimed(world)).toBe('abcn');
  }));

it('a cancelled apply does not live on: the next operation removes no host for it', () =>
  inOwn(async (world) => {
    await world.inject({ name: 'eviction-refused' });
    const operation = await apply(world, { agents: 'n' });
    await blocked(operation);
    await operation.cancel();
    await expect(operation.result()).rejects.toThrow();
    world.lift();
    await resultOf(world.slipway.upgrade({ name: NAME, version: NEW }));
    expect(claimed(world)).toBe('abcmn');
  }));

it('grows from one master to three and shrinks again', () =>
  inOwn(async (world, api) => {
    await resultOf(apply(world, { agents: 'm' }));
    expect(await namesIn(api)).toBe('abcm');
    await resultOf(apply(world, { masters: 'b', agents: 'm' }));
    expect([await namesIn(api), claimed(world)]).toEqual(['bm', 'bm']);
  }, {}));

it('an agent that was away while its only master moved is caught up', () =>
  inOwn(
    async (world) => {
      await world.inject({ name: 'power-off', target: 'prod-web-n' });
      await world.passTime('10m');
      const operation = await apply(world, { masters: 'b' });
      await eventually('the old master is gone', () => !claimed(world).includes('a'));
      await world.inject({ name: 'power-on', target: 'prod-web-n' });
      await operation.result();
      expect((await world.slipway.status(NAME)).state).toBe('Nominal');
    },
    { agents: 'mn' },
  ));

it('a named node is rebuilt on its own host, but never the only master', () =>
  inOwn(
    async (world) => {
      const rebuild = (node) => resultOf(world.slipway.upgrade({ name: NAME, nodes: [node] }));
      expect(await rebuild('prod-web-m')).toMatchObject({ nodesCreated: 1, nodesDeleted: 1 });
      await expect(rebuild('prod-master-a')).rejects.toThrow("etcd's only copy");
    },
    { agents: 'mn' },
  ));

it('refuses what hosts cannot do, and a host that changes its pool', () =>
  inOwn(async (world) => {
    for (const operation of [world.slipway.stop, world.slipway.start])
      await expect(resultOf(operation({ name: NAME }))).rejects.toThrow('cannot switch');
    await expect(resultOf(world.slipway.scale({ name: NAME, count: 3 }))).rejects.toThrow('apply');
    const spec = ownSpec(world, OWN);
    spec.pools.push({ name: 'batch', hosts: spec.pools[0].hosts.splice(1) });
    await expect(resultOf(world.slipway.apply({ spec, confirm: NAME }))).rejects.toThrow(
      'pool of host prod-web-n cannot change',
    );
    expect(world.changes.filter(touchesCluster)).toEqual([]);
  }));

it('takes new keys for all of its hosts in one apply', () =>
  inOwn(async (world) => {
    for (const host of Object.values(world.simulator.state.site.hosts)) host.hostKey = newSshKey();
    await world.inject({ name: 'cut-connections' });
    expect(await resultOf(apply(world))).toMatchObject({ nodesCreated: 0, nodesDeleted: 0 });
    expect((await world.slipway.status(NAME)).state).toBe('Nominal');
  }));

it('an older copy of the record changes nothing, until an adopt from a spec that lists every host', () =>
  inOwn(async (world) => {
    const copy = await world.record(NAME);
    await resultOf(apply(world, { agents: 'mno' }));
    await world.conclude();
    await world.putBackRecord(copy);
    world.disown(NAME);
    await expect(resultOf(apply(world))).rejects.toMatchObject({ code: 'NotOwner' });
    await expect(resultOf(world.slipway.adopt({ spec: ownSpec(world, OWN) }))).rejects.toThrow('prod-web-o');
    await resultOf(world.slipway.adopt({ spec: ownSpec(world, { ...OWN, agents: 'mno' }) }));
    expect(await resultOf(apply(world, { agents: 'mno' }))).toMatchObject({
      nodesCreated: 0,
      nodesDeleted: 0,
      nodesUpdated: 0,
    });
  }));

it('a delete waits for a silent host until that is confirmed dead', () =>
  inOwn(async (world) => {
    await world.inject({ name: 'power-off', target: 'prod-web-n' });
    const operation = await world.slipway.delete({ name: NAME, confirm: NAME });
    expect(await reasonOf(operation)).toContain('slipway confirm-dead prod prod-web-n');
    await world.confirmDead(NAME, 'prod-web-n');
    expect((await operation.result()).left).toEqual([expect.stringContaining('prod-web-n')]);
    expect(claimed(world)).toBe('n');
  }));

it('a cancelled apply keeps the new host keys', () =>
  inOwn(async (world) => {
    for (const letter of OWN.masters) world.host(`prod-master-${letter}`).hostKey = newSshKey();
    for (const name of ['cut-connections', 'eviction-refused']) await world.inject({ name });
    const operation = await apply(world, { agents: 'n' });
    expect(await reasonOf(operation)).toContain('disruption budget');
    await operation.cancel();
    await expect(operation.result()).rejects.toThrow();
    expect((await world.slipway.status(NAME)).state).toBe('Nominal');
  }));

it('a restore begins on a host that answers, and rebuilds an agent that has joined again since the backup', () =>
  inOwn(async (world, api) => {
    const { backup } = await resultOf(world.slipway.backup({ name: NAME }));
    await resultOf(world.slipway.upgrade({ name: NAME, nodes: ['prod-web-m'] }));
    await world.inject({ name: 'power-off', target: 'prod-master-a' });
    await world.confirmDead(NAME, 'prod-master-a');
    await world.inject({ name: 'etcd-down', target: 'prod-master-c' });
    const before = world.changes.length;
    const since = (wanted) =>
      world.changes.slice(before).flatMap(({ kind, target }) => (kind === wanted ? target : []));

    const restore = await world.slipway.restore({ name: NAME, confirm: NAME, backup: backup.id });
    await eventually('the first master is restored', () => since('restore').length > 0);
    expect(since('restore')).toEqual(['prod-master-b']);
    world.lift();
    await world.inject({ name: 'power-on', target: 'prod-master-a' });
    await restore.result();
    expect(since('claim').sort()).toEqual(['prod-master-a', 'prod-master-b', 'prod-master-c', 'prod-web-m']);
    expect(await namesIn(api)).toBe('abcmn');
  }));

it('a restore that is cancelled after it has reset the only master does not advise a start', () =>
  inOwn(async (world) => {
    await world.inject({ name: 'etcd-down' });
    const restore = await world.slipway.restore({ name: NAME, confirm: NAME });
    await world.inject({ name: 'install-fails' });
    await blocked(restore);
    await restore.cancel();
    await expect(restore.result()).rejects.toThrow();
    const { left } = await restore.progress();
    expect(left.join()).toContain('Run restore again');
    expect(left.join()).not.toContain('slipway start');
    world.lift();
    await resultOf(world.slipway.restore({ name: NAME, confirm: NAME }));
    expect((await world.slipway.status(NAME)).state).toBe('Nominal');
  }, {}));

it('plain hosts are not adopted while one is silent, as that would pass for half made', () =>
  stage.inWorld({}, async (world) => {
    const spec = { ...ownSpec(world), kubernetes: undefined, flavor: 'boh' };
    await resultOf(world.slipway.create({ spec }));
    await world.loseTemporal(NAME);
    await world.inject({ name: 'power-off', target: 'prod-web-m' });
    await expect(resultOf(world.slipway.adopt({ spec }))).rejects.toThrow('every host must answer');
    await world.inject({ name: 'power-on', target: 'prod-web-m' });
    await resultOf(world.slipway.adopt({ spec }));
    expect(await resultOf(world.slipway.apply({ spec }))).toMatchObject({ nodesCreated: 0, nodesDeleted: 0 });
  }));

it('an apply of what get prints changes nothing', () =>
  inOwn(async (world) => {
    expect(await resultOf(world.slipway.apply({ spec: await world.slipway.get(NAME) }))).toMatchObject({
      changes: [],
    });
    expect(world.changes.filter(touchesCluster)).toEqual([]);
  }));

describe.each([
  ['prod-web-n', { agents: 'm' }, 'abcm'],
  ['prod-master-b', { masters: 'a' }, 'amn'],
])('an apply drops the dead %s without a successor', (node, wanted, remaining) =>
  it.each(['before', 'during'])('with the confirmation %s it', (when) =>
    inOwn(async (world, api) => {
      await world.inject({ name: 'power-off', target: node });
      if (when === 'before') await world.confirmDead(NAME, node);
      const operation = await apply(world, wanted);
      if (when === 'during') await blocked(operation).then(() => world.confirmDead(NAME, node));
      expect(await operation.result()).toMatchObject({ nodesCreated: 0 });
      expect(await namesIn(api)).toBe(remaining);
    }),
  ),
);
