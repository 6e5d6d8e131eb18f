import { isInService } from '../cluster/node';
import type { NodeState } from '../cluster/node';
import type { ClosedWindow } from '../cluster/windows';
import { roleOf } from '../common/names';
import type { Intent } from './intent';
import type { Action, Plan, Step } from './types';

/** What each kind of step does. Pauses, blocks, windows and health gates use these traits, never a step's name. */
export interface StepTraits {
  /** What the progress shows when the step begins. */
  firstStep: NodeStep;
  machine: 'creates' | 'deletes' | 'keeps';
  /** Whether the step joins a node to the cluster, and so adds a master to etcd. */
  joins: boolean;
  /** Whether the step evicts pods. Such a step waits for a window, the health gates and the end of any block. */
  disruptsWorkloads: boolean;
  runsWhilePaused: boolean;
  /** Whether the next plan can see that the step was done. If not, the operation remembers it. */
  isObservable: boolean;
}

// prettier-ignore
export const STEP_TRAITS: Record<Action, StepTraits> = {
  provision: { firstStep: 'provision', machine: 'creates', joins: false, disruptsWorkloads: false, runsWhilePaused: false, isObservable: true },
  create:    { firstStep: 'provision', machine: 'creates', joins: true,  disruptsWorkloads: false, runsWhilePaused: false, isObservable: true },
  validate:  { firstStep: 'validate',  machine: 'keeps',   joins: false, disruptsWorkloads: false, runsWhilePaused: true,  isObservable: true },
  reinstate: { firstStep: 'reinstate', machine: 'keeps',   joins: false, disruptsWorkloads: false, runsWhilePaused: true,  isObservable: true },
  delete:    { firstStep: 'drain',     machine: 'deletes', joins: false, disruptsWorkloads: true,  runsWhilePaused: false, isObservable: true },
  discard:   { firstStep: 'destroy',   machine: 'deletes', joins: false, disruptsWorkloads: false, runsWhilePaused: false, isObservable: true },
  update:    { firstStep: 'download',  machine: 'keeps',   joins: false, disruptsWorkloads: true,  runsWhilePaused: false, isObservable: true },
  patch:     { firstStep: 'download',  machine: 'keeps',   joins: false, disruptsWorkloads: true,  runsWhilePaused: false, isObservable: false },
  revalidate:{ firstStep: 'validate',  machine: 'keeps',   joins: false, disruptsWorkloads: false, runsWhilePaused: true,  isObservable: true },
  stop:      { firstStep: 'stop',      machine: 'keeps',   joins: false, disruptsWorkloads: false, runsWhilePaused: false, isObservable: false },
  start:     { firstStep: 'start',     machine: 'keeps',   joins: false, disruptsWorkloads: false, runsWhilePaused: false, isObservable: false },
  renew:     { firstStep: 'renew',     machine: 'keeps',   joins: false, disruptsWorkloads: false, runsWhilePaused: false, isObservable: false },
};

export function traitsOfStep({ action }: Pick<Step, 'action'>): StepTraits {
  return STEP_TRAITS[action];
}

/** Predicates for what a step would do to the nodes in service. Both are false for an urgent step. */
function disruptionsAmong(
  nodes: NodeState[],
): Record<'disrupts' | 'beginsReplacement', (step: Step) => boolean> {
  const inService = new Set(nodes.filter(isInService).map(({ name }) => name));
  const existing = new Set(nodes.map(({ name }) => name));
  const members = new Set(nodes.filter(({ member }) => member).map(({ name }) => name));
  return {
    disrupts({ action, urgent, node = '', pool, replaces = '' }) {
      const { disruptsWorkloads, joins } = STEP_TRAITS[action];
      if (urgent) return false;
      if (disruptsWorkloads) return inService.has(node);
      // Joining a spare master disrupts too: it changes etcd's membership, and the old master's
      // removal follows at once.
      return joins && roleOf(pool) === 'master' && !members.has(node) && inService.has(replaces);
    },
    beginsReplacement: ({ urgent, node = '', replaces = '' }) =>
      !urgent && !existing.has(node) && inService.has(replaces),
  };
}

/** Marks the steps that would disrupt a node in service, and so must wait for their pool's health gates. */
export function withGatesMarked(intent: Intent, nodes: NodeState[], steps: Step[]): Step[] {
  const { disrupts, beginsReplacement } = disruptionsAmong(nodes);
  // A spare master that could not join would only sit idle.
  const isGated = (step: Step): boolean =>
    disrupts(step) || (roleOf(step.pool) === 'master' && beginsReplacement(step));
  // A wind-down waits for nothing.
  return steps.map((step) =>
    intent.kind === 'reconcile' && isGated(step) ? { ...step, gated: true } : step,
  );
}

/**
 * While no maintenance window is open, holds back the steps that begin to replace or remove a node in service.
 * Replacements that have begun go on, and so does the removal of dead nodes.
 */
export function withinWindows(plan: Plan, nodes: NodeState[], closedWindow?: ClosedWindow): Plan {
  if (!closedWindow) return plan;
  const { disrupts, beginsReplacement } = disruptionsAmong(nodes);
  const steps = plan.steps.filter((step) => !disrupts(step) && !beginsReplacement(step));
  return steps.length < plan.steps.length ? { ...plan, steps, closedWindow } : plan;
}

export type NodeStep =
  | 'provision'
  | 'join'
  | 'validate'
  | 'download'
  | 'drain'
  | 'update'
  | 'patch'
  | 'reboot'
  | 'leave'
  | 'destroy'
  | 'reinstate'
  | 'stop'
  | 'start'
  | 'renew';
