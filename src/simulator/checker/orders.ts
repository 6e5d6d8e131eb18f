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
}

/** The orders for each cluster on which an operation is under way. */
export type OrderBook = Map<string | undefined, Orders>;
