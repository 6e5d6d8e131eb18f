import { isFull, roomForSteps } from '../../src/model/operation/history';
import { BUILD } from '../../src/model/planner/intent';
import { node, oldNodes, planFor, poolGoal, UPGRADE, WIND_DOWN } from './planner-fixtures';

const brief = ({ steps }) => steps.map(({ action, node: name, pool }) => `${action} ${name ?? pool}`);
const UNJOINED = { joinStage: 'unjoined', ready: false, member: undefined, kubeletVersion: undefined };
const step = (action, { name, pool }) => ({ action, node: name, pool });

describe('while the masters roll', () => {
  const intent = { ...UPGRADE, later: 'agent', ahead: true, mastersInLine: 2 };
  const pools = (masters = {}) => [poolGoal('master', 3, masters), poolGoal('web', 4, { maxSurge: 2 })];
  const masters = oldNodes('master', 3);
  const spare = node('master', 100, { replaces: masters[0].name });
  const next = node('master', 101, { ...UNJOINED, replaces: masters[1].name });
  const agents = [...oldNodes('web', 4), node('web', 100, UNJOINED), node('web', 101, UNJOINED)];

  it("a pool's first spares are provisioned, and do not join", () => {
    const first = planFor(pools(), [...masters, ...oldNodes('web', 4)], { intent });
    expect(brief(first).filter((each) => each.endsWith('web'))).toEqual(['provision web', 'provision web']);
    expect(brief(planFor(pools(), [...masters, ...agents], { intent })).join()).not.toContain('web');
  });

  it.each([0, 1, 2])(
    'as many more masters are provisioned at once as there is room for: %i',
    (mastersInLine) => {
      const { steps } = planFor(pools(), [...masters, ...agents], { intent: { ...intent, mastersInLine } });
      expect(brief({ steps })).toEqual(
        mastersInLine > 0 ? Array(1 + mastersInLine).fill('provision master') : ['create master'],
      );
      expect(steps.every(({ gated }) => gated)).toBe(true);
      expect(new Set(steps.map(({ replaces }) => replaces)).size).toBe(steps.length);
    },
  );

  describe("while an old master's machine is being deleted", () => {
    const going = { ...masters[0], member: undefined, retirement: 'leaving' };
    const work = { running: [step('delete', going)], destroying: [going.name] };
    const last = node('master', 102, { ...UNJOINED, replaces: masters[2].name });
    const nodes = [going, ...masters.slice(1), spare, ...agents];

    it('the next joins, but not before the old one has left etcd', () => {
      const plan = (work) => brief(planFor(pools(), [...nodes, next, last], { intent, work }));
      expect(plan(work)).toEqual(['create c-master-1-101']);
      expect(plan({ running: work.running })).toEqual([]);
    });

    it('none is made in its place, and the stage goes on', () => {
      expect(planFor(pools(), nodes, { intent: { ...intent, mastersInLine: 0 }, work })).toEqual({
        steps: [],
      });
    });

    it.each([
      ['is slow', intent, work],
      ['is blocked', intent, { retrying: work.running }],
      ['has been given up by a wind-down', WIND_DOWN, { abandoned: work.running }],
    ])('a deletion that %s does not keep the voters even', (_how, intent, work) => {
      const valid = node('master', 101, { replaces: masters[1].name });
      const [first] = planFor(pools(), [...nodes, valid, last], { intent, work }).steps;
      expect(first).toMatchObject({ action: 'delete', urgent: true });
      expect([masters[1].name, valid.name]).toContain(first.node);
    });

    it("the stage leaves the last one's deletion to the agents' spares, if those come next", () => {
      const final = [going, spare, node('master', 101), node('master', 102), ...agents];
      expect(planFor(pools(), final, { intent, work }).leftToNextStage).toEqual([going.name]);
      expect(planFor(pools(), final, { intent: { ...intent, replace: ['master'] }, work })).toEqual({
        steps: [],
      });
    });
  });

  it('the next master holds up no removal, and joins only when the extra member has gone', () => {
    const plan = (nodes, running = []) =>
      brief(
        planFor(pools(), [...nodes, spare, next, ...agents], {
          intent: { ...intent, mastersInLine: 0 },
          work: { running },
        }),
      );
    expect(plan(masters, [step('provision', next)])).toEqual(['delete c-master-1-1']);
    expect(plan(masters)).toEqual(['delete c-master-1-1']);
    expect(plan(masters.slice(1), [step('provision', next)])).toEqual([]);
    expect(plan(masters.slice(1))).toEqual(['create c-master-1-101']);
  });

  it('masters that delete first get no VM early', () => {
    const nodes = [...masters.slice(1), { ...spare, joinStage: 'joined' }, ...agents];
    expect(brief(planFor(pools({ maxSurge: 0 }), nodes, { intent }))).toEqual(['validate c-master-1-100']);
  });

  it.each([
    ['after one has failed', {}, { aheadFailed: true }],
    ['while a step is blocked', {}, { retrying: [step('delete', agents[0])] }],
    ["before the masters' canary has passed", { canary: 1 }, {}],
  ])('nothing is provisioned early %s', (_when, settings, work) => {
    expect(brief(planFor(pools(settings), [...masters, ...oldNodes('web', 4)], { intent, work }))).toEqual([
      'create master',
    ]);
  });

  it('a pool that is not about to be replaced gets nothing early, though it lacks a node', () => {
    const own = { ...intent, replace: ['master'], mastersInLine: 0 };
    expect(brief(planFor(pools(), [...masters, ...oldNodes('web', 3)], { intent: own }))).toEqual([
      'create master',
    ]);
  });

  it('a wind-down removes what waited for its turn', () => {
    const [first] = planFor(pools(), [...masters, spare, next], { intent: WIND_DOWN }).steps;
    expect([masters[0].name, spare.name]).toContain(first.node);
    const nodes = [...masters.slice(1), spare, next];
    expect(brief(planFor(pools(), nodes, { intent: WIND_DOWN }))).toEqual(['delete c-master-1-101']);
  });
});

describe('a create', () => {
  const pools = [poolGoal('master', 3), poolGoal('web', 1)];
  const agent = node('web', 100, UNJOINED);
  const joined = (serial) => node('master', serial, { joinStage: 'joined' });

  it('provisions all its nodes at once', () => {
    expect(brief(planFor(pools, [], { intent: BUILD }))).toEqual([
      ...Array(3).fill('provision master'),
      'provision web',
    ]);
  });

  it('begins with the master that is ready first', () => {
    const masters = [100, 101, 102].map((serial) => node('master', serial, UNJOINED));
    const running = [step('provision', masters[0]), step('provision', masters[2])];
    expect(brief(planFor(pools, [...masters, agent], { intent: BUILD, work: { running } }))).toEqual([
      'create c-master-1-101',
    ]);
  });

  it('provisions them beside its gateway, but for a pool that has a node of an earlier run', () => {
    const all = [poolGoal('gateway', 1, { role: 'gateway' }), ...pools].map((pool) => ({
      ...pool,
      epoch: 2,
    }));
    const plan = (nodes) => brief(planFor(all, nodes, { intent: BUILD }));
    expect(plan([])).toEqual(['create gateway', ...Array(3).fill('provision master'), 'provision web']);
    expect(plan([node('master', 100)])).toEqual(['create gateway', 'provision web']);
  });

  it('joins them while its last master soaks, and no earlier', () => {
    const plan = (masters) => brief(planFor(pools, [...masters, agent], { intent: BUILD }));
    expect(plan([node('master', 100), joined(101)])).toEqual(['validate c-master-1-101', 'provision master']);
    expect(plan([node('master', 100), node('master', 101), joined(102)])).toEqual([
      'validate c-master-1-102',
      'create c-web-1-100',
    ]);
  });
});

describe('a pool with one slow drain and one free place', () => {
  const pools = [poolGoal('web', 4, { maxSurge: 2 })];
  const slow = node('web', 1, { retirement: 'draining' });
  const nodes = [
    slow,
    node('web', 2),
    node('web', 3),
    node('web', 100, { replaces: slow.name }),
    node('web', 101),
  ];
  const work = { running: [step('delete', slow)] };

  it('goes on', () => expect(brief(planFor(pools, nodes, { work }))).toEqual(['create web']));

  it('waits, in batches', () =>
    expect(brief(planFor(pools, nodes, { work, intent: { ...UPGRADE, inBatches: true } }))).toEqual([]));
});

it('with spares only, no live agent goes and no canary pauses', () => {
  const nodes = [...oldNodes('web', 2), node('web', 100, { replaces: 'c-web-1-1' })];
  const pools = [poolGoal('web', 2, { canary: 1 })];
  expect(brief(planFor(pools, nodes))).toEqual(['delete c-web-1-1']);
  const { steps, canaries, obstacle } = planFor(pools, nodes, { intent: { ...UPGRADE, sparesOnly: true } });
  expect({ steps, canaries, obstacle }).toEqual({ steps: [] });
});

describe('pools', () => {
  const pools = [poolGoal('web', 1), poolGoal('batch', 1)];
  const inTurn = { intent: { ...UPGRADE, poolConcurrency: 1 } };
  const old = [node('web', 1), node('batch', 1)];

  it('roll side by side', () => expect(brief(planFor(pools, old))).toEqual(['create web', 'create batch']));

  it('take turns under poolConcurrency, and one that has begun keeps its turn', () => {
    expect(brief(planFor(pools, old, inTurn))).toEqual(['create web']);
    expect(brief(planFor(pools, [node('web', 100), old[1]], inTurn))).toEqual(['create batch']);
    expect(brief(planFor(pools, [...old, node('batch', 100)], inTurn))).toEqual(['delete c-batch-1-1']);
  });
});

it('a history has less room for steps as it grows, and a full one still has some for a wind-down', () => {
  const room = (historyLength, running = 0) => roomForSteps({ historyLength, historySize: 0 }, running);
  expect(room(0, 330)).toBeGreaterThan(0);
  expect(room(6000, 330)).toBeLessThan(0);
  expect(room(40_000)).toBeGreaterThan(100);
  expect([6000, 7000].map((historyLength) => isFull({ historyLength, historySize: 0 }))).toEqual([
    false,
    true,
  ]);
  expect(isFull({ historyLength: 1, historySize: 9e6 })).toBe(true);
});
