import { closed } from '../../src/model/common/obstacle';
import { advance, newLoop } from '../../src/model/operation/reconcile-loop';
import { phaseOf, stateFrom } from '../../src/model/operation/state';
import {
  forceOperation,
  PAUSED,
  pauseOperation,
  resumeOperation,
  takeReport,
} from '../../src/model/operation/steering';
import { MAX_STEPS } from '../../src/model/planner';
import { STEP_TRAITS } from '../../src/model/planner/traits';

const intervals = { pollMs: 5, retryMs: 30 };
const SHORT = { historyLength: 10, historySize: 0, isFull: false, shouldContinueAsNew: false };
const FULL = { historyLength: 7000, historySize: 0, isFull: true, shouldContinueAsNew: true };
const STUCK = closed('Stuck.', 'Fix it.', { forcible: true });
const SUCCEEDED = { kind: 'succeeded', left: [] };
const BLOCKED = { kind: 'blocked', obstacle: STUCK };

const step = (action, node = undefined, more = {}) => ({ action, node, pool: 'web', ...more });

/** A driver whose clock moves only when a test sets it. */
function driver({ isWindingDown = false, knowsNodes = true } = {}) {
  const operation = stateFrom(0);
  const intent = { kind: 'reconcile', replace: ['web'], versions: { web: '1.33.4' } };
  const lease = { cluster: 'c', epoch: 2 };
  const loop = newLoop(intent, { operation, lease, terms: { intervals, knowsNodes }, isWindingDown });
  const self = {
    operation,
    loop,
    now: 1000,
    commands: [],
    send: (event) => (self.commands = advance(loop, event, self.now)),
    /** Resolves to what the planner is told. */
    look() {
      self.send({ type: 'look' });
      return loop.state.work;
    },
    /** Returns the commands, as text. */
    answer: (plan, history = SHORT) =>
      self.send({ type: 'planned', plan, history }).map(({ type, task }) => `${type} ${task.plan.node}`),
    plan(steps, more = {}, history = SHORT) {
      self.look();
      return self.answer({ steps, ...more }, history);
    },
    end: (node, outcome) => self.send({ type: 'stepEnded', task: operation.nodes[node], outcome }),
  };
  return self;
}

describe('the states', () => {
  it('go from a plan to its steps, and finish at the first plan that finds nothing to do', () => {
    const run = driver();
    expect(run.loop.state).toEqual({ name: 'ready' });
    expect(run.plan([step('create'), step('create')])).toEqual(['start c-web-2-1', 'start c-web-2-2']);
    expect(run.loop.state).toEqual({ name: 'waiting', ms: undefined });

    run.end('c-web-2-1', SUCCEEDED);
    expect(run.loop.state).toEqual({ name: 'ready' });
    expect(run.look().running).toMatchObject([{ node: 'c-web-2-2' }]);
    run.answer({ steps: [] });
    expect(run.loop.state.name).toBe('waiting');

    run.end('c-web-2-2', SUCCEEDED);
    run.plan([]);
    expect([run.loop.state.name, run.operation.nodesCreated]).toEqual(['finished', 2]);
  });

  it('plan again when a step ends while the planner is being asked', () => {
    const run = driver();
    run.plan([step('delete', 'old')]);
    run.look();
    run.end('old', SUCCEEDED);
    run.answer({ steps: [] });
    expect(run.loop.state).toEqual({ name: 'ready' });
  });

  it('plan again at once when the plan was cut off at its limit', () => {
    const run = driver();
    run.plan(
      Array.from({ length: MAX_STEPS }, () => step('create')),
      {},
      { ...SHORT, historyLength: 0 },
    );
    expect(run.loop.state).toEqual({ name: 'ready' });
  });

  it('rest for the whole time in a large cluster, and lose no event meanwhile', () => {
    const run = driver();
    run.plan([step('delete', 'old')], { restMs: 12 });
    run.end('old', SUCCEEDED);
    expect(run.loop.state).toMatchObject({ name: 'resting', ms: 12 });
    run.send({ type: 'timerFired' });
    expect(run.loop.state).toEqual({ name: 'ready' });
  });

  it('fail with a step that cannot succeed, and start nothing of a plan that was under way', () => {
    const run = driver();
    run.plan([step('create')]);
    run.look();
    run.end('c-web-2-1', { kind: 'failed' });
    expect(run.answer({ steps: [step('delete', 'old')] })).toEqual([]);
    expect(run.loop.state).toEqual({ name: 'failed' });
  });

  it('wait for a closed window, and do not take that for the end', () => {
    const run = driver();
    run.plan([], { closedWindow: { obstacle: STUCK, recheckInMs: 900 } });
    expect([run.loop.state, phaseOf(run.operation)]).toEqual([{ name: 'waiting', ms: 900 }, 'paused']);
    expect(forceOperation(run.operation, 'c', {}).wakes).toBe(true);
    expect(run.look().ignoresWindows).toBe(true);
  });

  it('continue as new only with no step running, and interrupt drains that alone prevent it', () => {
    const run = driver();
    run.plan([step('create'), step('delete', 'old')]);
    expect(run.plan([step('delete', 'next')], {}, FULL)).toEqual([]);
    run.end('c-web-2-1', SUCCEEDED);
    expect(run.plan([step('delete', 'next')], {}, FULL)).toEqual(['interrupt old']);
    run.end('old', { kind: 'interrupted' });
    run.plan([step('delete', 'old')], {}, FULL);
    expect(run.loop.state).toEqual({ name: 'continuing' });
  });
});

describe('a pause', () => {
  it.each(Object.keys(STEP_TRAITS))(
    'holds a %s, unless that only puts a node into service or is urgent',
    (action) => {
      const run = driver();
      pauseOperation(run.operation, PAUSED);
      const started = run.plan([step(action, 'plain'), step(action, 'urgent', { urgent: true })]);
      expect(started).toEqual([
        ...(['validate', 'revalidate', 'reinstate'].includes(action) ? ['start plain'] : []),
        'start urgent',
      ]);
    },
  );

  it("comes once for each hop's canary", () => {
    const run = driver();
    run.plan([], { canaries: ['web'] });
    expect([phaseOf(run.operation), run.operation.canariesPassed]).toEqual(['paused', ['web@1.33.4']]);
    expect(run.look().canariesPassed).toEqual(['web']);
  });
});

describe('a block', () => {
  function blockedAt(node, outcome = BLOCKED, action = 'delete') {
    const run = driver();
    run.plan([step(action, node)]);
    run.end(node, outcome);
    return run;
  }

  it('is tried again after the retry interval, or at once on resume', () => {
    const run = blockedAt('old');
    expect(run.plan([step('delete', 'old')])).toEqual([]);
    expect([phaseOf(run.operation), run.loop.state]).toEqual(['blocked', { name: 'waiting', ms: 30 }]);
    resumeOperation(run.operation);
    expect(run.plan([step('delete', 'old')])).toEqual(['start old']);
  });

  it('holds the removal of other nodes in service, and nothing else', () => {
    const run = blockedAt('old');
    const steps = [
      step('delete', 'next'),
      step('delete', 'dead', { unusable: true }),
      step('delete', 'voter', { urgent: true }),
      step('create'),
    ];
    run.now += 30;
    expect(run.plan([step('delete', 'old'), ...steps])).toEqual([
      'start old',
      'start dead',
      'start voter',
      'start c-web-2-1',
    ]);
  });

  it('lasts through the next try, until that gets past the step', () => {
    const run = blockedAt('old');
    run.now += 30;
    run.plan([step('delete', 'old')]);
    expect(phaseOf(run.operation)).toBe('blocked');
    expect(takeReport(run.operation, { node: 'old', step: 'leave' }, run.now).wakes).toBe(true);
    expect(phaseOf(run.operation)).toBe('running');
  });

  it('ends when the planner no longer asks for the step, but not when the planner cannot see', () => {
    const run = blockedAt('old');
    run.plan([], { obstacle: closed('Unreachable.', '') });
    expect(Object.keys(run.operation.nodes)).toEqual(['old']);
    run.plan([]);
    expect([run.loop.state.name, run.operation.nodes]).toEqual(['finished', {}]);
  });

  it('is forced past even under a pause, with the step told so', () => {
    const run = blockedAt('old');
    pauseOperation(run.operation, PAUSED);
    forceOperation(run.operation, 'c', { node: 'old' });
    expect(run.plan([step('delete', 'old')])).toEqual(['start old']);
    expect(run.commands[0].options).toMatchObject({ forced: true, acceptsLoss: false });
  });

  it('holds its whole pool for longer if the try itself is a risk to etcd', () => {
    const run = blockedAt('new', { kind: 'blocked', obstacle: { ...STUCK, backsOff: true } }, 'create');
    run.now += 599;
    expect(
      run.plan([step('delete', 'new', { cause: 'unfinished', unusable: true }), step('create')]),
    ).toEqual([]);
    run.now += 1;
    expect(run.plan([step('create', 'new')])).toEqual(['start new']);
  });

  it("comes of the planner's obstacle only once that has lasted", () => {
    const run = driver();
    run.plan([], { obstacle: STUCK });
    expect([phaseOf(run.operation), run.loop.state.ms]).toEqual(['running', 5]);
    run.now += 30;
    run.plan([], { obstacle: STUCK });
    expect([phaseOf(run.operation), run.loop.state.ms]).toEqual(['blocked', 30]);
    run.plan([]);
    expect(phaseOf(run.operation)).toBe('running');
  });

  it('comes of a step that keeps succeeding without effect, which is counted once', () => {
    const run = driver();
    for (let times = 0; times < 3; times++) {
      run.plan([step('delete', 'ghost')]);
      run.end('ghost', SUCCEEDED);
    }
    expect(run.plan([step('delete', 'ghost')])).toEqual([]);
    expect(run.operation).toMatchObject({ nodesDeleted: 1, nodesToReread: [{ name: 'ghost' }] });
    expect(phaseOf(run.operation)).toBe('blocked');
  });

  it('never comes of a node that was provisioned ahead of its turn', () => {
    const run = blockedAt('early', { kind: 'failed' }, 'provision');
    expect(phaseOf(run.operation)).toBe('running');
    expect(run.look()).toMatchObject({ aheadFailed: true, fresh: ['early'], retrying: [] });
  });
});

describe('a wind-down', () => {
  it('gives up a blocked step, and lists its node as left', () => {
    const run = driver({ isWindingDown: true });
    run.plan([step('delete', 'spare')]);
    run.end('spare', BLOCKED);
    expect(run.look().abandoned).toMatchObject([{ node: 'spare' }]);
    expect([phaseOf(run.operation), run.operation.left]).toEqual(['running', ['node spare: Stuck.']]);
  });

  it("ends at the planner's lasting obstacle", () => {
    const run = driver({ isWindingDown: true });
    run.plan([], { obstacle: STUCK });
    run.now += 30;
    run.plan([], { obstacle: STUCK });
    expect([run.loop.state.name, run.operation.left]).toEqual([
      'finished',
      ['the cluster as it stands: Stuck.'],
    ]);
  });
});

describe('the planner is told', () => {
  it('of the steps whose effect it cannot observe', () => {
    const run = driver();
    run.plan([step('stop', 'a'), step('validate', 'b')]);
    for (const node of ['a', 'b']) run.end(node, SUCCEEDED);
    expect(run.look().visited).toEqual(['a']);
  });

  it.each([
    [true, []],
    [false, ['c-web-2-1']],
  ])(
    'of a new node that only the provider may know of (the cluster knows nodes: %s)',
    (knowsNodes, fresh) => {
      const run = driver({ knowsNodes });
      run.plan([step('create')]);
      run.end('c-web-2-1', SUCCEEDED);
      expect(run.look().fresh).toEqual(fresh);
    },
  );

  it('of forced health gates for one round of steps', () => {
    const run = driver();
    run.plan([], { obstacle: STUCK });
    forceOperation(run.operation, 'c', {});
    expect(run.look().gatesForced).toBe(true);
    run.answer({ steps: [step('delete', 'old', { gated: true })] });
    expect(run.look().gatesForced).toBe(false);
  });
});
