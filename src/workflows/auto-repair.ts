import mapValues from 'lodash/mapValues';
import { isCancellation, log, sleep, workflowInfo } from '@temporalio/workflow';
import { byPool } from '../model/changes/repair';
import type { NameInput } from '../model/changes/requests';
import { someOf } from '../model/common/errors';
import { MASTER_POOL } from '../model/common/names';
import type { ParentHandOver } from '../model/hand-over';
import type { OpenChild } from '../model/operation/checkpoint';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { RECONCILE_MASTERS } from '../model/planner/intent';
import { sendAlerts } from './notifications';
import { startOperation } from './operation/child-operations';
import { operate } from './operation/operate';
import { preflight } from './operation/preflight';
import { haveChanged, withdrawAfterAll } from './operation/requests';
import { windDownNodes } from './operation/shared-stages';
import { startDetached } from './runtime/detached';
import { asFailure } from './runtime/failures';
import { lookUp } from './runtime/look-up';

const CHECKS_BEFORE_REPAIR = 5;

interface Repair extends NameInput {
  overdue: string[];
}

/**
 * Started by a cluster's Schedule. Runs while any node is unhealthy, starts a repair for each pool in which one stays
 * so, and resolves to a summary. It does not wait for a repair, so one that is blocked holds up no other pool's.
 */
export async function watchNodes(
  { name }: NameInput,
  { child }: Partial<ParentHandOver> = {},
): Promise<string> {
  if (child) return finishRepair(child);
  const handled = new Set<string>();
  const notes: string[] = [];
  let unhealthySince = new Map<string, number>();
  while (!workflowInfo().continueAsNewSuggested) {
    const {
      skipReason,
      leftAlone = [],
      afterMs,
      isAlarming,
      ...found
    } = await lookUp(name, ({ examineNodes }) => examineNodes(name));
    if (isAlarming) await sendAlerts(name);
    if (skipReason) {
      log.warn('Auto-repair stands down', { cluster: name, reason: skipReason });
      return [...notes, `Stood down. ${skipReason}`].join(' ');
    }
    if (leftAlone.length > 0)
      log.warn('Auto-repair leaves nodes alone', { cluster: name, reason: leftAlone.join(' ') });
    const pools = Object.entries(byPool(name, found.unhealthy)).filter(([pool]) => !handled.has(pool));
    const unhealthy = pools.flatMap(([, entries]) => entries);
    unhealthySince = new Map(unhealthy.map((node) => [node, unhealthySince.get(node) ?? Date.now()]));

    for (const [pool, entries] of pools) {
      const overdue = entries.filter((node) => Date.now() - (unhealthySince.get(node) ?? 0) >= afterMs);
      if (overdue.length === 0) continue;
      const options = {
        workflowId: `repair-${name}-${pool}`,
        staticSummary: `repair pool ${pool} of ${name}`,
      };
      const isNew = await startDetached(repairCluster, options, { name, overdue });
      notes.push(isNew ? `Began to repair ${someOf(overdue)}.` : `Pool ${pool} is being repaired.`);
      handled.add(pool);
    }
    if (pools.every(([pool]) => handled.has(pool)))
      return [...notes, ...leftAlone].join(' ') || 'Every node is healthy.';
    await sleep(Math.ceil(afterMs / CHECKS_BEFORE_REPAIR), {
      summary: `See whether ${someOf(unhealthy)} recovers`,
    });
  }
  return 'Nodes keep failing and recovering. The next watch begins afresh.';
}

/** In Slipway 0.1.0 a repair ended with its watch, so a watch that is handed over starts it again. */
async function finishRepair({ workflowId, input, handOver }: OpenChild): Promise<string> {
  const { name, overdue } = input as Repair;
  try {
    const options = { workflowId, staticSummary: `repair ${name}` };
    await (await startOperation(repairCluster, options, { name, overdue }, handOver)).result();
    return `Repaired ${someOf(overdue)}.`;
  } catch (error) {
    const failure = asFailure(error);
    if (isCancellation(error) || failure.type === 'ClusterBusy') return 'Gave way to another operation.';
    throw failure;
  }
}

/** Has the unhealthy nodes powered off, so that they run no pods and cast no etcd votes, and then replaced. */
export function repairCluster(input: Repair, carried?: Continuation): Promise<OperationResult> {
  const pools = mapValues(byPool(input.name, input.overdue), (repair) => ({ repair, isAutomatic: true }));
  return operate({
    type: 'repair',
    cluster: input.name,
    args: [input, carried],
    async run(op) {
      const needs = Object.keys(pools);
      await preflight(op, { rollouts: [], rebuilds: needs, needs }, []);
      await haveChanged(op, pools);
    },
    // The operation that cancels a repair is waiting for the lease, so only the masters are reconciled first.
    windDown: (op) =>
      op.terms.guest
        ? withdrawAfterAll(op, pools)
        : windDownNodes(op, async () => {
            if (op.state.nodesToReread.some(({ pool }) => pool === MASTER_POOL))
              await op.reconcile('finish-masters', 'Finish with the masters', RECONCILE_MASTERS);
            op.state.left.push('the cluster as it stands. The next operation or repair reconciles it.');
          }),
  });
}
