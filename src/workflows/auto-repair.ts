import { executeChild, isCancellation, log, sleep, workflowInfo } from '@temporalio/workflow';
import { someOf } from '../model/lists';
import type { NameInput } from '../model/messages';
import { MASTER_POOL, poolOf } from '../model/names';
import { MEND, MEND_MASTERS } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { asFailure } from './failures';
import { lookUp } from './look-ups';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import { preflight } from './operation/preflight';
import type { OperationState } from './operation/state';

const LOOKS_BEFORE_REPAIR = 5;

interface Repair extends NameInput {
  overdue: string[];
}

/** What a cluster's Schedule starts. It stays for as long as a node is unhealthy, and resolves to what came of that. */
export async function watchNodes({ name }: NameInput): Promise<string> {
  let unhealthySince = new Map<string, number>();
  while (!workflowInfo().continueAsNewSuggested) {
    const { unhealthy, standsDown, afterMs } = await lookUp(name, ({ examineNodes }) => examineNodes(name));
    if (standsDown) {
      log.warn('Auto-repair stands down', { cluster: name, reason: standsDown });
      return `Stood down. ${standsDown}`;
    }
    if (unhealthy.length === 0) return 'Every node is healthy.';
    unhealthySince = new Map(unhealthy.map((node) => [node, unhealthySince.get(node) ?? Date.now()]));
    const overdue = [...unhealthySince].flatMap(([node, since]) =>
      Date.now() - since >= afterMs ? node : [],
    );
    if (overdue.length > 0) return repair({ name, overdue });
    await sleep(Math.ceil(afterMs / LOOKS_BEFORE_REPAIR), {
      summary: `See whether ${someOf(unhealthy)} recovers`,
    });
  }
  return 'Nodes keep failing and recovering. The next watch begins afresh.';
}

async function repair(input: Repair): Promise<string> {
  const workflowId = `repair-${input.name}-${workflowInfo().runId.slice(-8)}`;
  try {
    await executeChild(repairCluster, { workflowId, staticSummary: `repair ${input.name}`, args: [input] });
    return `Repaired ${someOf(input.overdue)}.`;
  } catch (error) {
    const failure = asFailure(error);
    if (isCancellation(error) || failure.type === 'ClusterBusy') return 'Gave way to another operation.';
    throw failure;
  }
}

/** A node that is off can run no pod and cast no vote, and is replaced as any operation would replace it. */
export function repairCluster(input: Repair, carried?: OperationState): Promise<OperationResult> {
  return operate({
    type: 'repair',
    cluster: input.name,
    args: [input, carried],

    async run(op) {
      const { activities, lease } = op;
      const { name, overdue } = input;
      await preflight(op, { legs: [], rebuilds: overdue.flatMap((node) => poolOf(name, node) ?? []) }, []);
      if (
        await op.step('Switch off the unhealthy nodes', () => activities.switchOffUnhealthy(lease, overdue))
      )
        await converge(op, 'Replace them', { ...MEND, isRepair: true });
    },

    // Whoever cancels a repair is waiting for its lease, so only etcd is made whole first.
    async windDown(op) {
      if (op.state.suspects.some(({ pool }) => pool === MASTER_POOL))
        await converge(op, 'Finish with the masters', MEND_MASTERS);
      op.state.left.push('the cluster as it stands. The next operation or repair mends it.');
    },
  });
}
