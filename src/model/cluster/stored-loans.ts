import type { Holder, LeaseHolder } from './holder';
import { leftOver } from './record';
import type { ClusterRecord } from './record';

// Slipway 0.1.0 let an upgrade lend its lease to a scale-out. Nothing makes a loan any more, but the history of a
// record may hold some and must replay, and one may be open when the workers are upgraded.

type WithLoan = ClusterRecord & { lender?: LeaseHolder };

/** Replays a loan. */
export function lent(record: WithLoan, { borrower }: { borrower: Holder }): WithLoan {
  const { workflowId, startedAt } = borrower;
  const isOver = record.operations.some(
    (past) => past.workflowId === workflowId && past.startedAt === startedAt,
  );
  if (record.lender || isOver) return record;
  const epoch = record.epoch + 1;
  return { ...record, ...leftOver(record), epoch, lender: record.holder, holder: { ...borrower, epoch } };
}

/** Gives the lease back to the lender. The borrower becomes its guest, and asks again for the count that it has set. */
export function withoutLoan({ lender, ...record }: WithLoan): ClusterRecord {
  if (!lender) return record;
  return { ...record, holder: lender, guests: record.holder && [record.holder] };
}

/** A borrower that has succeeded leaves no scaling to finish. */
export function withoutEndedLoan(record: WithLoan, outcome: string): ClusterRecord {
  return withoutLoan(record.lender && outcome === 'succeeded' ? { ...record, scaling: undefined } : record);
}

/** Whether this is the borrower of an open loan, taking up its lease as it did in 0.1.0. */
export function isBorrower(
  { lender, holder }: WithLoan,
  { runId, previousRunId, isHandOver }: Holder,
): boolean {
  return lender !== undefined && !isHandOver && [runId, previousRunId].includes(holder?.runId);
}
