import type { Scaling } from '../activities';
import { scaleInput } from '../model/messages';
import type { ScaleInput } from '../model/messages';
import { MEND } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { checked } from './failures';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import { hasBegun, preflight } from './operation/preflight';
import type { OperationState } from './operation/state';

const CHECK = 'Check the pool';

/** Brings a pool of agents to a count. New nodes get the pool's own version. */
export async function scaleCluster(input: ScaleInput, carried?: OperationState): Promise<OperationResult> {
  const { name, pool: requested, count, skipChecks } = checked(scaleInput, input);
  return operate({
    type: 'scale',
    cluster: name,
    args: [input, carried],

    async run(op) {
      const { activities, lease } = op;
      const { pool } = await op.step(CHECK, () => activities.checkScaling(lease, requested, count));
      await preflight(op, { legs: [], counts: { [pool]: count } }, skipChecks);
      await op.step('Set the count', () => activities.setPoolCount(lease, pool, count));
      await converge(op, 'Add or remove nodes', MEND);
      await op.step('Validate the pool', () => activities.validateCluster(lease, [pool]));
    },

    async windDown(op) {
      const scaling = op.resultOf<Scaling>(CHECK);
      if (!scaling || !hasBegun(op)) return;
      await op.step('Keep the count reached', () => op.activities.settlePoolCount(op.lease, scaling));
      await converge(op, 'Undo the unfinished nodes', { kind: 'windDown' });
    },
  });
}
