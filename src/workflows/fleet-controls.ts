import {
  CancellationScope,
  condition,
  continueAsNew,
  getExternalWorkflowHandle,
  isCancellation,
  log,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { SignalDefinition } from '@temporalio/workflow';
import type { UpgradeInput } from '../model/changes/requests';
import type { Outcome } from '../model/cluster/holder';
import { closed } from '../model/common/obstacle';
import { approveInput, fleetScope } from '../model/fleet/schema';
import type { FleetInput, FleetStage } from '../model/fleet/schema';
import { failureOf, memberOf, progressOf, resume, skipFailed } from '../model/fleet/state';
import type { FleetProgress, FleetState, MemberReport } from '../model/fleet/state';
import type { HandOver } from '../model/operation/checkpoint';
import { isFull } from '../model/operation/history';
import { fleetDetails } from '../model/status/temporal-ui';
import { startOperation } from './operation/child-operations';
import {
  approveSignal,
  fleetProgressQuery,
  forceSignal,
  memberSignal,
  pauseSignal,
  resumeSignal,
} from './runtime/definitions';
import { afterEachChange, display } from './runtime/display';
import { asFailure } from './runtime/failures';
import { signalHandlers } from './runtime/signals';
import { upgradeCluster } from './upgrade-cluster';

/** Stays well below the 51,200 events at which Temporal terminates a workflow. */
const MOST_EVENTS = 30_000;

/** Runs a fleet's child upgrades, and handles the operator's signals and queries. */
export class Fleet {
  searchable = false;
  /** The clusters with a running upgrade. Each maps to its workflow ID once that workflow can be signalled. */
  private readonly open = new Map<string, string | undefined>();
  private events = 0;
  private notice: string | null = null;
  private outcome?: Outcome;

  constructor(
    private readonly input: FleetInput,
    private readonly stages: FleetStage[],
    readonly state: FleetState,
  ) {
    setHandler(fleetProgressQuery, () => this.progress(), {
      description: 'Every stage and cluster, and what holds the fleet.',
    });
    const on = signalHandlers((notice) => (this.notice = notice));
    on(pauseSignal, 'Begin no cluster, and pause the upgrades under way.', () => this.pause());
    on(
      resumeSignal,
      'Resume the upgrades under way, and begin those again that have failed. {"cluster": "NAME"} narrows it.',
      (given) => this.resume(given),
    );
    on(
      approveSignal,
      'Let the stage begin that waits for it. {"stage": "NAME"} approves one ahead of time.',
      (given) => this.approve(given),
    );
    on(
      forceSignal,
      'End a soak, or go on without the clusters that have failed. {"cluster": "NAME"} narrows it.',
      (given) => this.force(given),
    );
    on(memberSignal, "For Slipway's upgrades only.", (report) =>
      this.note(report as MemberReport | undefined),
    );
    afterEachChange(() => this.show());
  }

  /**
   * Whether another upgrade may start. With a full history none does, because continue-as-new needs all children
   * closed. A paused or blocked upgrade may never close, so in that case upgrades start until `MOST_EVENTS`.
   */
  get mayBegin(): boolean {
    const history = workflowInfo();
    const isHeld = [...this.open.keys()].some((name) => memberOf(this.state, name).phase !== 'running');
    return !isFull(history) || (isHeld && history.historyLength < MOST_EVENTS);
  }

  /** Waits for a signal, the end of an upgrade, or the time `until`. May continue as new instead. */
  async nextEvent(until = Infinity): Promise<void> {
    const seen = this.events;
    const isIdle = this.open.size === 0 && !CancellationScope.current().consideredCancelled;
    if (isIdle && isFull(workflowInfo())) await continueAsNew(this.input, this.state);
    const happened = (): boolean => this.events !== seen;
    await (until === Infinity ? condition(happened) : condition(happened, Math.max(1, until - Date.now())));
  }

  /** Starts a cluster's upgrade. An upgrade that was handed over with the fleet keeps its workflow ID. */
  begin(upgrade: UpgradeInput, retryMs: number): void {
    const { name } = upgrade;
    const { handOver, workflowId: earlierId } = memberOf(this.state, name);
    const workflowId =
      (handOver && earlierId) ?? `${workflowInfo().workflowId}/${name}/${++this.state.upgradesBegun}`;
    const member = { name, workflowId, stage: null, waitingFor: null };
    const { members } = this.state;
    members[name] = { ...member, phase: 'running' };
    this.open.set(name, undefined);
    void this.follow(upgrade, workflowId, handOver)
      .then(
        () => (members[name] = { ...member, phase: 'succeeded' }),
        (error: unknown) => {
          const { type, message } = asFailure(error);
          members[name] =
            type === 'ClusterBusy'
              ? {
                  ...member,
                  phase: 'waiting',
                  waitingFor: closed(message, 'Wait.'),
                  retryAt: Date.now() + retryMs,
                }
              : {
                  ...member,
                  phase: isCancellation(error) ? 'cancelled' : 'failed',
                  waitingFor: failureOf(message),
                };
        },
      )
      .finally(() => {
        this.open.delete(name);
        this.events += 1;
      });
  }

  /** Waits for the running upgrades. After a cancellation, each of them still has to wind down. */
  async end(outcome: Outcome): Promise<void> {
    await CancellationScope.nonCancellable(() => condition(() => this.open.size === 0));
    this.outcome = outcome;
    this.show();
  }

  private async follow(upgrade: UpgradeInput, workflowId: string, handOver?: HandOver): Promise<void> {
    const staticSummary = `upgrade ${upgrade.name}`;
    const child = await startOperation(upgradeCluster, { workflowId, staticSummary }, upgrade, handOver);
    this.open.set(upgrade.name, workflowId);
    if (this.state.paused) this.pass(pauseSignal, workflowId);
    await child.result();
  }

  private pass(signal: SignalDefinition<[unknown?]>, workflowId: string): void {
    getExternalWorkflowHandle(workflowId)
      .signal(signal)
      .catch(() => log.debug('An upgrade ended before a signal reached it', { workflowId }));
  }

  private progress(): FleetProgress {
    return progressOf(this.stages, this.state, this.notice, this.outcome);
  }

  private show(): void {
    const progress = this.progress();
    display(fleetDetails(progress), this.searchable ? { SlipwayPhase: progress.phase } : {});
  }

  private pause(): void {
    this.state.paused = true;
    this.notice = null;
    for (const workflowId of this.open.values()) if (workflowId) this.pass(pauseSignal, workflowId);
    this.events += 1;
  }

  private resume(given: unknown): void {
    const parsed = fleetScope.safeParse(given ?? {});
    this.notice = parsed.success ? null : 'resume was ignored: it takes {} or {"cluster": "NAME"}.';
    if (!parsed.success) return;
    for (const { name } of resume(this.state, parsed.data)) {
      const workflowId = this.open.get(name);
      if (workflowId) this.pass(resumeSignal, workflowId);
    }
    this.events += 1;
  }

  private approve(given: unknown): void {
    const { gate, at, approved } = this.state;
    const parsed = approveInput.safeParse(given ?? {});
    const awaited = gate?.kind === 'approval' ? this.stages[at]?.name : undefined;
    const stage = this.stages.find(({ name }) => parsed.success && name === (parsed.data.stage ?? awaited));
    if (stage && !approved.includes(stage.name)) approved.push(stage.name);
    this.notice = stage
      ? `Stage ${stage.name} is approved.`
      : 'approve did nothing: it takes {} while a stage waits for it, or {"stage": "NAME"}.';
    this.events += 1;
  }

  private force(given: unknown): void {
    const { state } = this;
    const parsed = fleetScope.safeParse(given ?? {});
    if (!parsed.success) {
      this.notice = 'force was ignored: it takes {} or {"cluster": "NAME"}.';
      return;
    }
    const { cluster } = parsed.data;
    const failed = skipFailed(state, parsed.data);
    const gate = cluster === undefined && state.gate?.forcible ? state.gate : undefined;
    if (gate?.kind === 'soak') state.soakedAt = Date.now();
    if (gate?.kind === 'health') state.healthForced = true;
    const overridden = gate ?? failed[0]?.waitingFor;
    this.notice = overridden
      ? `force overrode: ${overridden.reason}`
      : 'force did nothing: no cluster has failed, and no stage soaks. Force a blocked upgrade itself.';
    this.events += 1;
  }

  private note(report?: MemberReport): void {
    if (report && this.open.has(report.name))
      this.state.members[report.name] = { ...memberOf(this.state, report.name), ...report };
  }
}
