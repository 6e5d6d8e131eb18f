import { approveInput, fleetInput, fleetScope, stagesOf } from '../fleet/schema';
import type { FleetStage, FleetTarget } from '../fleet/schema';
import { failureOf, isDone, memberOf, newFleetState, resume, skipFailed } from '../fleet/state';
import type { FleetState } from '../fleet/state';
import { WORKFLOW_FORMAT } from '../operation/checkpoint';
import type { OpenChild } from '../operation/checkpoint';
import { SIGNALS } from '../operation/handler-names';
import { PAUSED } from '../operation/steering';
import type { Run } from './run';

/** Rebuilds a fleet's state from its signals and its upgrades' results. `open` lists the upgrades still running. */
export function fleetHandOver({ input, carried, events }: Run, open: OpenChild[]): FleetState {
  const request = fleetInput.safeParse(input).data;
  const stages = request ? stagesOf(request) : [];
  const state: FleetState = { ...newFleetState(), ...carried, format: WORKFLOW_FORMAT };
  const clusterOf = new Map<string, string>();
  // Between stages, a fleet has a timer while it soaks or waits for health, and none while it waits for approval.
  let timers = 0;

  for (const event of events) {
    if (event.kind === 'timerBegan') timers += 1;
    if (event.kind === 'timerEnded') timers -= 1;
    if (event.kind === 'cancel') state.isCancelled = true;
    if (event.kind === 'activityEnded' && event.name === 'resolveLatest')
      state.target = event.result as FleetTarget;
    if (event.kind === 'signal') steer(state, event, stages[state.at], timers > 0);
    if (event.kind === 'childBegan') {
      const { name } = event.input as { name: string };
      const { workflowId } = event;
      clusterOf.set(workflowId, name);
      state.upgradesBegun += 1;
      state.members[name] = { name, workflowId, phase: 'running', stage: null, waitingFor: null };
    }
    if (event.kind === 'childEnded') {
      const member = memberOf(state, clusterOf.get(event.workflowId) ?? '');
      const { outcome, failure } = event;
      if (failure?.type === 'ClusterBusy') member.phase = 'pending';
      else Object.assign(member, { phase: outcome, waitingFor: failure ? failureOf(failure.message) : null });
    }
    while (stages[state.at]?.clusters.every((name) => isDone(memberOf(state, name))))
      Object.assign(state, { at: state.at + 1, stageEndedAt: event.at, soakedAt: undefined });
  }

  for (const member of Object.values(state.members).filter(({ phase }) => phase === 'running')) {
    member.handOver =
      open.find(({ workflowId }) => workflowId === member.workflowId)?.handOver ?? member.handOver;
    if (!member.handOver) member.phase = 'pending';
  }
  for (const event of events) if (event.kind === 'signal' && event.isUnseen) passOn(state, event);
  return { ...state, gate: undefined };
}

/** Forwards to the upgrades a pause or resume that the fleet received while no worker was running it. */
function passOn({ members }: FleetState, { name, input }: { name: string; input: unknown }): void {
  const scope = fleetScope.safeParse(input ?? {}).data;
  for (const { name: cluster, handOver } of Object.values(members)) {
    if (handOver && name === SIGNALS.pause) handOver.paused = PAUSED;
    if (handOver && name === SIGNALS.resume && scope && cluster === (scope.cluster ?? cluster))
      handOver.paused = undefined;
  }
}

function steer(
  state: FleetState,
  { name, input, at }: { name: string; input: unknown; at: number },
  stage: FleetStage | undefined,
  hasTimer: boolean,
): void {
  const isBetweenStages = stage?.clusters.every((cluster) => !Object.hasOwn(state.members, cluster)) ?? false;
  const scope = fleetScope.safeParse(input ?? {}).data;
  const approval = approveInput.safeParse(input ?? {}).data;
  if (name === SIGNALS.pause) state.paused = true;
  if (name === SIGNALS.resume && scope) resume(state, scope);
  if (name === SIGNALS.force && scope) {
    skipFailed(state, scope);
    if (scope.cluster === undefined && isBetweenStages && hasTimer) state.soakedAt = at;
  }
  if (name === SIGNALS.approve && approval) {
    const approved = approval.stage ?? (isBetweenStages && !hasTimer ? stage?.name : undefined);
    if (approved !== undefined) state.approved = [...state.approved, approved];
  }
}
