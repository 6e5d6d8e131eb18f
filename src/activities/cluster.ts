import { isDeepStrictEqual } from 'node:util';
import { sleep } from '@temporalio/activity';
import { milliseconds } from '../model/duration';
import { SlipwayError } from '../model/errors';
import { obsoleteGraph } from '../model/infrastructure';
import { assertHolds } from '../model/lease';
import type { Lease } from '../model/lease';
import { advances, assertWriter, whyNotWriter } from '../model/owner';
import type { OwnerMark } from '../model/owner';
import { generationOf, lookingAhead, rolloutOf } from '../model/record';
import type { Amendment, ClusterRecord } from '../model/record';
import type { Obstacle } from '../model/gate';
import type { Closure } from '../model/planner/types';
import { closureOf } from '../model/windows';
import { Resources } from './azure/resources';
import { setFence } from './fence';
import { flavorNamed } from './flavors';
import type { Flavor } from './flavors/flavor';
import { Hosts } from './hosts/hosts';
import type { Services } from './services';
import { assertAwake } from './supervise';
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

  /** Why this record may not change its cluster, if it may not. It needs no lease. */
  async whyNotWriter(): Promise<string | undefined> {
    const { azure, records } = this.services;
    const mark = await azure.marks.read(this.resources);
    return whyNotWriter(await records.read(this.name), await records.owner(), mark);
  }

  async assertWriter(): Promise<void> {
    const why = await this.whyNotWriter();
    if (why) throw new SlipwayError('NotOwner', why);
  }

  windowClosure(): Closure | undefined {
    return closureOf(this.record.spec.maintenanceWindows, this.services.now());
  }

  /** One of the spec's durations, at the worker's time scale. */
  milliseconds(duration: string): number {
    return milliseconds(duration) / this.services.intervals.timeScale;
  }
}

/**
 * A lease passes on no sooner than a heartbeat timeout after its holder has fallen silent. A reading that is this many
 * times younger than that still holds.
 */
const CHECKS_PER_HEARTBEAT_TIMEOUT = 10;

/** A cluster that may be changed: opening it proves that the lease still holds. */
export class HeldCluster extends Cluster {
  private isTakingOver = false;

  private constructor(
    services: Services,
    record: ClusterRecord,
    readonly lease: Lease,
    /** The record as it is stored, which `record` may be ahead of. */
    private stored: { record: ClusterRecord; readAt: number },
  ) {
    super(services, record);
  }

  static async open(services: Services, lease: Lease): Promise<HeldCluster> {
    const readAt = Date.now();
    const record = await services.records.read(lease.cluster);
    assertHolds(record, lease);
    const cluster = new HeldCluster(services, record, lease, { record, readAt });
    setFence(() => cluster.assertMayChange());
    return cluster;
  }

  /** For provisioning a node by the template that its pool is about to get. */
  lookingAhead(): HeldCluster {
    return new HeldCluster(this.services, lookingAhead(this.record), this.lease, this.stored);
  }

  /** Safety rule 10: this namespace owns the cluster, its record is the latest, and this worker still has the lease. */
  async assertMayChange(): Promise<void> {
    const { azure, records } = this.services;
    const mark = this.isTakingOver ? undefined : await azure.marks.read(this.resources, this.freshMs);
    const owner = await records.owner();
    const { record, readAt } = this.stored;
    if (Date.now() - readAt >= this.freshMs || whyNotWriter(record, owner, mark))
      this.stored = { readAt: Date.now(), record: await records.read(this.name) };
    assertHolds(this.stored.record, this.lease);
    if (!this.isTakingOver) assertWriter(this.stored.record, owner, mark);
    assertAwake(this.stored.readAt);
  }

  async amend(amendment: Amendment): Promise<void> {
    await this.assertMayChange();
    await this.amendOffline(amendment, advances(this.stored.record, amendment));
    await this.publishMark();
  }

  /** For what must be noted although Azure may not answer. It changes only the record. */
  async amendOffline(amendment: Amendment, advances = false): Promise<void> {
    const readAt = Date.now();
    this.record = await this.services.records.amend({ lease: this.lease, amendment, advances });
    this.stored = { record: this.record, readAt };
  }

  /** Has the cluster show its owner, and how far the record has come. */
  async publishMark(): Promise<void> {
    const { azure, records } = this.services;
    const { record } = this.stored;
    const mark = { owner: await records.owner(), generation: generationOf(record) };
    const isDue = (found?: OwnerMark): boolean =>
      !found || (found.owner === mark.owner ? found.generation < mark.generation : this.isTakingOver);
    if (isDue(await azure.marks.read(this.resources, this.freshMs)))
      await azure.marks.write(this.resources, mark, isDue);
  }

  /** Makes this record the cluster's only writer, whatever the mark says. */
  async takeOver(amendment: Amendment): Promise<void> {
    this.isTakingOver = true;
    await this.amendOffline(amendment);
    await this.publishMark();
    this.isTakingOver = false;
    // The former owner's workers go by the old mark for this long.
    await sleep(this.freshMs);
  }

  private get freshMs(): number {
    return this.services.intervals.heartbeatTimeoutMs / CHECKS_PER_HEARTBEAT_TIMEOUT;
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
