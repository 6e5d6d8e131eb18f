import type { Intervals } from '../model/progress';
import type { Azure } from './azure/clients';
import type { Flavor } from './flavors/flavor';
import type { SshPool, SshTarget } from './hosts/ssh-pool';
import type { KubernetesConnections } from './kubernetes/connections';
import type { Records } from './record/records';

/** What a worker's activities share. */
export interface Services {
  azure: Azure;
  ssh: SshPool;
  /** Each cluster's gateway, as last seen. Looking it up for every call would cost four Azure lists. */
  gateways: Map<string, SshTarget>;
  kubernetes: KubernetesConnections;
  records: Records;
  flavors: Map<string, Flavor>;
  intervals: Intervals;
  /** Where the worker finds what a spec's mirrors hold, if it cannot reach them as hosts do. */
  mirrorsUrl?: string;
}
