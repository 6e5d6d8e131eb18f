import { roleOf } from '../names';
import { isInService } from '../node';
import type { NodeState } from '../node';
import type { Intent, Step } from './types';

/** Marks the steps that would touch a node that is still in service, and so must wait for their pool's health gates. */
export function withGatesMarked(intent: Intent, nodes: NodeState[], steps: Step[]): Step[] {
  const inService = new Set(nodes.filter(isInService).map(({ name }) => name));
  const members = new Set(nodes.filter(({ member }) => member).map(({ name }) => name));
  const touches = ({ action, node = '', pool, replaces = '' }: Step): boolean =>
    action === 'delete'
      ? inService.has(node)
      : // A spare master changes etcd's membership, and a lone master's removal then follows without a stop.
        action === 'create' && roleOf(pool) === 'master' && !members.has(node) && inService.has(replaces);
  const isGated = (step: Step): boolean =>
    intent.kind === 'converge' && intent.replace.includes(step.pool) && !step.urgent && touches(step);
  return steps.map((step) => (isGated(step) ? { ...step, gated: true } : step));
}
