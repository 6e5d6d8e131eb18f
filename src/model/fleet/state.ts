import type { Outcome } from '../cluster/holder';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import { WORKFLOW_FORMAT } from '../operation/checkpoint';
import type { Carried, HandOver } from '../operation/checkpoint';
import type { Phase } from '../operation/progress';
import type { FleetScope, FleetStage, FleetTarget } from './schema';

/** `waiting`: another operation holds the cluster. `skipped`: the upgrade failed, and force went on without it. */
export type MemberPhase = 'pending' | 'waiting' | 'skipped' | Phase;

/** One cluster's part in a fleet's upgrade. */
export interface Member {
  name: string;
  phase: MemberPhase;
  /** The workflow ID of the cluster's latest upgrade. */
  workflowId: string | null;
  /** The title of the stage that this upgrade is in. */
  stage: string | null;
  waitingFor: Obstacle | null;
}

/** What an upgrade tells the fleet that began it. */
export type MemberReport = Omit<Member, 'workflowId'>;

/** The answer to a fleet's `progress` query. */
export interface FleetProgress {
  type: 'fleet';
  phase: Phase;
  /** The name of the stage that is under way, or waits to begin. */
  stage: string;
  waitingFor: Obstacle | null;
  stages: { name: string; clusters: Member[] }[];
  /** The outcome of the last signal. */
  notice: string | null;
}

export interface FleetResult {
  upgraded: string[];
  skipped: string[];
}

/** A fleet upgrade's state. It is plain data, so that it survives continue-as-new. */
export interface FleetState extends Carried {
  /** The index of the stage under way. */
  at: number;
  /** The clusters whose upgrades have been started. */
  members: Record<string, Member & { retryAt?: number; handOver?: HandOver }>;
  upgradesBegun: number;
  /** Set once a version or an image that was not exact has been looked up. */
  target?: FleetTarget;
  paused: boolean;
  approved: string[];
  /** What the fleet is waiting for between two stages. */
  gate?: Obstacle & { kind: 'approval' | 'soak' | 'health' };
  /** When the current stage's soak ends. */
  soakedAt?: number;
  healthForced?: boolean;
  /** When the previous stage ended. This and `isCancelled` are set only by a hand-over. */
  stageEndedAt?: number;
  isCancelled?: boolean;
}

export function newFleetState(): FleetState {
  return { format: WORKFLOW_FORMAT, at: 0, members: {}, upgradesBegun: 0, paused: false, approved: [] };
}

/** Returns the members that the signal applies to. A cancelled upgrade restarts only if its cluster is named. */
export function resume(state: FleetState, { cluster }: FleetScope): Member[] {
  state.paused &&= cluster !== undefined;
  const members = Object.values(state.members).filter(({ name }) => name === (cluster ?? name));
  for (const member of members)
    if (member.phase === 'failed' || (member.phase === 'cancelled' && cluster))
      Object.assign(member, { phase: 'pending', waitingFor: null });
  return members;
}

/** Marks failed members as skipped, and returns them. */
export function skipFailed(state: FleetState, { cluster }: FleetScope): Member[] {
  const failed = Object.values(state.members).filter(
    (member) => hasFailed(member) && member.name === (cluster ?? member.name),
  );
  for (const member of failed) member.phase = 'skipped';
  return failed;
}

export function memberOf({ members }: FleetState, name: string): FleetState['members'][string] {
  const pending = { name, phase: 'pending', workflowId: null, stage: null, waitingFor: null } as const;
  return (Object.hasOwn(members, name) && members[name]) || pending;
}

export function isDone({ phase }: Member): boolean {
  return phase === 'succeeded' || phase === 'skipped';
}

export function hasFailed({ phase }: Member): boolean {
  return phase === 'failed' || phase === 'cancelled';
}

/**
 * The clusters to start next. A failed cluster still counts against `concurrency`, so that a bad release reaches
 * no more clusters than that.
 */
export function dueIn({ clusters, concurrency }: FleetStage, state: FleetState, now: number): string[] {
  const members = clusters.map((name) => memberOf(state, name)).filter((member) => !isDone(member));
  const unbegun = members.filter(({ phase }) => phase === 'pending' || phase === 'waiting');
  const room = state.paused ? 0 : concurrency - (members.length - unbegun.length);
  return unbegun
    .filter(({ retryAt = 0 }) => retryAt <= now)
    .slice(0, Math.max(0, room))
    .map(({ name }) => name);
}

export function failureOf(reason: string): Obstacle {
  return closed(reason, 'Fix that and send resume for this cluster, or send force to go on without it.', {
    forcible: true,
  });
}

const PAUSED = closed('The fleet is paused.', 'Send the resume signal.');

function holdOf(state: FleetState, members: Member[]): [Phase, Obstacle | null] {
  const { paused, gate } = state;
  if (paused) return ['paused', PAUSED];
  if (gate) {
    const { kind, ...obstacle } = gate;
    return [({ approval: 'paused', soak: 'running', health: 'blocked' } as const)[kind], obstacle];
  }
  const about = ({ name, waitingFor }: Member): Obstacle | null =>
    waitingFor && { ...waitingFor, reason: `${name}: ${waitingFor.reason}` };
  const troubled = members.find((member) => member.phase === 'blocked' || hasFailed(member));
  if (troubled) return ['blocked', about(troubled)];
  const held = members.find(({ phase }) => phase === 'paused' || phase === 'waiting');
  const moves = members.some(({ phase }) => phase === 'running');
  return held && !moves ? [held.phase === 'paused' ? 'paused' : 'running', about(held)] : ['running', null];
}

export function progressOf(
  stages: FleetStage[],
  state: FleetState,
  notice: string | null,
  outcome?: Outcome,
): FleetProgress {
  const shown = stages.map(({ name, clusters }) => ({
    name,
    clusters: clusters.map((cluster): Member => {
      const { phase, workflowId, stage, waitingFor } = memberOf(state, cluster);
      return { name: cluster, phase, workflowId, stage, waitingFor };
    }),
  }));
  const { name: stage = '', clusters = [] } = shown[state.at] ?? shown.at(-1) ?? {};
  const [phase, waitingFor] = outcome ? [outcome, null] : holdOf(state, clusters);
  return { type: 'fleet', phase, stage, waitingFor, stages: shown, notice };
}

export function describeMember({ name, phase, stage, waitingFor }: Member): string {
  return [`${name}: ${phase}.`, stage && `${stage}.`, waitingFor?.reason].filter(Boolean).join(' ');
}

export function describeStage({ name, clusters }: FleetProgress['stages'][number]): string {
  return `Stage ${name}: ${clusters.filter(isDone).length} of ${clusters.length} done`;
}
