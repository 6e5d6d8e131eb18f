import { eventually, progressWhere } from '../support/eventually';
import {
  deleteAndExpectNothingLeft,
  etcdMembersOn,
  expectNoSecretKept,
  expectWholeCluster,
  mastersIn,
} from './checks';
import { timed } from './report';
import { budget, deployment } from './workloads';
import { NEW, OLD, startWorld } from './world';

describe('a one-master cluster whose operations are interrupted', () => {
  let world;
  let kubectl;
  const name = 'rough';
  const upgrade = () => world.slipway.upgrade({ name, version: NEW });
  const terminate = ({ workflowId }) => world.temporal.client.workflow.getHandle(workflowId).terminate();
  const storedVersion = async () =>
    (await kubectl.get('configmap/kubeadm-config', '-n', 'kube-system')).data.ClusterConfiguration;

  async function nodeWhere(operation, what, test) {
    const find = async ({ nodes }) =>
      (await Promise.all(nodes.map(async (node) => (await test(node)) && node.name))).find(Boolean);
    let found;
    await progressWhere(operation, what, async (progress) => (found = await find(progress)));
    return found;
  }
  const joinRuns = (operation) =>
    nodeWhere(
      operation,
      'kubeadm runs',
      async (node) =>
        node.pool === 'master' &&
        node.step === 'join' &&
        (await world.lab.exec(node.name, 'systemctl is-active slipway-join')).code === 0,
    );

  async function cancel(operation) {
    await operation.cancel();
    await expect(timed(world, 'cancel', operation)).rejects.toMatchObject({ code: 'Cancelled' });
    expect((await operation.progress()).left).toEqual([]);
  }

  beforeAll(async () => {
    world = await startWorld('interruptions');
  });
  afterAll(() => world?.stop());

  it('is created by a second run after the first was terminated during kubeadm init', async () => {
    const spec = world.spec({
      name,
      masters: 1,
      pools: [{ name: 'web', count: 1, rollout: { drainTimeout: '10s' } }],
    });
    const first = await world.slipway.create({ spec });
    const master = await joinRuns(first);
    await terminate(first);

    await timed(world, 'create, taken up', await world.slipway.create({ spec }));
    kubectl = await world.kubectlFor(name);
    expect(mastersIn(world.vms())).toEqual([master]);
    await expectWholeCluster(world, kubectl, { version: OLD, masters: 1, agents: 1 });
    await kubectl('create', 'configmap', 'marker', '--from-literal=kept=yes');
  });

  it('scales out and in', async () => {
    const before = world.vms();
    await timed(world, 'scale from 1 to 3', await world.slipway.scale({ name, count: 3 }));
    await expectWholeCluster(world, kubectl, { version: OLD, masters: 1, agents: 3 });
    await timed(world, 'scale from 3 to 1', await world.slipway.scale({ name, pool: 'web', count: 1 }));
    await expectWholeCluster(world, kubectl, { version: OLD, masters: 1, agents: 1 });
    expect(world.vms()).toEqual(before);
  });

  it('takes the version back when cancelled after a join that failed and left a learner in etcd', async () => {
    const before = world.vms();
    const operation = await upgrade();
    const spare = await nodeWhere(
      operation,
      'the spare boots',
      async (node) => world.vms().includes(node.name) && (await world.lab.exec(node.name, 'true')).code === 0,
    );
    // kubeadm is made to fail just after it has added its member.
    const sabotage = `until [ -e /etc/kubernetes/manifests/etcd.yaml ]; do sleep 0.1; done; systemctl kill --signal KILL slipway-join`;
    await world.lab.exec(
      spare,
      'mkdir -p /etc/systemd/system/kubelet.service.d && printf "[Service]\\nExecStart=\\nExecStart=/bin/sleep infinity\\n" >/etc/systemd/system/kubelet.service.d/idle.conf',
    );
    await world.lab.exec(spare, sabotage);

    const { waitingFor } = await progressWhere(
      operation,
      'it is blocked',
      ({ phase }) => phase === 'blocked',
    );
    await operation.pause();
    expect(waitingFor.reason).toContain(`join failed on ${spare}`);
    expect(await etcdMembersOn(world, mastersIn(before)[0])).toContainEqual(
      expect.objectContaining({ isLearner: true }),
    );
    expect(await storedVersion()).toContain(`v${NEW}`);

    await cancel(operation);
    expect(world.vms()).toEqual(before);
    expect(await storedVersion()).toContain(`v${OLD}`);
    await expectWholeCluster(world, kubectl, { version: OLD, masters: 1, agents: 1 });
  });

  it('joins a master again whose first join was killed, and finishes its replacement when cancelled during the second', async () => {
    const operation = await upgrade();
    const spare = await joinRuns(operation);
    await world.lab.exec(
      spare,
      'until [ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]; do sleep 0.1; done; systemctl kill --signal KILL slipway-join',
    );
    await progressWhere(operation, 'it is blocked', ({ phase }) => phase === 'blocked');
    await operation.resume();
    expect(await joinRuns(operation)).toBe(spare);

    await cancel(operation);
    expect(mastersIn(world.vms())).toEqual([spare]);
    expect((await etcdMembersOn(world, spare)).map((member) => member.name)).toEqual([spare]);
  });

  it('uncordons the old agent and removes its spare when cancelled during a blocked drain', async () => {
    await kubectl.apply(deployment('stubborn', 1), budget('never-evict', 'stubborn'));
    await kubectl('rollout', 'status', 'deployment/stubborn', '--timeout=120s');
    const before = world.vms();
    const operation = await upgrade();
    await progressWhere(operation, 'it is blocked', ({ phase }) => phase === 'blocked');
    await cancel(operation);

    expect(world.vms()).toEqual(before);
    expect((await kubectl.get('nodes')).items.map(({ spec }) => spec.unschedulable)).toEqual([
      undefined,
      undefined,
    ]);
  });

  it('finishes an upgrade that was terminated during a drain, and goes on by itself once the budget is gone', async () => {
    const first = await upgrade();
    await nodeWhere(first, 'the drain waits', ({ step, waitingFor }) => step === 'drain' && waitingFor);
    await terminate(first);

    const second = await world.slipway.upgrade({ name });
    await progressWhere(second, 'it is blocked', ({ phase }) => phase === 'blocked');
    await kubectl('delete', 'poddisruptionbudget/never-evict');
    expect(await timed(world, 'upgrade, taken up', second)).toMatchObject({
      nodesCreated: 0,
      nodesDeleted: 1,
    });
    await expectWholeCluster(world, kubectl, { version: NEW, masters: 1, agents: 1 });
  });

  it('gets a new gateway when the old one is off', async () => {
    const gateway = world.vms().find((vm) => vm.includes('-gateway-'));
    await world.powerOff(name, gateway);
    expect(await world.slipway.status(name)).toMatchObject({ state: 'Unknown', ready: false });
    await timed(world, 'scale that replaces the gateway', await world.slipway.scale({ name, count: 1 }));
    expect(world.vms()).not.toContain(gateway);
    await eventually('it is nominal', async () => (await world.slipway.status(name)).ready);
  });

  it('has kept its data and no secret, and is deleted with its API server dead', async () => {
    expect((await kubectl.get('configmap/marker')).data).toEqual({ kept: 'yes' });
    await expectNoSecretKept(world);
    await world.powerOff(name, mastersIn(world.vms())[0]);
    await deleteAndExpectNothingLeft(world, name);
  });
});
