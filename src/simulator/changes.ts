/** Slipway's worker, or anyone else: an operator, another team, a controller. */
export type Caller = 'worker' | 'other';

/** A request that asks for a change. */
export interface Change {
  channel: 'arm' | 'ssh' | 'kubernetes';
  /** Without any name, such as `PUT routeTables/routes`, `etcd-remove` or `PATCH nodes`. */
  kind: string;
  /** The name of the resource or node that it is about. */
  target: string;
  caller: Caller;
}

/**
 * Every change passes through here. `apply` makes it before its first `await`, and throws to refuse it.
 * A tap that throws `LostReply` has the connection cut instead of answered.
 */
export type Tap = <T>(change: Change, apply: () => T | Promise<T>) => Promise<T>;

export class LostReply extends Error {}
