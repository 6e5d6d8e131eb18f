import { isDeepStrictEqual } from 'node:util';
import { milliseconds } from '../model/duration';
import { obsoleteGraph } from '../model/infrastructure';
import { assertHolds } from '../model/lease';
import type { Lease } from '../model/lease';
import { lookingAhead, rolloutOf } from '../model/record';
import type { Amendment, ClusterRecord } from '../model/record';
import type { Obstacle } from '../model/gate';
import type { Closure } from '../model/planner/types';
import { closureOf } from '../model/windows';
import { Resources } from './azure/resources';
import { flavorNamed } from './flavors';
import type { Flavor } from './flavors/flavor';
import { Hosts } from './hosts/hosts';
import type { Services } from './services';
import type { Patience } from './wait';

/** One activity's way to a cluster. */
export class Cluster {
  readonly resources: Resources;
  readonly hosts: Hosts;

  constructor(
    readonly services: Services,
    public record: ClusterRecord,
  ) {
    this.resources = new Resources(services.azure, record, services.intervals);
    this.hosts = new Hosts(services.ssh, services.gateways, this.resources);
  }

  get name(): string {
    return this.record.spec.name;
  }

  get flavor(): Flavor {
    return flavorNamed(this.services, this.record.spec);
  }

  /** Who may log in to its hosts. */
  get authorizedKeys(): string[] {
    return [...new Set([this.services.ssh.publicKey, ...this.record.spec.ssh.authorizedKeys])];
  }

  /** The same cluster, as it would be with this amendment. */
  with(amendment: Amendment = {}): Cluster {
    return new Cluster(this.services, { ...this.record, ...amendment });
  }

  /** For as long as a node of that pool may take to be ready. */
  patience(pool: string): Patience {
    const timeoutMs = this.milliseconds(rolloutOf(this.record, pool).readyTimeout);
    return { pollMs: this.services.intervals.pollMs, timeoutMs };
  }

  windowClosure(): Closure | undefined {
    return closureOf(this.record.spec.maintenanceWindows, this.services.now());
  }

  /** One of the spec's durations, at the worker's time scale. */
  milliseconds(duration: string): number {
    return milliseconds(duration) / this.services.intervals.timeScale;
  }
}

/** A cluster that may be changed: opening it proves that the lease still holds. */
export class HeldCluster extends Cluster {
  private constructor(
    services: Services,
    record: ClusterRecord,
    readonly lease: Lease,
  ) {
    super(services, record);
  }

  static async open(services: Services, lease: Lease): Promise<HeldCluster> {
    const record = await services.records.read(lease.cluster);
    assertHolds(record, lease);
    return new HeldCluster(services, record, lease);
  }

  /** For provisioning a node by the template that its pool is about to get. */
  lookingAhead(): HeldCluster {
    return new HeldCluster(this.services, lookingAhead(this.record), this.lease);
  }

  /** For a step that cannot be undone: a worker that was cut off from Temporal never heard that its run ended. */
  async assertStillHeld(): Promise<void> {
    assertHolds(await this.services.records.read(this.name), this.lease);
  }

  async amend(amendment: Amendment): Promise<void> {
    this.record = await this.services.records.amend(this.lease, amendment);
  }

  /** Notes what has been read from Azure, unless the record has it. */
  async learn(facts: Amendment): Promise<void> {
    if (!isDeepStrictEqual(this.record, { ...this.record, ...facts })) await this.amend(facts);
  }

  /** Stores a spec once Azure has nothing that only the old one describes. So the record always leads to all there is. */
  async respecify(amendment: Amendment): Promise<void> {
    await this.resources.delete(obsoleteGraph(this.record, { ...this.record, ...amendment }));
    await this.amend(amendment);
  }

  /** Shows in the operation's progress what a node, or else the stage, is waiting for. */
  async report(node: string | undefined, waitingFor: Obstacle): Promise<void> {
    await this.services.records.report(this.record, { node, waitingFor });
  }
}
