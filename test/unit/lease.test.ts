import { amended, claimed, released } from '../../src/model/record';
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
  expect(() => amended(taken, lease, { lifecycle: 'deleting' })).toThrow(withCode('LeaseLost'));
  expect(released(taken, { lease, outcome: 'failed', left: [] }, 'now')).toBe(taken);
});

it('shuts out a run that was reset', () => {
  expect(() => amended(held, { ...lease, runId: 'reset' }, {})).toThrow(withCode('LeaseLost'));
  expect(() => claimed(held, { holder: holder('a', { runId: 'reset' }) })).toThrow(withCode('LeaseLost'));
  const free = released(held, { lease, outcome: 'succeeded', left: [] }, 'now');
  expect(() => claimed(free, { holder: holder('a', { runId: 'reset' }) })).toThrow(withCode('LeaseLost'));
});

it('counts a revision only when the spec changes', () => {
  expect(amended(held, lease, { spec: held.spec }).revision).toBe(1);
  expect(amended(held, lease, { spec: { ...held.spec, pools: [] } }).revision).toBe(2);
});
