import { unseenStrays } from '../../model/strays';
import type { Operation } from './operation';

/** Runs a wind-down, and then lists by name whatever that has not cleared. */
export async function windDownNodes(op: Operation, windDown: () => Promise<void>): Promise<void> {
  const { activities, lease, state } = op;
  if (!state.hasBegun) return;
  await op.tryTo(windDown);
  try {
    op.leave(
      await op.check('strays', 'List what is left', () =>
        activities.listStrays(lease, state.suspects, state.fresh),
      ),
    );
  } catch (error) {
    // Azure does not answer, so only this run can say which nodes it was at work on.
    const { suspects, fresh, spares } = state;
    op.leave(
      unseenStrays([...suspects.map(({ name }) => name), ...fresh, ...spares.map(({ node }) => node)]),
    );
    throw error;
  }
}
