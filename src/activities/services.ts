import type { Intervals } from '../model/progress';
import type { Azure } from './azure/clients';
import type { SshPool } from './hosts/ssh-pool';
import type { KubernetesConnections } from './kubernetes/connections';
import type { Records } from './record/records';

/** What a worker's activities share. */
export interface Services {
  azure: Azure;
  ssh: SshPool;
  kubernetes: KubernetesConnections;
  records: Records;
  intervals: Intervals;
}
