import fc from 'fast-check';
import { node, oldNodes, planFor, poolGoal, UPGRADE, WIND_DOWN } from './planner-fixtures';

/** What each action does to a node, effect by effect. A run can die between any two. */
const EFFECTS = {
  create: [
    () => undefined,
    (it) => Object.assign(it, { exists: true }),
    (it) => Object.assign(it, { vm: 'running', templateId: 'new' }),
    (it) => it.pool === 'master' && (it.member ??= { voting: false, healthy: false }),
    (it) => it.pool === 'master' && (it.member = { voting: true, healthy: true }),
    (it) => Object.assign(it, { stage: 'joined', ready: true, kubeletVersion: '1.33.4' }),
  ],
  validate: [(it) => (it.stage = 'valid')],
  restore: [(it) => (it.retirement = undefined)],
  delete: [
    (it) => (it.retirement ??= 'draining'),
    (it) => it.pool === 'master' && (it.retirement = 'leaving'),
    (it) => (it.member = undefined),
    (it) => Object.assign(it, { vm: 'absent', ready: false, templateId: undefined }),
    (it) => (it.exists = false),
  ],
};

function checkRules(pools, nodes) {
  for (const { name, count, maxSurge, maxUnavailable } of pools) {
    const own = nodes.filter(({ pool, vm }) => pool === name && vm !== 'absent');
    const serving = own.filter(({ stage, retirement }) => stage === 'valid' && !retirement).length;
    const spareMaster = maxSurge > 0 || count === 1 ? 1 : 0;
    const [surge, unavailable] =
      name === 'master' ? [spareMaster, 1 - spareMaster] : [maxSurge, maxUnavailable];
    if (own.length > count + surge) throw new Error(`${name} has ${own.length} VMs`);
    if (serving < count - unavailable) throw new Error(`${name} has ${serving} nodes serving`);
    if (name !== 'master') continue;
    if (own.filter(({ stage }) => stage === 'unjoined').length > 1)
      throw new Error('two masters are joining');
    if (own.filter(({ member }) => member?.voting).length < count - unavailable)
      throw new Error('too few voters');
  }
  const isOld = (pool) => nodes.some((each) => each.pool === pool && each.templateId === 'old');
  if (isOld('master') && nodes.some(({ pool, templateId }) => pool !== 'master' && templateId === 'new')) {
    throw new Error('an agent is newer than a master');
  }
}

/** Runs the planner to its end, taking effects in the order that `choices` dictates. */
function simulate(pools, choices, { crashAt = [], cancelAt = undefined } = {}) {
  let nodes = pools
    .flatMap(({ name, count }) => oldNodes(name, count))
    .map((each) => ({ ...each, exists: true }));
  let running = [];
  let intent = UPGRADE;
  let serial = 100;
  for (let tick = 0; tick < 3000; tick++) {
    if (crashAt.includes(tick) || tick === cancelAt) running = [];
    if (tick === cancelAt) intent = WIND_DOWN;
    const { steps, obstacle } = planFor(
      pools,
      nodes.filter(({ exists }) => exists),
      { intent, work: { running } },
    );
    if (obstacle) throw new Error(obstacle.reason);
    for (const step of steps) {
      const blank = {
        zone: step.zone,
        vm: 'absent',
        stage: 'unjoined',
        ready: false,
        templateId: undefined,
        kubeletVersion: undefined,
        member: undefined,
      };
      const target = nodes.find(({ name }) => name === step.node) ?? node(step.pool, serial++, blank);
      nodes = [...new Set([...nodes, target])];
      running.push({ ...step, node: target.name, target, effects: [...EFFECTS[step.action]] });
    }
    if (running.length === 0) return { nodes: nodes.filter(({ exists }) => exists), made: serial - 100 };
    const next = running[choices[tick % choices.length] % running.length];
    next.effects.shift()(next.target);
    running = running.filter(({ effects }) => effects.length > 0);
    checkRules(pools, nodes);
  }
  throw new Error('the planner never finishes');
}

const agentPool = (name) =>
  fc
    .record({ count: fc.nat(7), maxSurge: fc.nat(4), maxUnavailable: fc.nat(3) })
    .filter(({ maxSurge, maxUnavailable }) => maxSurge + maxUnavailable > 0)
    .map(({ count, ...rollout }) => poolGoal(name, count, rollout));
const masterPool = fc
  .tuple(fc.constantFrom(1, 3, 5), fc.nat(1))
  .map(([count, maxSurge]) => poolGoal('master', count, { maxSurge }));
const clusters = fc.tuple(masterPool, agentPool('web'), agentPool('batch'));
const orders = fc.array(fc.nat(20), { minLength: 1, maxLength: 30 });
const SETTINGS = { seed: 20261225, numRuns: 150 };

function expectSettled(pools, nodes) {
  expect(pools.map(({ name }) => nodes.filter(({ pool }) => pool === name).length)).toEqual(
    pools.map(({ count }) => count),
  );
  expect(
    nodes.filter(({ stage, retirement, vm }) => stage !== 'valid' || retirement || vm !== 'running'),
  ).toEqual([]);
}

it('replaces each node exactly once, within the surge and evenly over zones, in whatever order steps end', () => {
  fc.assert(
    fc.property(clusters, orders, (pools, choices) => {
      const { nodes, made } = simulate(pools, choices);
      expectSettled(pools, nodes);
      expect(made).toBe(nodes.length);
      expect(nodes.filter(({ templateId }) => templateId !== 'new')).toEqual([]);
      for (const { name, zones } of pools) {
        const perZone = zones.map(
          (zone) => nodes.filter((each) => each.pool === name && each.zone === zone).length,
        );
        expect(Math.max(...perZone) - Math.min(...perZone)).toBeLessThanOrEqual(1);
      }
    }),
    SETTINGS,
  );
});

it('finishes from wherever earlier runs were terminated, and breaks no rule on the way', () => {
  fc.assert(
    fc.property(
      clusters,
      orders,
      fc.array(fc.nat(150), { minLength: 1, maxLength: 12 }),
      (pools, choices, crashAt) => {
        const { nodes } = simulate(pools, choices, { crashAt });
        expectSettled(pools, nodes);
        expect(nodes.filter(({ templateId }) => templateId !== 'new')).toEqual([]);
      },
    ),
    SETTINGS,
  );
});

it('winds down from any point to whole pools with no spare or cordon', () => {
  fc.assert(
    fc.property(clusters, orders, fc.nat(150), (pools, choices, cancelAt) => {
      expectSettled(pools, simulate(pools, choices, { cancelAt }).nodes);
    }),
    SETTINGS,
  );
});
