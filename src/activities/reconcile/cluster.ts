import { isDeepStrictEqual } from 'node:util';
import { sleep } from '@temporalio/activity';
import { withRequested } from '../../model/cluster/desired-state';
import { askerOf, assertHolds } from '../../model/cluster/lease';
import type { Lease } from '../../model/cluster/lease';
import type { NodeRef } from '../../model/cluster/node';
import { advances, assertWriter, whyNotWriter } from '../../model/cluster/owner';
import type { OwnerMark } from '../../model/cluster/owner';
import { generationOf, lookingAhead, rolloutPolicyOf } from '../../model/cluster/record';
import type { Amendment, ClusterRecord } from '../../model/cluster/record';
import type { Asking } from '../../model/cluster/requesting';
import { closedWindowAt, freezeAt } from '../../model/cluster/windows';
import type { ClosedWindow } from '../../model/cluster/windows';
import { SlipwayError } from '../../model/common/errors';
import { roleOf } from '../../model/common/names';
import { milliseconds } from '../../model/common/schema-fields';
import type { ClusterContext, LeasedContext, SharedServices } from '../context/cluster';
import { flavorNamed } from '../flavors/flavor';
import type { Flavor, NodeHooks } from '../flavors/flavor';
import { gateway } from '../flavors/gateway';
import type { Provider } from '../providers/provider';
import { setFence } from '../runtime/fence';
import { setReporter } from '../runtime/reports';
import { assertAwake } from '../runtime/supervise';
import type { WaitOptions } from '../runtime/wait';
import { Hosts } from '../ssh/hosts';

export interface Services extends SharedServices {
  flavors: Map<string, Flavor>;
}

/** One activity's handle on a cluster. */
export class Cluster implements ClusterContext {
  readonly provider: Provider;
  readonly hosts: Hosts;

  constructor(
    readonly services: Services,
    public record: ClusterRecord,
  ) {
    this.provider = services.provider.forCluster(record);
    const { ssh, gateways, intervals, secrets } = services;
    this.hosts = new Hosts(ssh, gateways, intervals, record, () => this.provider.listMachines(), secrets);
  }

  get name(): string {
    return this.record.spec.name;
  }

  get flavor(): Flavor {
    return flavorNamed(this.services, this.record.spec);
  }

  hooksFor({ pool }: NodeRef): NodeHooks {
    return roleOf(pool) === 'gateway' ? gateway : this.flavor.nodes;
  }

  /** The public keys that may log in to the cluster's hosts. */
  get authorizedKeys(): string[] {
    return [...new Set([this.services.ssh.publicKey, ...this.record.spec.ssh.authorizedKeys])];
  }

  /** The same cluster, as it would be with this amendment. */
  with(amendment: Amendment = {}): Cluster {
    return new Cluster(this.services, { ...this.record, ...amendment });
  }

  /** The same cluster, without a holder that was terminated, and that its record still names. */
  async withLiveHolder(): Promise<Cluster> {
    const { holder, ...record } = this.record;
    const isGone = holder && (await this.services.records.closedAt(holder));
    return isGone ? new Cluster(this.services, { ...record, requested: undefined }) : this;
  }

  readyTimeout(pool: string): WaitOptions {
    const timeoutMs = this.milliseconds(rolloutPolicyOf(this.record, pool).readyTimeout);
    const { pollMs, retryMs } = this.services.intervals;
    return { pollMs, timeoutMs, quietMs: retryMs };
  }

  /** The reason why this record may not change its cluster, or undefined if it may. Needs no lease. */
  async whyNotWriter(): Promise<string | undefined> {
    const { records } = this.services;
    const mark = await this.provider.readOwnerMark();
    return whyNotWriter(await records.read(this.name), await records.owner(), mark);
  }

  async assertWriter(): Promise<void> {
    const why = await this.whyNotWriter();
    if (why) throw new SlipwayError('NotOwner', why);
  }

  closedWindow({ withFreezes = this.record.holder?.isUnattended } = {}): ClosedWindow | undefined {
    const { maintenanceWindows, autoUpgrade } = this.record.spec;
    const now = this.services.now();
    return (
      (withFreezes ? freezeAt(autoUpgrade?.freezes, now) : undefined) ??
      closedWindowAt(maintenanceWindows, now)
    );
  }

  milliseconds(duration: string): number {
    return milliseconds(duration) / this.services.intervals.timeScale;
  }
}

/**
 * A lease is taken over no sooner than one heartbeat timeout after its holder falls silent. So a reading of the
 * lease or the owner mark can be reused while it is younger than that timeout divided by this number.
 */
const CHECKS_PER_HEARTBEAT_TIMEOUT = 10;

/** A cluster that may be changed: opening it proves that the lease still holds. */
export class HeldCluster extends Cluster implements LeasedContext {
  private isTakingOver = false;

  private constructor(
    services: Services,
    record: ClusterRecord,
    readonly lease: Lease,
    /** The record as it is stored. `record` may have changes that are not stored yet. */
    private stored: { record: ClusterRecord; readAt: number },
  ) {
    super(services, record);
  }

  /** The activity's reports are about `node`, or else about the operation's stage. */
  static async open(services: Services, lease: Lease, node?: string): Promise<HeldCluster> {
    const readAt = Date.now();
    const record = await services.records.read(lease.cluster);
    assertHolds(record, lease);
    const cluster = new HeldCluster(services, record, lease, { record, readAt });
    setFence(() => cluster.assertMayChange());
    setReporter((report) => services.records.report(askerOf(record, lease), { ...report, node }));
    return cluster;
  }

  /** The cluster with its pools' upcoming templates, for provisioning a node ahead of its rollout. */
  lookingAhead(): HeldCluster {
    return new HeldCluster(this.services, lookingAhead(this.record), this.lease, this.stored);
  }

  /** The cluster with its spec's own rollout policies, for work that the holder's overrides were not meant for. */
  withoutOverrides(): HeldCluster {
    return new HeldCluster(this.services, { ...this.record, rollouts: undefined }, this.lease, this.stored);
  }

  /**
   * Throws unless this namespace owns the cluster, its record is the latest, and this worker still holds the
   * lease. See safety rule 10 in docs/architecture.md.
   */
  async assertMayChange(): Promise<void> {
    const { records } = this.services;
    const mark = this.isTakingOver ? undefined : await this.provider.readOwnerMark(this.freshMs);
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

  /** Changes the desired state, which a guest may do too, and wakes the lease's holder. */
  async ask(change: Omit<Asking, 'lease'>): Promise<void> {
    const { records } = this.services;
    await this.assertMayChange();
    const readAt = Date.now();
    this.record = await records.ask({ ...change, lease: this.lease });
    this.stored = { record: this.record, readAt };
    await records.wake(this.record.holder);
    await this.publishMark();
  }

  /** Amends only the record, for changes that must be stored even if the provider does not answer. */
  async amendOffline(amendment: Amendment, advances = false): Promise<void> {
    const readAt = Date.now();
    this.record = await this.services.records.amend({ lease: this.lease, amendment, advances });
    this.stored = { record: this.record, readAt };
  }

  /** Writes the owner and the record's generation to the cluster's owner mark. */
  async publishMark(): Promise<void> {
    const { records } = this.services;
    const { record } = this.stored;
    const mark = { owner: await records.owner(), generation: generationOf(record) };
    const isDue = (found?: OwnerMark): boolean =>
      !found || (found.owner === mark.owner ? found.generation < mark.generation : this.isTakingOver);
    if (isDue(await this.provider.readOwnerMark(this.freshMs)))
      await this.provider.writeOwnerMark(mark, isDue);
  }

  /** Makes this record the cluster's only writer, whatever the mark says. */
  async takeOver(amendment: Amendment): Promise<void> {
    this.isTakingOver = true;
    await this.amendOffline(amendment);
    await this.publishMark();
    this.isTakingOver = false;
    // The former owner's workers may rely on a cached copy of the old mark for this long.
    await sleep(this.freshMs);
  }

  private get freshMs(): number {
    return this.services.intervals.heartbeatTimeoutMs / CHECKS_PER_HEARTBEAT_TIMEOUT;
  }

  /** Stores facts that were read from the provider, unless the record already has them. */
  async learn(facts: Amendment): Promise<void> {
    if (!isDeepStrictEqual(this.record, { ...this.record, ...facts })) await this.amend(facts);
  }

  /**
   * Deletes the resources that only the old spec describes, and then stores the new spec. In this order, every
   * existing resource can always be found from the record.
   */
  async respecify(amendment: Amendment): Promise<void> {
    const spec = withRequested(amendment.spec ?? this.record.spec, this.record.requested);
    await this.services.provider
      .forCluster(this.record)
      .deleteObsolete({ ...this.record, ...amendment, spec });
    await this.amend(amendment);
  }
}
