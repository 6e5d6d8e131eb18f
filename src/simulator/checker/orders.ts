/** What an operator has allowed for a pool. */
export interface PoolLimits {
  /** The counts between which the pool is being moved. */
  least: number;
  most: number;
  maxSurge: number;
  maxUnavailable: number;
}

/** What an operator has asked of a cluster, as the operator tells it. */
export interface Orders {
  pools: Record<string, PoolLimits>;
  /** A delete, or the undoing of a create. */
  tearDown?: boolean;
  /** A stop, which costs etcd its quorum but none of its data. */
  stop?: boolean;
  /** A restore, which may give up the old masters' data. */
  restore?: boolean;
  /** The cluster has no Kubernetes: a host is in service once its configure script has run. */
  plain?: boolean;
  /** The nodes whose drain the operator has forced. */
  forced?: 'all' | string[];
  /** What this request, and no earlier one, explains. Without it, no live node may go. */
  causes?: Causes;
  /** The nodes whose local data the operator has given up. */
  losesData?: 'all' | string[];
  /** The operation's record is an older copy or a former owner's, so it may change nothing. */
  isDisowned?: boolean;
}

export interface Causes {
  /** The pools whose nodes are to be replaced. */
  replaced: 'all' | string[];
  /** The pools that are to shrink, each with its count. */
  lowered: Record<string, number>;
  named: string[];
}

/** The orders for each cluster on which an operation is under way. */
export type OrderBook = Map<string | undefined, Orders>;

export function includes(list: 'all' | string[] | undefined, name = ''): boolean {
  return list === 'all' || (list?.includes(name) ?? false);
}

/** How an operation has ended by itself, as its operator sees that. */
export interface Ending {
  left: string[];
  /** It was cancelled or has failed. */
  isEarly?: boolean;
}
