import merge from 'lodash/merge';
import { bootCommandIn } from '../../../src/simulator/hosts/boot';
import { clusterSpec, inCluster, NAME } from '../../scenarios/harness/clusters';
import { mastersIn, unpacked } from '../../scenarios/shared/checks';
import { NEW } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { deployment } from '../../support/workloads';

const stage = useSimulation();
const done = async (operation) => (await operation).result();
const agentsOf = (world) => world.vms().filter((name) => name.includes('-web-'));
const upgrade = (world, input = {}) => world.slipway.upgrade({ name: NAME, version: NEW, ...input });

describe('a new VM', () => {
  const PRIVATE = 'for-root-alone';
  const privateFile = (path) => ({ files: [{ path, content: PRIVATE, mode: '0600' }] });
  const large = Array.from({ length: 30_000 }, (_, index) =>
    Math.floor(1e3 * Math.sin(index) ** 2 * 46.6).toString(36),
  );

  it.each([
    ['prepares itself at boot', { files: [{ path: '/etc/motd', content: 'Hello' }] }, 'prepare-at-boot'],
    ['only downloads at boot if a file is private', privateFile('/etc/shop/token'), 'download-at-boot'],
    [
      'waits for the worker if apt needs a private file',
      privateFile('/etc/apt/auth.conf.d/shop.conf'),
      undefined,
    ],
    [
      'waits for the worker if its files are too large',
      { files: [{ path: '/etc/big', content: large.join('') }] },
      undefined,
    ],
  ])('%s', (_title, hostConfiguration, verb) =>
    stage.inWorld({}, async (world) => {
      await done(world.slipway.create({ spec: merge(clusterSpec({}), { hostConfiguration }) }));
      const { customData, files } = world.host(agentsOf(world)[0]);
      expect(bootCommandIn(customData)?.verb).toBe(verb);
      expect(unpacked(customData)).not.toContain(PRIVATE);
      const [{ path, content }] = hostConfiguration.files;
      expect(files[path]).toBe(content);
    }),
  );
});

it("custom data has neither the cloud provider's password nor the control plane's environment", () =>
  stage.inWorld({}, async (world) => {
    const extraEnvs = [{ name: 'HTTPS_PROXY', value: 'http://me:hunter2@proxy.example.com' }];
    const spec = merge(clusterSpec({}), {
      azure: {
        identity: `/subscriptions/${world.azure.subscriptionId}/resourceGroups/ids/providers/Microsoft.ManagedIdentity/userAssignedIdentities/k8s`,
      },
      cloudProvider: { config: { aadClientSecret: 'hunter2' } },
      kubernetes: { kubeadm: { clusterConfiguration: { apiServer: { extraEnvs } } } },
    });
    await done(world.slipway.create({ spec }));
    const { files, customData } = world.host(mastersIn(world.vms())[0]);
    expect(JSON.stringify(files)).toContain('hunter2');
    expect(unpacked(customData)).not.toContain('hunter2');
    await done(world.slipway.apply({ spec: { ...spec, cloudProvider: undefined }, confirm: NAME }));
    const replaced = world.host(mastersIn(world.vms())[0]).customData;
    expect(bootCommandIn(replaced).verb).toBe('prepare-at-boot');
    expect(unpacked(replaced)).not.toContain('hunter2');
  }));

it('a patch reboots no master while an agent cannot download', () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'install-fails', target: agentsOf(world)[0] });
    const operation = await world.slipway.patch({ name: NAME });
    expect(await blocked(operation)).toMatchObject({
      stage: expect.stringContaining('Download'),
      nodesUpdated: 0,
    });
    world.lift();
    await operation.result();
  }));

it("a create makes every VM while its gateway's is being made", () =>
  stage.inWorld({ timing: { slowness: 1 } }, async (world) => {
    await done(world.slipway.create({ spec: clusterSpec({ masters: 3, agents: 2 }) }));
    const kinds = world
      .writes()
      .flatMap(({ method, path }) => (/virtualMachines\/[^/]+(\/runCommand)?$/.test(path) ? method : []));
    expect(kinds.slice(0, 7)).toEqual([...Array(6).fill('PUT'), 'POST']);
  }));

it('a scale from one master to three makes both at once', () =>
  inCluster(stage, {}, async (world) => {
    const letJoinsEnd = await world.prolong('join', 'master');
    const scale = await world.slipway.scale({ name: NAME, pool: 'master', count: 3 });
    await progressWhere(scale, 'a master joins', ({ nodes }) => nodes.some(({ step }) => step === 'join'));
    expect(mastersIn(world.vms())).toHaveLength(3);
    letJoinsEnd();
    await scale.result();
  }));

it('a master that is switched off while it waits for its turn is replaced', () =>
  inCluster(stage, { masters: 3 }, async (world) => {
    const letJoinsEnd = await world.prolong('join', 'master');
    const operation = await upgrade(world);
    const { nodes } = await progressWhere(
      operation,
      'only a join runs',
      ({ nodes }) => nodes.map(({ step }) => step).join() === 'join',
    );
    const waiting = mastersIn(world.vms()).findLast((name) => name !== nodes[0].name);
    await world.powerOff(waiting);
    letJoinsEnd();
    expect(await operation.result()).toMatchObject({ left: [] });
    expect(world.vms()).not.toContain(waiting);
  }));

it('no master begins to join while the join of a terminated run may still be going on', () =>
  inCluster(stage, { masters: 3 }, async (world) => {
    await world.inject({ name: 'commands-hang', target: 'master-2-1' });
    await world.inject({ name: 'join-stalls', target: 'master', step: 'start' });
    const joining = async (operation) => {
      const isJoin = ({ step }) => step === 'join';
      return (await progressWhere(operation, 'a master joins', ({ nodes }) => nodes.some(isJoin))).nodes.find(
        isJoin,
      ).name;
    };
    const first = await upgrade(world);
    const begun = await joining(first);
    expect(begun).not.toMatch(/-2-1$/);
    await eventually('kubeadm runs', () => world.isJoining(begun));
    await world.terminate(first);
    world.lift('commands-hang');
    const second = await upgrade(world);
    expect(await joining(second)).toBe(begun);
    world.lift();
    await second.result();
  }));

it("a spare pulls the images of its predecessor's DaemonSets before its turn", () =>
  inCluster(stage, {}, async (world, api) => {
    const daemon = (name, podSpec = {}) => ({
      ...deployment(name, undefined, { containers: [{ name, image: `example.com/${name}:1` }], ...podSpec }),
      kind: 'DaemonSet',
    });
    await api.create(daemon('logs'), daemon('private', { imagePullSecrets: [{ name: 'login' }] }));
    await done(upgrade(world));
    const images = world.host(agentsOf(world)[0]).pulledAhead;
    expect(images).toContain('example.com/logs:1');
    expect(images.join()).not.toMatch(/private|kube-proxy/);
  }));

it('an upgrade in place drains no master while an agent cannot download, unless it is forced to', () =>
  inCluster(stage, { inPlace: true, agents: 2 }, async (world, api) => {
    await world.inject({ name: 'install-fails', target: agentsOf(world)[0] });
    const operation = await upgrade(world);
    expect(await blocked(operation)).toMatchObject({
      stage: expect.stringContaining('Download'),
      waitingFor: { reason: expect.stringContaining(agentsOf(world)[0]), forcible: true },
    });
    expect((await api.list('nodes')).filter(({ spec }) => spec.unschedulable)).toEqual([]);
    await operation.force();
    await eventually('the master is updated', async () => (await operation.progress()).nodesUpdated > 0);
    world.lift();
    expect(await operation.result()).toMatchObject({ nodesUpdated: 3 });
  }));

it('a status reads no VM singly, and still shows one that is off', () =>
  inCluster(stage, { masters: 3, agents: 2 }, async (world) => {
    const [off] = agentsOf(world);
    await world.powerOff(off);
    const before = world.azure.requests.length;
    const { nodes } = await world.slipway.status(NAME);
    expect(nodes.filter(({ vm }) => vm !== 'running')).toMatchObject([{ name: off, vm: 'stopped' }]);
    expect(world.azure.requests.slice(before).filter(({ path }) => /virtualMachines\/./.test(path))).toEqual(
      [],
    );
  }));
