import { settledVersion } from '../../model/cluster/record';
import type { Amendment, ClusterRecord } from '../../model/cluster/record';
import { earlyFirst } from '../../model/kubernetes/addons';
import { policyAddons } from '../../model/kubernetes/network-policy';
import type { Intervals } from '../../model/operation/terms';
import type { Addon } from '../../model/spec/addons-schema';
import type { EncryptedStore } from '../backups/archive';
import type { KubernetesConnections } from '../kubernetes/connections';
import type { Provider, ProviderFactory } from '../providers/provider';
import type { Records } from '../record/records';
import type { Schedules } from '../record/schedules';
import type { WaitOptions } from '../runtime/wait';
import type { Gateways } from '../ssh/gateways';
import type { Hosts } from '../ssh/hosts';
import type { Ssh } from '../ssh/pool';

/** The services that all of a worker's activities share. Flavors may use them too. */
export interface SharedServices {
  provider: ProviderFactory;
  ssh: Ssh;
  gateways: Gateways;
  kubernetes: KubernetesConnections;
  records: Records;
  schedules: Schedules;
  backupStore?: EncryptedStore;
  /** The clock that maintenance windows are checked against. */
  now: () => number;
  intervals: Intervals;
  /** Secret values for add-ons, keyed by the names that specs use for them. */
  secrets: Map<string, string>;
  /** A base URL that the worker uses in place of a spec's mirrors, if it cannot reach them as the hosts do. */
  mirrorsUrl?: string;
  /** Temporal's UI, for the links in notifications. */
  uiUrl: string;
}

/** A flavor's read-only access to a cluster. */
export interface ClusterContext {
  readonly name: string;
  readonly record: ClusterRecord;
  readonly provider: Provider;
  readonly hosts: Hosts;
  readonly services: SharedServices;
  /** Converts a duration from the spec to milliseconds, at the worker's time scale. */
  milliseconds(duration: string): number;
  /** Options for waiting up to the pool's `readyTimeout`. */
  readyTimeout(pool: string): WaitOptions;
}

/** Access to a cluster while holding its lease, which allows changing it. */
export interface LeasedContext extends ClusterContext {
  amend(amendment: Amendment): Promise<void>;
}

/** Slipway's add-ons, the provider's and the spec's, in the order in which they are applied. */
export function addonsOf({ record, provider }: ClusterContext, version?: string): Addon[] {
  const { cloudProvider } = provider;
  return earlyFirst([
    ...policyAddons(record.spec),
    ...(cloudProvider?.addons(version ?? settledVersion(record)) ?? []),
    ...record.spec.addons,
  ]);
}

export function addonNames(cluster: ClusterContext): string[] {
  return addonsOf(cluster).map(({ name }) => name);
}
