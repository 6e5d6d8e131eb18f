import { forceInput } from '../changes/requests';
import { checkpointOf, WORKFLOW_FORMAT } from '../operation/checkpoint';
import type { Checkpoint, HandOver, Tally } from '../operation/checkpoint';
import { SIGNALS } from '../operation/handler-names';
import { PAUSED } from '../operation/steering';
import { FirstFormat } from './first-format';
import type { Run } from './run';

/** After these activities, the record no longer shows what the operation was doing, so a rerun would start over. */
const LAST_STEPS = ['finishRoute', 'finishUpgrade', 'finishApply', 'finishRestore'];

/** The state that an operation carries into its next run, including signals that no worker has seen yet. */
export function operationHandOver({ format, carried = {}, events }: Run): HandOver {
  const {
    nodesNamed = 0,
    nodesCreated = 0,
    nodesDeleted = 0,
    nodesUpdated = 0,
    left = [],
  }: Partial<Tally> = carried;
  const tally = { nodesNamed, nodesCreated, nodesDeleted, nodesUpdated, left: [...left] };
  const firstFormat = format === 1 ? new FirstFormat() : undefined;
  let checkpoint = firstFormat?.fromCarried(carried) ?? checkpointOf(carried);
  const counted = new Set<string>();

  for (const event of events) {
    checkpoint = { ...checkpoint, ...(firstFormat?.learn(checkpoint, event) ?? {}) };
    if (event.kind === 'checkpoint') checkpoint = { endsAs: checkpoint.endsAs, ...event.checkpoint };
    if (event.kind === 'signal') checkpoint = { ...checkpoint, ...steeredBy(checkpoint, event) };
    if (event.kind === 'cancel') checkpoint.endsAs ??= 'cancelled';
    if (event.kind === 'activityEnded' && LAST_STEPS.includes(event.name)) checkpoint.endsAs ??= 'succeeded';
    // Every named node had a child workflow, so this count is never too low, and no name is used twice.
    if (event.kind === 'childBegan') tally.nodesNamed += 1;
    if (event.kind === 'childEnded' && event.outcome === 'succeeded' && !counted.has(event.workflowId)) {
      counted.add(event.workflowId);
      if (event.workflowId.endsWith('/create')) tally.nodesCreated += 1;
      if (/\/(delete|discard)$/.test(event.workflowId)) tally.nodesDeleted += 1;
      if (event.workflowId.endsWith('/revalidate')) tally.nodesUpdated += 1;
      if (Array.isArray(event.result)) tally.left.push(...(event.result as string[]));
    }
  }
  return { ...checkpoint, ...tally, format: WORKFLOW_FORMAT, isHandOver: true };
}

/**
 * Applies a signal to the checkpoint. A force aimed at the current obstacle is dropped, because the next run may
 * meet a different obstacle.
 */
function steeredBy(
  { lossAccepted = [], forcedChecks = [] }: Partial<Checkpoint>,
  { name, input }: { name: string; input: unknown },
): Partial<Checkpoint> {
  if (name === SIGNALS.pause) return { paused: PAUSED };
  if (name === SIGNALS.resume) return { paused: undefined };
  const { all, node, loseData, check } = (name === SIGNALS.force && forceInput.safeParse(input).data) || {};
  if (all) return { forceAll: true };
  if (check) return { forcedChecks: [...forcedChecks, check] };
  return node !== undefined && loseData ? { lossAccepted: [...lossAccepted, node] } : {};
}
