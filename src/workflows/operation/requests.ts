import { ApplicationFailure, sleep } from '@temporalio/workflow';
import type { Standing } from '../../activities';
import type { Change } from '../../model/changes/guests';
import type { Operation } from './operation';
import { windDownNodes } from './shared-stages';

type Pools = Change['pools'];

/** Whether the operation only asks for its changes. One that has begun as a guest goes on so, even with the lease. */
export function asksForChanges(op: Operation): boolean {
  return op.terms.guest !== undefined || op.hasFinished('guest/plan');
}

/**
 * Has the lease's holder change these pools, and waits for that. The holder may be this very operation. With
 * `givesUp`, it resolves to the first block in place of showing it.
 */
export async function haveChanged(op: Operation, pools: Pools, { givesUp = false } = {}): Promise<Standing> {
  const { activities, lease, state } = op;
  const names = Object.keys(pools);
  if (names.length === 0) return { state: 'done' };
  const epoch = await op.step('ask', 'Change the desired state', () => activities.askHolder(lease, pools));
  state.servedBy = op.terms.guest?.host;
  const standing = await op.stage('answer', `Wait for the nodes of pool ${names.join(', ')}`, () =>
    follow(op, names, epoch, givesUp),
  );
  // The autoscaler's count may be out of date by now, and it decides afresh anyway.
  if (standing.state === 'orphaned' && !givesUp) {
    // The next run takes the lease itself, or becomes a guest of its next holder.
    for (const id of ['ask', 'answer']) delete state.finished[id];
    await op.continueAsNew();
  }
  if (standing.state === 'refused')
    throw ApplicationFailure.nonRetryable(
      `The change of pool ${names.join(', ')} of cluster ${lease.cluster} has stopped. ${standing.reason}`,
      'Failed',
    );
  if (standing.state === 'superseded')
    op.leave([`pool ${names.join(', ')} to ${standing.by}, which has taken it on.`]);
  if (standing.state === 'done' && op.terms.guest)
    for (const { count: { from = 0, to = 0 } = {} } of Object.values(pools))
      state[to > from ? 'nodesCreated' : 'nodesDeleted'] += Math.abs(to - from);
  return standing;
}

async function follow(op: Operation, pools: string[], epoch: number, givesUp: boolean): Promise<Standing> {
  const { stage } = op.state;
  for (let known: Standing = { state: 'working' }; ;) {
    const earlier: Standing = known;
    const ask = (): Promise<Standing> => op.activities.awaitAnswers(op.lease, pools, epoch, earlier);
    known = (await (op.windingDown ? ask() : op.persist(ask))) ?? earlier;
    if (known.state !== 'working' && !('obstacle' in known)) return known;
    if (givesUp && known.state === 'blocked') return known;
    const obstacle = 'obstacle' in known ? known.obstacle : undefined;
    stage.waitingFor = obstacle;
    stage.block = obstacle && known.state === 'blocked' ? { obstacle } : undefined;
    if (op.isTimeToContinue()) await op.continueAsNew();
  }
}

/** Takes the requests back. Each pool keeps the count that it has reached, and what is unfinished is undone. */
export async function withdraw(op: Operation, asked: Pools): Promise<void> {
  const id = op.windingDown ? 'undo' : 'give-up';
  const { activities, lease, terms } = op;
  const { pools, epoch } = await op.step(`${id}/withdraw`, 'Withdraw the request', () =>
    activities.withdrawRequests(lease, asked),
  );
  if (pools.length === 0) return;
  const title = 'Undo the unfinished nodes';
  if (op.windingDown && !terms.guest) return op.reconcile('undo-nodes', title, { kind: 'windDown' });
  const standing = await op.stage(`${id}/wait`, title, async () => {
    // The block that has led here still shows until the holder has planned again.
    for (const giveUpAt = Date.now() + 2 * terms.intervals.retryMs; ; await sleep(terms.intervals.pollMs)) {
      const found = await follow(op, pools, epoch, true);
      if (found.state !== 'blocked' || Date.now() >= giveUpAt) return found;
    }
  });
  if (standing.state === 'blocked' || standing.state === 'orphaned')
    op.leave([`pool ${pools.join(', ')}, which may have a node that is half made or cordoned.`]);
}

/** The wind-down of an operation that has only asked for its changes. */
export async function withdrawAfterAll(op: Operation, asked?: Pools): Promise<void> {
  if (!asked || !op.state.hasBegun) return;
  const undo = (): Promise<void> => withdraw(op, asked);
  await (op.terms.guest ? undo() : windDownNodes(op, undo));
}
