import { scalingInForce } from '../../src/model/cluster/desired-state';
import { amended, claimed, GUEST_EPOCH, released } from '../../src/model/cluster/lease';
import { asked } from '../../src/model/cluster/requesting';
import { lent } from '../../src/model/cluster/stored-loans';
import { lastKnownState } from '../../src/model/status/status';
import { recordFor } from '../support/fixtures';

const holder = (run, overrides = {}) => ({
  workflowId: `op-${run}`,
  runId: run,
  firstRunId: run,
  type: 'upgrade',
  startedAt: 'then',
  ...overrides,
});
const held = claimed(recordFor(), { holder: holder('a') });
const lease = { cluster: 'prod', epoch: held.epoch, runId: 'a' };
const withCode = (code) => expect.objectContaining({ code });

it("refuses a second operation, with the holder's ID", () => {
  expect(() => claimed(held, { holder: holder('b') })).toThrow(
    expect.objectContaining({ code: 'ClusterBusy', message: expect.stringContaining('op-a') }),
  );
});

it('gives the same lease to a claim that is repeated, and to the holder once it has continued as new', () => {
  expect(claimed(held, { holder: holder('a') })).toEqual(held);
  expect(claimed(held, { holder: holder('a', { runId: 'a2', previousRunId: 'a' }) })).toMatchObject({
    epoch: held.epoch,
    holder: { runId: 'a2' },
  });
});

it("lets one of two successors take a closed holder's lease, and shuts the holder out", () => {
  const taken = claimed(held, { holder: holder('b'), succeeds: held.epoch });
  expect(taken.operations).toMatchObject([{ workflowId: 'op-a', outcome: 'abandoned' }]);
  expect(() => claimed(taken, { holder: holder('c'), succeeds: held.epoch })).toThrow(
    withCode('ClusterBusy'),
  );
  expect(() => amended(taken, { lease, amendment: { lifecycle: 'deleting' } })).toThrow(
    withCode('LeaseLost'),
  );
  expect(released(taken, { lease, outcome: 'failed', left: [] }, 'now')).toBe(taken);
});

it('shuts out a run that was reset', () => {
  expect(() => amended(held, { lease: { ...lease, runId: 'reset' }, amendment: {} })).toThrow(
    withCode('LeaseLost'),
  );
  expect(() => claimed(held, { holder: holder('a', { runId: 'reset' }) })).toThrow(withCode('LeaseLost'));
  const free = released(held, { lease, outcome: 'succeeded', left: [] }, 'now');
  expect(() => claimed(free, { holder: holder('a', { runId: 'reset' }) })).toThrow(withCode('LeaseLost'));
});

it('counts a revision only when the spec changes', () => {
  expect(amended(held, { lease, amendment: { spec: held.spec } }).revision).toBe(1);
  expect(amended(held, { lease, amendment: { spec: { ...held.spec, pools: [] } } }).revision).toBe(2);
});

describe('a loan that Slipway 0.1.0 has stored', () => {
  const borrower = holder('b', { type: 'scale' });
  const onLoan = lent({ ...held, rollouts: { web: {} } }, { lease, borrower });
  const borrowed = { cluster: 'prod', epoch: onLoan.holder.epoch, runId: 'b' };

  it('replays: the borrower claims and amends, and then the lender again', () => {
    const used = amended(claimed(onLoan, { holder: borrower }), {
      lease: borrowed,
      amendment: { scaling: {} },
    });
    const returned = released(used, { lease: borrowed, outcome: 'succeeded', left: [] }, 'now');
    expect(amended(returned, { lease, amendment: {} })).toMatchObject({
      rollouts: { web: {} },
      scaling: undefined,
      guests: [],
    });
    for (const record of [onLoan, returned]) expect(lent(record, { lease, borrower })).toBe(record);
  });

  it('becomes a holder with a guest at a hand-over', () => {
    const lender = holder('a', { runId: 'a2', isHandOver: true });
    expect(claimed(onLoan, { holder: lender })).toMatchObject({
      holder: { runId: 'a2', epoch: lease.epoch },
      guests: [{ runId: 'b' }],
    });
  });
});

describe('a guest', () => {
  const guest = { cluster: 'prod', epoch: GUEST_EPOCH, runId: 'g' };
  const admitted = claimed(held, { holder: holder('g', { type: 'scale' }), asGuest: true });
  const [{ name: pool, count }] = held.spec.pools;
  const pools = { [pool]: { count: { from: count, to: count + 2 } } };
  const changed = asked(admitted, { lease: guest, pools, settings: { protected: true } });

  it('cannot amend the record, and once reset cannot ask either', () => {
    expect(() => amended(admitted, { lease: guest, amendment: {} })).toThrow(withCode('LeaseLost'));
    expect(() => asked(admitted, { lease: { ...guest, runId: 'reset' }, pools })).toThrow(
      withCode('LeaseLost'),
    );
  });

  it('keeps its changes when the holder writes a spec that it had read before them', () => {
    const { spec } = amended(changed, { lease, amendment: { spec: held.spec } });
    expect([spec.protected, spec.pools[0].count]).toEqual([true, count + 2]);
  });

  it('loses a pool that an apply drops', () => {
    const amendment = { spec: held.spec, scaling: { counts: {}, dropped: [pool] } };
    const dropping = amended(changed, { lease, amendment });
    expect(dropping.spec.pools[0].count).toBe(count);
    expect(() => asked(dropping, { lease: guest, pools })).toThrow('an apply is removing pool');
  });

  it('justifies no removal once its holder has ended', () => {
    const lowered = asked(admitted, { lease: guest, pools: { [pool]: { count: { from: count, to: 0 } } } });
    const free = released(lowered, { lease, outcome: 'succeeded', left: [] }, 'now');
    expect([Object.keys(scalingInForce(lowered).counts), scalingInForce(free).counts, free.trimming]).toEqual(
      [[pool], {}, [pool]],
    );
  });
});

it.each([
  ['succeeded', 'Stopped'],
  ['cancelled', 'Degraded'],
])('a cluster whose stop has %s is listed as %s, whatever was probed before', (outcome, state) => {
  const stopping = claimed(recordFor({}, { probedState: 'Nominal', stopped: true }), {
    holder: holder('a', { type: 'stop' }),
  });
  expect(lastKnownState(released(stopping, { lease, outcome, left: [] }, 'now'))).toBe(state);
});
