import { templateId } from '../../src/activities/runtime/template-id';
import { clusterDocuments } from '../../src/model/kubernetes/kubeadm';
import { allot, capacityFinding, peakOf } from '../../src/model/preflight/capacity';
import { clampToCapacity, withEarlyProvisioning } from '../../src/model/preflight/clamp';
import { etcdHealth, nodeHealth } from '../../src/model/preflight/health';
import { availability, etcdPath } from '../../src/model/preflight/releases';
import { preflightScopeOf } from '../../src/model/preflight/scope';
import { sizesOffered } from '../../src/model/providers/azure/preflight/offers';
import { addressSupplies } from '../../src/model/providers/azure/preflight/quotas';
import { recordFor } from '../support/fixtures';
import { node } from './planner-fixtures';
import { clusterAt, nodesOf, planOf } from './rollout-plan-fixtures';

describe('room for spares', () => {
  const pools = ['web', 'batch'].map((name) => ({ name, count: 6, rollout: { maxSurge: 3 } }));
  const record = clusterAt('1.32.3', pools);

  function fitted(supplies, input = {}) {
    const rolloutPlan = planOf(record, { version: '1.33.4', ...input });
    const { demands } = preflightScopeOf(record, rolloutPlan, { nodes: nodesOf(record) }, templateId);
    const allotments = withEarlyProvisioning(
      supplies,
      rolloutPlan,
      demands.map((each) => allot(supplies, each, input.poolConcurrency)),
    );
    const { rollouts, policies } = clampToCapacity(record, rolloutPlan, allotments);
    return {
      ...capacityFinding(supplies[0].check, supplies, allotments),
      inTurn: rollouts.some(({ inTurn }) => inTurn),
      ahead: rollouts.some(({ ahead }) => ahead),
      inLine: rollouts[0].mastersInLine ?? 0,
      surges: [policies.web.maxSurge, policies.batch.maxSurge],
      peak: peakOf(allotments, () => 1),
    };
  }
  const cores = (free) => [
    { check: 'quota', name: 'cores', limit: 60 + free, used: 60, cost: { master: 4, web: 4, batch: 4 } },
  ];

  it.each([
    [24, { status: 'passed', inTurn: false, ahead: false, surges: [3, 3], peak: 6 }],
    [31, { status: 'passed', ahead: false, inLine: 2, peak: 6 }],
    [32, { status: 'passed', ahead: true, inLine: 1, surges: [3, 3], peak: 8 }],
    [36, { status: 'passed', ahead: true, inLine: 2, surges: [3, 3], peak: 9 }],
    [
      15,
      {
        status: 'warning',
        inTurn: false,
        ahead: false,
        surges: [2, 1],
        peak: 3,
        evidence: expect.stringContaining('batch is narrowed from 3 to 1'),
      },
    ],
    [
      4,
      {
        status: 'warning',
        inTurn: true,
        surges: [1, 1],
        peak: 1,
        evidence: expect.stringContaining('take turns'),
      },
    ],
    [
      3,
      {
        status: 'failed',
        evidence: expect.stringContaining('limit is 63, 60 are in use, and 4 more are needed'),
      },
    ],
  ])('with %i cores free', (free, outcome) => {
    expect(fitted(cores(free))).toMatchObject(outcome);
  });

  it('is needed for only as many pools as roll at a time', () => {
    expect(fitted(cores(20), { poolConcurrency: 1 })).toMatchObject({
      status: 'passed',
      ahead: true,
      surges: [3, 3],
      peak: 5,
    });
  });

  it('needs none for deleting first, unless the usage is above the limit already', () => {
    const lean = { rollout: { maxSurge: 0 }, masterRollout: { maxSurge: 0 } };
    expect([0, -4].map((free) => fitted(cores(free), lean).status)).toEqual(['passed', 'failed']);
  });

  it('counts the routes that others have added', () => {
    const supplies = addressSupplies(record, { table: { routes: Array(400).fill({}) }, nodes: 15 });
    expect(fitted(supplies)).toMatchObject({
      status: 'failed',
      evidence: expect.stringContaining("route table's routes"),
    });
  });

  it("counts a subnet's addresses", () => {
    const vnet = { subnets: [{ name: 'masters', ipConfigurations: Array(27).fill({}) }] };
    expect(fitted(addressSupplies(record, { vnet, nodes: 15 }))).toMatchObject({
      status: 'failed',
      evidence: expect.stringContaining('subnet masters'),
    });
  });
});

it('notices a size that a zone no longer offers', () => {
  const sku = {
    resourceType: 'virtualMachines',
    name: 'Standard_D4s_v5',
    capabilities: [{ name: 'PremiumIO', value: 'True' }],
    locationInfo: [{ zones: ['1', '2', '3'] }],
    restrictions: [{ type: 'Zone', restrictionInfo: { zones: ['2'] } }],
  };
  expect(sizesOffered(clusterAt('1.32.3'), ['web'], { skus: [sku], usages: [] })).toMatchObject({
    status: 'failed',
    evidence: 'Size Standard_D4s_v5 of pool web is no longer offered in zone 2.',
  });
});

it.each([
  [['3.5.16'], ['3.5.21'], 'passed'],
  [['3.5.32', '3.5.31'], ['3.6.5'], 'failed'],
  [['3.5.32'], ['3.5.21', '3.6.5'], 'failed'],
  [['3.5.16'], ['3.5.32', '3.6.5'], 'passed'],
  [['3.6.8'], ['3.7.0'], 'failed'],
  [['3.5.21'], ['unknown'], 'failed'],
])("etcd's way from %j through %j has %s", (running, coming, status) => {
  const releases = coming.map((etcd) => ({ version: '1.34.3', images: [`registry.k8s.io/etcd:${etcd}-0`] }));
  expect(etcdPath(running, releases).status).toBe(status);
});

it.each([
  [{}, 'passed'],
  [{ ready: false, member: { voting: true, healthy: false } }, 'failed'],
  [{ ready: false, member: { voting: true, healthy: false }, vm: 'stopped' }, 'warning'],
])('a master that is %j has health checks that end %s', (state, status) => {
  const observation = { nodes: [node('master', 1), node('master', 2), node('master', 3, state)] };
  expect([etcdHealth('prod', observation, []).status, nodeHealth(observation, () => false).status]).toEqual([
    status,
    status,
  ]);
});

it('only warns of a mirror that the worker cannot reach, as the hosts may', () => {
  const statusFor = (status) => availability([{ url: 'u', status }], () => ({ status: 'failed' })).status;
  expect([200, 404, 403, undefined].map(statusFor)).toEqual(['passed', 'failed', 'warning', 'warning']);
});

it.each([
  ['1.31.4', ['ControlPlaneKubeletLocalMode', 'EtcdLearnerMode']],
  ['1.33.4', ['ControlPlaneKubeletLocalMode']],
  ['1.36.1', []],
])('gives kubeadm %s only the feature gates that it still knows', (version, gates) => {
  const featureGates = { ControlPlaneKubeletLocalMode: true, EtcdLearnerMode: true };
  const [configuration] = clusterDocuments(
    recordFor({ kubernetes: { version, kubeadm: { clusterConfiguration: { featureGates } } } }),
  );
  expect(Object.keys(configuration.featureGates)).toEqual(gates);
});
