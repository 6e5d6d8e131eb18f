import type { Datacenter } from '../datacenter';
import type { Faults } from '../faults';
import type { Pace } from '../pace';
import type { History } from './history';
import type { Operations } from './operations';
import type { ResourceType } from './resource-type';
import type { Store } from './store';

/** One running simulator, as its request handlers see it. */
export interface Cloud {
  url: string;
  store: Store;
  history: History;
  types: ResourceType[];
  operations: Operations;
  datacenter: Datacenter;
  pace: Pace;
  faults: Faults;
  /** Resolves once the datacenter has a plan at least as new as the store is now. */
  applyNetwork(): Promise<void>;
  publicRange: string;
  pageSize: number;
  quotas: Record<string, number>;
}
