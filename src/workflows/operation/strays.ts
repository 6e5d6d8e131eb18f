import type { Operation } from './operation';

/** Runs a wind-down, and then lists by name whatever that has not cleared. */
export async function windDownNodes(op: Operation, windDown: () => Promise<void>): Promise<void> {
  const { activities, lease, state } = op;
  if (!state.hasBegun) return;
  await op.tryTo(windDown);
  op.leave(
    await op.check('strays', 'List what is left', () =>
      activities.listStrays(lease, state.suspects, state.fresh),
    ),
  );
}
