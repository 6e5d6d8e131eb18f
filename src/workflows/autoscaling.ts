import {
  CancellationScope,
  continueAsNew,
  isCancellation,
  setHandler,
  sleep,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { Sighting, Watch } from '../activities';
import { NO_MEMORY } from '../model/autoscaling/decide';
import type { Decision } from '../model/autoscaling/decide';
import type { NameInput } from '../model/changes/requests';
import { WORKFLOW_FORMAT } from '../model/operation/checkpoint';
import type { Carried } from '../model/operation/checkpoint';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { startDetached } from './runtime/detached';
import { operate } from './operation/operate';
import { haveChanged, withdraw, withdrawAfterAll } from './operation/requests';
import { demandWatcher, openActivities } from './runtime/activity-proxies';
import { requestSignal } from './runtime/definitions';

type State = Carried & Omit<Watch, 'name'> & Pick<Sighting, 'taskQueue'>;

/** Runs for as long as a cluster has a pool that scales itself, and starts an operation for each decision. */
export async function autoscaleCluster({ name }: NameInput, carried?: Partial<State>): Promise<void> {
  let { memory = NO_MEMORY, awaited, taskQueue } = carried ?? {};
  let watch: CancellationScope | undefined;
  setHandler(requestSignal, () => watch?.cancel(), { description: 'Read the spec again now.' });

  while (!workflowInfo().continueAsNewSuggested) {
    watch = new CancellationScope();
    try {
      taskQueue ??= await openActivities(undefined, { unattended: true }).taskQueueOf(name);
      taskQueue ??= workflowInfo().taskQueue;
      const sighting = await watch.run(() => demandWatcher(taskQueue)({ name, memory, awaited }));
      if (!sighting.memory) return;
      ({ memory, awaited, taskQueue = workflowInfo().taskQueue } = sighting);
      if (sighting.decision) awaited = await carryOut(name, sighting.decision);
    } catch (error) {
      if (CancellationScope.current().consideredCancelled || !(error instanceof TemporalFailure)) throw error;
      taskQueue = undefined;
      if (!isCancellation(error))
        await sleep('1m', { summary: 'Wait for a worker that can watch the cluster' });
    }
  }
  const state: State = { format: WORKFLOW_FORMAT, memory, awaited, taskQueue };
  await continueAsNew<typeof autoscaleCluster>({ name }, state);
}

async function carryOut(name: string, decision: Decision): Promise<Watch['awaited']> {
  const { runId, historyLength } = workflowInfo();
  const workflowId = `autoscale-${name}-${runId.slice(-8)}-${historyLength}`;
  await startDetached(autoscalePool, { workflowId, staticSummary: decision.why }, { name, ...decision });
  return { workflowId, pool: decision.pool };
}

/** Carries out one decision of the autoscaler. It gives up where another operation would block. */
export function autoscalePool(input: NameInput & Decision, carried?: Continuation): Promise<OperationResult> {
  const { name, pool, count, remove, growIn } = input;
  const pools = { [pool]: { count, remove, growIn, isAutomatic: true } };
  return operate({
    type: 'autoscale',
    cluster: name,
    args: [input, carried],
    async run(op) {
      await op.check('explain', 'Note the reason', () => op.activities.explain(op.lease, input));
      const standing = await haveChanged(op, pools, { givesUp: true });
      if (standing.state !== 'blocked') return;
      await op.step('back-off', 'Leave the pool alone for a while', () =>
        op.activities.backOff(op.lease, input, standing.obstacle.reason),
      );
      await withdraw(op, pools);
    },
    windDown: (op) => withdrawAfterAll(op, pools),
  });
}
