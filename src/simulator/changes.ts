/** Slipway's worker, or anyone else: an operator, another team, a controller. */
export type Caller = 'worker' | 'other';

/** A request that asks for a change. */
export interface Change {
  channel: 'arm' | 'ssh' | 'kubernetes';
  /** The type of request, without resource names, such as `PUT routeTables/routes`, `etcd-remove` or `PATCH nodes`. */
  kind: string;
  /** The name of the resource or node that the request changes. */
  target: string;
  caller: Caller;
  /** The cluster whose Kubernetes API was asked. */
  cluster?: string;
}

/**
 * A hook that wraps every change. `apply` makes the change before its first `await`, or throws to refuse it. If the
 * hook throws `LostReply`, the connection is cut without a reply.
 */
export type Tap = <T>(change: Change, apply: () => T | Promise<T>) => Promise<T>;

export class LostReply extends Error {}
