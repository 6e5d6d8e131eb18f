import { clusterSpec, inCluster, NAME } from '../scenarios/harness/clusters';
import { useStage } from '../scenarios/harness/stage';
import { touchesCluster } from '../scenarios/harness/world';
import { NEW } from '../scenarios/shared/world';
import { blocked } from '../support/eventually';

const stage = useStage();

it('needs confirmation to stop a protected cluster or empty one of its pools, and for fewer masters', () =>
  inCluster(stage, { masters: 3 }, async (world) => {
    const fewer = ['scale', NAME, '--pool', 'master', '--count', '1'];
    const refusal = (words) => ({
      code: 2,
      stderr: expect.stringContaining(`slipway ${words.join(' ')} --yes`),
    });
    expect(await world.cli(...fewer)).toMatchObject(refusal(fewer));
    await (await world.slipway.apply({ spec: { ...clusterSpec({ masters: 3 }), protected: true } })).result();
    const before = world.changes.length;
    for (const words of [
      ['scale', NAME, '--count', '0'],
      ['stop', NAME],
    ])
      expect(await world.cli(...words)).toMatchObject(refusal(words));
    expect(world.changes).toHaveLength(before);
    expect(await world.cli('stop', NAME, '--yes')).toMatchObject({ code: 0 });
  }));

it("takes aks-engine's spellings, and exits with 1 from a plan that a check would stop", () =>
  inCluster(stage, { masters: 3 }, async (world) => {
    await world.inject({ name: 'images-missing', target: 'coredns' });
    const flags = ['-k', NEW, '--vm-timeout', '5', '--cordon-drain-timeout', '7', '--dry-run', '-o', 'json'];
    const { code, stdout } = await world.cli('upgrade', NAME, ...flags);
    const { plan, workflowId } = JSON.parse(stdout);
    const { status } = plan.checks.find(({ name }) => name === 'container-images');
    expect([code, plan.hops, status]).toEqual([1, [NEW], 'failed']);
    expect((await world.historyOf({ workflowId })).text).toMatch(/readyTimeout\W+5m\W+drainTimeout\W+7m/);
    expect(world.changes.filter(touchesCluster)).toEqual([]);
  }));

it('prints what a delete would remove and keep', () =>
  inCluster(stage, { masters: 3 }, async (world) => {
    await world.asOthers('PUT', `/resourceGroups/${NAME}/providers/Microsoft.Network/routeTables/theirs`, {
      location: 'eastus',
    });
    const { stdout } = await world.cli('delete', NAME, '--dry-run');
    expect(stdout).toMatch(
      /It would delete:[^]*node prod-master[^]*It would keep:\n {2}resource group prod.*theirs/,
    );
  }));

it("shows a blocked node in the status, and labels each step in the UI's timeline", () =>
  inCluster(stage, { masters: 3 }, async (world) => {
    const old = world.vms().find((name) => name.includes('-web-'));
    await world.inject({ name: 'pods-crash', target: 'web-2' });
    const rollout = { readyTimeout: '30s' };
    const operation = await world.slipway.upgrade({ name: NAME, pools: ['web'], replaceAll: true, rollout });
    const { waitingFor } = await blocked(operation);
    expect(await world.detailsOf(operation)).toContain(waitingFor.reason);
    expect((await world.cli('status', NAME)).stdout).toMatch(/prod-web-2-1: validate for \d+s/);
    expect((await world.historyOf(operation)).labels).toEqual(
      expect.arrayContaining([
        'Run the preflight checks',
        `create prod-web-2-1, in place of ${old}`,
        'validate prod-web-2-1',
      ]),
    );
  }));

it('ignores signals that it cannot decode or display, and has a status even if it is sick', () =>
  stage.inWorld({}, async (world) => {
    const { client } = stage.temporal;
    const operation = await world.blockedCreate('noisy');
    const { workflowId } = operation;
    const send = (signalName, encoding, data) =>
      client.workflowService.signalWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId },
        signalName,
        input: { payloads: [{ metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(data) }] },
      });

    await send('reportNode', 'json/plain', '{"warning":5,"waitingFor":5}');
    for (const [signal, encoding] of [
      ['force', 'text/plain'],
      ['pause', 'json/plain'],
    ]) {
      await send(signal, encoding, 'all');
      expect(await operation.progress()).toMatchObject({
        phase: 'blocked',
        notice: `${signal} was ignored: its input is not JSON.`,
      });
    }

    // A holder that no worker can run stands for one whose every task fails.
    const record = await world.record('noisy');
    const sick = await client.workflow.start('upgradeCluster', {
      workflowId: 'sick',
      taskQueue: 'deserted',
      args: [{}],
    });
    await operation.cancel();
    world.lift();
    await expect(operation.result()).rejects.toMatchObject({ code: 'Cancelled' });
    const { firstExecutionRunId: runId } = sick;
    await world.putBackRecord({
      ...record,
      holder: { ...record.holder, workflowId: 'sick', runId, firstRunId: runId },
    });
    expect((await world.slipway.status('noisy')).operation).toMatchObject({
      workflowId: 'sick',
      phase: 'blocked',
      waitingFor: { reason: 'The operation does not answer.' },
    });
  }));

it('cancels nothing while it is unclear which operation is meant', () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'allocation-fails' });
    const upgrade = await world.slipway.upgrade({ name: NAME, version: NEW });
    await blocked(upgrade);
    const scale = await world.slipway.scale({ name: NAME, by: 1 });
    await blocked(scale);
    expect(await world.cli('cancel', NAME)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`--operation ${scale.workflowId} for the scale`),
    });

    expect((await world.cli('cancel', NAME, '--operation', scale.workflowId)).code).toBe(0);
    await expect(scale.result()).rejects.toMatchObject({ code: 'Cancelled' });
    world.lift();
    await upgrade.result();
  }));
