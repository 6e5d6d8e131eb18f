import merge from 'lodash/merge';
import { clusterSpec, inCluster, NAME } from '../../scenarios/harness/clusters';
import { useSimulation } from '../../simulation/stage';
import { eventually } from '../../support/eventually';
import { IDENTITY } from '../../support/fixtures';

const stage = useSimulation();

async function namespaceOfRun(api) {
  const find = async () =>
    (await api.list('namespaces'))
      .map(({ metadata }) => metadata.name)
      .find((name) => name.startsWith('slipway-verify'));
  await eventually('the run has its namespace', find);
  return find();
}

it('on hosts that run no pods it fails, skips what depends on that, and removes its namespace', () =>
  inCluster(stage, {}, async (world, api) => {
    const { passed, checks, left } = await world.slipway.verify({ name: NAME });
    expect({ passed, left }).toEqual({ passed: false, left: [] });
    expect(Object.fromEntries(checks.map(({ name, status }) => [name, status]))).toMatchObject({
      encryption: 'passed',
      pods: 'passed',
      exec: 'failed',
      dns: 'skipped',
    });
    expect(JSON.stringify(await api.list('namespaces'))).not.toContain('slipway-verify');
  }));

it("its disk's pod lands on a tainted pool, and a volume that outlasts the run is named", () =>
  stage.inWorld({ timing: { slowness: 1 } }, async (world) => {
    const pools = [{ taints: [{ key: 'team', value: 'a', effect: 'NoSchedule' }] }];
    const spec = merge(clusterSpec(), { azure: { identity: IDENTITY }, pools });
    await (await world.slipway.create({ spec })).result();
    const api = await world.apiFor(NAME);
    const verification = world.slipway.verify({ name: NAME });
    const namespace = await namespaceOfRun(api);
    await api.create({
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'pvc-1' },
      spec: { claimRef: { namespace, name: 'disk' } },
    });
    const { checks, left } = await verification;
    expect(checks.find(({ name }) => name === 'disk').evidence).toContain('A pod on prod-web-1-3');
    expect(left).toEqual([expect.stringMatching(/^volume pvc-1 and its disk/)]);
  }));

it('keeps its results, and names its namespace, if the API is lost halfway', () =>
  inCluster(stage, {}, async (world, api) => {
    await world.inject({ name: 'pods-crash', target: 'web' });
    const verification = world.slipway.verify({ name: NAME });
    const namespace = await namespaceOfRun(api);
    await eventually('the probes are made', async () => (await api.list('pods', { namespace })).length > 0);
    await world.inject({ name: 'etcd-down', target: 'master' });
    const { checks, left } = await verification;
    expect(checks.slice(0, 3).map(({ status }) => status)).toEqual(['passed', 'passed', 'failed']);
    expect(left).toEqual([expect.stringContaining(`namespace ${namespace}, which could not be removed`)]);
  }));
