import type { Obstacle } from '../common/obstacle';
import type { Autoscaling } from '../spec/upkeep-schema';

/** A change of one pool's nodes that the lease's holder carries out for whoever has asked. */
export interface PoolRequest {
  /** The workflow ID of the operation that asks. */
  by: string;
  /** A repair has none, and keeps the count. */
  count?: { from: number; to: number };
  /** The nodes that are named for removal. */
  remove?: string[];
  /** The zones that new nodes must be in, if not all of the pool's will do. */
  growIn?: string[];
  /** For a repair: the nodes that have been unhealthy for too long. */
  repair?: string[];
  /** No person has asked, so it waits for no maintenance window, and gives way to any other request. */
  isAutomatic?: boolean;
  answer?: Answer;
}

/** What the holder says of a request. */
export type Answer =
  | { state: 'done' }
  | { state: 'refused'; reason: string }
  /** `blocksAt` is when the wait becomes a block, if it ever does. */
  | { state: 'waiting'; obstacle: Obstacle; blocksAt?: number };

/** The sections of a spec that change no node, and so need no lease. */
export const SETTINGS = [
  'protected',
  'ssh',
  'network.allowedCidrs',
  'backups',
  'autoRepair',
  'autoUpgrade',
  'maintenanceWindows',
  'notifications',
] as const;

/** `null` removes a section. */
export type Settings = Partial<Record<(typeof SETTINGS)[number], unknown>>;

/**
 * What others have changed in the spec since the lease's holder began. It is laid over every spec that the holder
 * writes, so an apply that has waited for days cannot bring back a key that was removed meanwhile.
 */
export interface Requested {
  settings: Settings;
  autoscaling: Record<string, Autoscaling | null>;
  counts: Record<string, { count: number; isAutomatic?: boolean }>;
  pools: Record<string, PoolRequest>;
}

export const NOTHING_REQUESTED: Requested = { settings: {}, autoscaling: {}, counts: {}, pools: {} };

export function isOpen({ answer }: PoolRequest): boolean {
  return answer === undefined || answer.state === 'waiting';
}
