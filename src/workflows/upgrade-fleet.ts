import { CancellationScope, CancelledFailure, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import omit from 'lodash/omit';
import type { UpgradeInput } from '../model/changes/requests';
import { someOf } from '../model/common/errors';
import { closed } from '../model/common/obstacle';
import { milliseconds } from '../model/common/schema-fields';
import { isExact } from '../model/common/versions';
import { fleetInput, stagesOf } from '../model/fleet/schema';
import type { FleetInput, FleetStage } from '../model/fleet/schema';
import { dueIn, isDone, memberOf, newFleetState } from '../model/fleet/state';
import type { FleetResult, FleetState } from '../model/fleet/state';
import type { Intervals } from '../model/operation/terms';
import { Fleet } from './fleet-controls';
import { notify } from './notifications';
import { openActivities } from './runtime/activity-proxies';
import { asFailure, checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/** Multiplies the retry interval for a busy cluster, because each attempt starts a new child workflow. */
const RETRIES_APART = 4;

/** Upgrades clusters, stage by stage. A cluster that blocks or fails holds back the later stages. */
export async function upgradeFleet(input: FleetInput, carried?: FleetState): Promise<FleetResult> {
  const request = checked(fleetInput, input);
  const upgrade = omit(request, 'stages', 'concurrency', 'soak', 'approval');
  const stages = stagesOf(request);
  const clusters = stages.flatMap((stage) => stage.clusters);
  const state = carried ?? newFleetState();
  const fleet = new Fleet(input, stages, state);

  try {
    const { intervals, searchable } = await CancellationScope.nonCancellable(() =>
      openActivities(undefined, { unattended: true }).findFleet(
        Object.keys(state.members).length > 0 ? [] : clusters,
      ),
    );
    fleet.searchable = searchable;
    const { version, image, via } = request;
    if (image === 'latest' || (version !== undefined && !isExact(version)))
      state.target ??= await lookUp(clusters[0] ?? '', ({ resolveLatest }) =>
        resolveLatest(clusters[0] ?? '', { version, image, via }),
      );
    Object.assign(upgrade, state.target);
    takeUpUpgrades(fleet, upgrade, intervals);
    if (isCancelled(state)) throw new CancelledFailure('Cancelled');
    for (const stage of stages.slice(state.at)) {
      const hasBegun = stage.clusters.some((name) => Object.hasOwn(state.members, name));
      if (!hasBegun) await awaitTurn(fleet, stage, stages[state.at - 1], intervals);
      await upgradeStage(fleet, stage, upgrade, intervals);
      Object.assign(state, {
        at: state.at + 1,
        stageEndedAt: undefined,
        soakedAt: undefined,
        healthForced: undefined,
      });
    }
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    await fleet.end(isCancelled(state) ? 'cancelled' : 'failed');
    throw isCancelled(state) ? new CancelledFailure('Cancelled') : asFailure(error);
  }
  await fleet.end('succeeded');
  const thatAre = (phase: string): string[] =>
    clusters.filter((name) => memberOf(state, name).phase === phase);
  return { upgraded: thatAre('succeeded'), skipped: thatAre('skipped') };
}

function isCancelled(state: FleetState): boolean {
  return state.isCancelled ?? CancellationScope.current().consideredCancelled;
}

/** Restarts the upgrades that were running at a hand-over. In a cancelled fleet, they only wind down. */
function takeUpUpgrades(fleet: Fleet, upgrade: Omit<UpgradeInput, 'name'>, { retryMs }: Intervals): void {
  const scope = new CancellationScope({ cancellable: !isCancelled(fleet.state) });
  for (const { name, handOver } of Object.values(fleet.state.members)) {
    if (!handOver) continue;
    if (!scope.cancellable) handOver.endsAs ??= 'cancelled';
    void scope.run(() => Promise.resolve(fleet.begin({ ...upgrade, name }, RETRIES_APART * retryMs)));
  }
}

/** An approval or a pause can take days, so the previous stage's health is checked again after either. */
async function awaitTurn(
  fleet: Fleet,
  stage: FleetStage,
  before: FleetStage | undefined,
  intervals: Intervals,
): Promise<void> {
  if (before) await soak(fleet, before, intervals);
  do if (before) await awaitHealth(fleet, before, intervals);
  while (await awaitOperator(fleet, stage));
}

/** Resolves to whether it had to wait. */
async function awaitOperator(fleet: Fleet, { name, approval, clusters }: FleetStage): Promise<boolean> {
  const { state } = fleet;
  const needsApproval = (): boolean => approval && !state.approved.includes(name);
  const waits = needsApproval() || state.paused;
  while (needsApproval() || state.paused) {
    const gate = closed(`Stage ${name} needs approval.`, 'Send the approve signal.');
    // The webhooks of the stage's first cluster are told, as a fleet has none of its own.
    if (needsApproval() && state.gate?.kind !== 'approval')
      await notify({
        type: 'waiting',
        cluster: clusters[0] ?? '',
        summary: `The upgrade of a fleet waits for a person before stage ${name}.`,
        reason: gate.reason,
        remedy: gate.remedy,
        operation: { type: 'fleet', workflowId: workflowInfo().workflowId },
      });
    state.gate = needsApproval() ? { kind: 'approval', ...gate } : undefined;
    await fleet.nextEvent();
  }
  state.gate = undefined;
  return waits;
}

async function upgradeStage(
  fleet: Fleet,
  stage: FleetStage,
  upgrade: Omit<UpgradeInput, 'name'>,
  { retryMs }: Intervals,
): Promise<void> {
  const { state } = fleet;
  const members = (): FleetState['members'][string][] => stage.clusters.map((name) => memberOf(state, name));
  while (!members().every(isDone)) {
    if (fleet.mayBegin)
      for (const name of dueIn(stage, state, Date.now()))
        fleet.begin({ ...upgrade, name }, RETRIES_APART * retryMs);
    const retries = members().flatMap(({ retryAt = 0 }) => (retryAt > Date.now() ? retryAt : []));
    await fleet.nextEvent(Math.min(...retries));
  }
}

async function soak(fleet: Fleet, { name, soak }: FleetStage, { timeScale }: Intervals): Promise<void> {
  const { state } = fleet;
  state.soakedAt ??= (state.stageEndedAt ?? Date.now()) + milliseconds(soak) / timeScale;
  while (Date.now() < state.soakedAt) {
    const reason = `Stage ${name} soaks until ${new Date(state.soakedAt).toISOString()}.`;
    state.gate = { kind: 'soak', ...closed(reason, 'Wait, or send force.', { forcible: true }) };
    await fleet.nextEvent(state.soakedAt);
  }
  state.gate = undefined;
}

async function awaitHealth(fleet: Fleet, { clusters }: FleetStage, { retryMs }: Intervals): Promise<void> {
  const { state } = fleet;
  const upgraded = clusters.filter((name) => memberOf(state, name).phase === 'succeeded');
  for (let clustersToCheck = upgraded; !state.healthForced;) {
    const faults = new Map<string, string>();
    for (const name of clustersToCheck) {
      const fault = await faultOf(name);
      if (fault) faults.set(name, fault);
    }
    if (state.healthForced || (faults.size === 0 && clustersToCheck === upgraded)) break;
    // Once the faulty clusters recover, check all again: another may have become unhealthy in the meantime.
    clustersToCheck = faults.size === 0 ? upgraded : [...faults.keys()];
    if (faults.size === 0) continue;
    const remedy = 'Fix that, or send force to go on to the next stage.';
    state.gate = { kind: 'health', ...closed(someOf([...faults.values()], ' '), remedy, { forcible: true }) };
    await fleet.nextEvent(Date.now() + retryMs);
  }
  state.gate = undefined;
}

function faultOf(cluster: string): Promise<string | undefined> {
  return lookUp(cluster, ({ probeFault }) => probeFault(cluster)).catch((error: unknown) => {
    if (CancellationScope.current().consideredCancelled) throw error;
    return asFailure(error).message;
  });
}
