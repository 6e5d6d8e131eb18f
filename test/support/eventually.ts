import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = process.env.SLIPWAY_TEST_LAB ? 400 : 200;

/** Tries until `attempt` gives something truthy, and resolves to that. The limit is only against hanging. */
export async function eventually(what, attempt, limitMs = 300_000) {
  const deadline = Date.now() + limitMs;
  let last;
  while (Date.now() < deadline) {
    try {
      last = await attempt();
      if (last) return last;
    } catch (error) {
      last = error;
    }
    await sleep(POLL_MS);
  }
  throw new Error(`Gave up waiting until ${what}. The last answer: ${last}`);
}

/** Waits for an operation's progress to pass a test. Fails at once if the operation ends first. */
export async function progressWhere(operation, what, test, limitMs = 600_000) {
  const progress = await eventually(
    what,
    async () => {
      const now = await operation.progress();
      return ((await test(now)) || ['succeeded', 'failed', 'cancelled'].includes(now.phase)) && now;
    },
    limitMs,
  );
  if (!['succeeded', 'failed', 'cancelled'].includes(progress.phase) || (await test(progress)))
    return progress;
  await operation.result();
  throw new Error(`The operation ended before ${what}.`);
}

/** Resolves to an operation's progress, once it is blocked. */
export function blocked(operation) {
  return progressWhere(operation, 'it is blocked', ({ phase }) => phase === 'blocked');
}
