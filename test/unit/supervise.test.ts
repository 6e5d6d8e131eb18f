import { inspect } from 'node:util';
import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { checkClock } from '../../src/activities/operations/doctor';
import { setReporter } from '../../src/activities/runtime/reports';
import { supervise } from '../../src/activities/runtime/supervise';
import { untilOpen } from '../../src/activities/runtime/wait';
import { closed } from '../../src/model/common/obstacle';

const TOKEN = 'abcdef.0123456789abcdef';

function inActivity(body, info = {}) {
  const logged = [];
  const logger = new DefaultLogger('WARN', (entry) => logged.push(entry));
  const ended = new MockActivityEnvironment(info, { logger }).run(() => supervise({ cluster: 'prod' }, body));
  return { ended, logged };
}

it("logs a failure's stack and causes without their secrets, and says that a TypeError may be a bug", async () => {
  const cause = Object.assign(new Error(`refused ${TOKEN}`), { request: 'hunter2' });
  const { ended, logged } = inActivity(() => Promise.reject(new TypeError('x is not a function', { cause })));

  await expect(ended).rejects.toThrow(/TypeError: x is not a function\. This may be a bug/);
  expect(logged.flatMap(({ meta }) => meta.causes ?? [])).toEqual([
    expect.stringMatching(/^TypeError: x is not a function\n.*supervise\.test/),
    expect.stringMatching(/^Error: refused \[withheld\]\n/),
  ]);
  expect(inspect(logged, { depth: null })).not.toMatch(/hunter2|0123456789abcdef/);
});

it('reports a wait whose reason changes at every check only a few times', async () => {
  const reports = [];
  let checks = 0;
  let now = Date.now();
  const clock = jest.spyOn(Date, 'now').mockImplementation(() => now);
  const watcher = { wait: async () => void (now += 100), close() {} };
  await inActivity(async () => {
    setReporter(async (report) => void reports.push(report));
    const check = async () =>
      ++checks < 12_000 ? closed(`${12_000 - checks} pods are left.`, 'Wait.') : 'open';
    await untilOpen(check, { pollMs: 5000, timeoutMs: Infinity, watcher });
  }).ended.finally(() => clock.mockRestore());

  expect(reports[0].waitingFor.reason).toBe('11999 pods are left.');
  expect(reports.length).toBeLessThan(20);
});

it.each([
  [0, 'passed', 'agrees'],
  [45, 'failed', '45 minutes behind'],
  [-45, 'failed', '45 minutes ahead'],
])("judges a worker whose clock is %i minutes behind Temporal's", async (minutes, status, evidence) => {
  const info = { currentAttemptScheduledTimestampMs: Date.now() + minutes * 60_000 };
  expect(await inActivity(async () => checkClock(), info).ended).toMatchObject({
    status,
    evidence: expect.stringContaining(evidence),
  });
});
