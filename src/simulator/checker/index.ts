import escapeRegExp from 'lodash/escapeRegExp';
import groupBy from 'lodash/groupBy';
import type { State } from '../arm/state';
import type { Change } from '../changes';
import type { Faults } from '../faults';
import type { SiteState } from '../site/state';
import { disruptionObjections } from './disruption';
import {
  claimedPool,
  factsOf,
  hasRemains,
  MASTERS,
  nameOf,
  nodeOf,
  placeOf,
  POOL_TAG,
  vmKeysOf,
} from './facts';
import type { Facts, Scope, Vm } from './facts';
import type { Orders } from './orders';
import type { Ending, OrderBook } from './orders';
import { Ownership } from './ownership';
import { quorumObjections } from './quorum';
import { causeObjections, dataObjections, foldersIn, localDataIn, writerObjections } from './removals';
import { minorOf, skewObjections } from './skew';
import { isCutOff, straysOf, tokensOf } from './strays';

export type { Orders } from './orders';

/**
 * Checks each of the worker's changes against safety rules 1 to 5 and 8 to 10 of docs/architecture.md. It reads
 * only the simulator's state and the operator's orders.
 */
export class Checker {
  /** The violations found so far. Each message begins with its rule's number. */
  readonly objections = new Set<string>();
  private readonly orders: OrderBook = new Map();
  private readonly ownership = new Ownership();
  /** The clusters whose last operation has ended. */
  private readonly idle = new Set<string>();
  /** The VMs that were fully set up when each cluster's operation was ordered. */
  private readonly vmsAtOrder = new Map<string | undefined, Set<string>>();
  /** The clusters that the worker could not reach at some time during their operation. */
  private readonly cutOff = new Set<string>();

  private readonly folders = new Map<string, string>();
  private readonly bootstrapped = new Set<string>();
  private readonly highestMinors = new Map<string, number>();
  private readonly apiServersSeen = new Map<string, number>();
  /** The VMs that others stopped or deleted during an operation. Each stays here while its Node or resources remain. */
  private lost: Vm[] = [];
  /** An index of the VMs' keys, which is rebuilt after every PUT of a VM and every claim of a host. */
  private vms = {
    all: new Array<string>(),
    masters: new Array<string>(),
    byName: {} as Record<string, string[]>,
  };

  constructor(
    private readonly azure: State,
    private readonly site: SiteState,
    private readonly faults: Faults,
  ) {
    this.findVms();
    // A saved state may be in mid-upgrade, and does not say in which order its API servers started.
    for (const { computerName, setup } of Object.values(site.hosts))
      if (setup?.member) this.apiServersSeen.set(computerName, minorOf(setup.controlPlane?.version));
  }

  /**
   * What others have created. The saved state does not record this, so pass it on to a restored simulator's
   * checker.
   */
  get madeByOthers(): Set<string> {
    return this.ownership.theirs;
  }

  /** Records the operator's orders when an operation begins, or when the operator adds to them. */
  order(cluster: string, orders: Orders): void {
    this.orders.set(cluster, orders);
    this.idle.delete(cluster);
    // A node that an earlier run left half-built is not in service, any more than this run's own surge nodes are.
    const facts = this.facts();
    const isSettled = ({ name, host }: Vm): boolean =>
      orders.plain
        ? Boolean(host?.scripts?.length)
        : nodeOf(facts, name)?.metadata.annotations?.['slipway/stage'] === 'valid';
    this.vmsAtOrder.set(cluster, new Set(facts.vms.filter(isSettled).map(({ name }) => name)));
  }

  /** Lets the worker delete a resource that someone else created for a cluster, as the operator has asked. */
  cede(id: string): void {
    this.ownership.cede(id);
  }

  /** Checks for leftovers when an operation has ended by itself. After this, the worker may not change the cluster. */
  ended(cluster: string, { left, isEarly = false, epoch = 0 }: Ending): void {
    const orders = this.orders.get(cluster);
    this.orders.delete(cluster);
    this.idle.add(cluster);
    const lost = this.lost.filter((vm) => vm.cluster === cluster).map(({ name }) => name);
    this.lost = this.lost.filter((vm) => vm.cluster !== cluster);
    // After an interrupted delete, the remaining resources are still the cluster, not leftovers.
    if (!orders || orders.isDisowned || (orders.tearDown && isEarly)) return;

    // A leftover is excused only if its own name appears in `left`, whatever else that text says.
    const listed = left.join(' ');
    const wasSettled = this.vmsAtOrder.get(cluster) ?? new Set();
    const wasCutOff = this.cutOff.delete(cluster) && isEarly;
    // During an outage, an operation cannot tell which VMs a terminated one left half made.
    const isUnseen = (name: string): boolean =>
      wasCutOff && Number(/-(\d+)-\d+$/.exec(name)?.[1]) < epoch && !wasSettled.has(name);
    const isExcused = (name: string): boolean =>
      lost.includes(name) ||
      isUnseen(name) ||
      new RegExp(`(?<![\\w-])${escapeRegExp(name)}(?![\\w-])`).test(listed);
    const strays = straysOf(this.facts(), cluster, orders, (key) => this.ownership.isTheirs(key), isExcused);
    const nodes = [...lost, ...(listed.match(/[a-z0-9]+(-[a-z0-9]+)+/g) ?? [])];
    const tokens = tokensOf(this.facts(), cluster, nodes).map((name) => ({
      name,
      what: `the join token ${name} is still there`,
      isInCluster: true,
    }));

    this.report(
      5,
      [...strays, ...tokens]
        .filter(({ name, isInCluster }) => !isExcused(name) && !(isInCluster && wasCutOff))
        .map(({ what }) => what),
    );
  }

  /** Records which clusters the worker cannot reach, as an operation can neither see nor clean up what is in them. */
  noteOutages(): void {
    const facts = this.facts();
    for (const cluster of this.orders.keys())
      if (cluster && isCutOff(facts, cluster, this.faults)) this.cutOff.add(cluster);
  }

  /** Applies a change and checks it. If `cause` is a host's name, the change is a step of the worker's job there. */
  watch<T>(cause: Change | string, apply: () => T): T {
    const change = typeof cause === 'string' ? undefined : cause;
    for (const key of this.vms.masters) {
      const { setup, jobs } = this.site.hosts[key] ?? {};
      if (setup && jobs?.join?.state === 'succeeded') this.bootstrapped.add(setup.cluster);
    }
    const cluster = this.clusterOf(cause);
    const before = this.facts({ ...this.scopeOf(cause), cluster });
    const result = apply();
    if (change?.kind === 'PUT virtualMachines' || change?.kind === 'claim') this.findVms();
    const after = this.facts({ ...this.scopeOf(cause), cluster });
    const whole = (): Facts => this.facts({ vms: this.vms.all, withResources: false, onlyCounted: true });

    const byOthers = change?.caller === 'other';
    for (const [node, folder] of foldersIn(before)) this.folders.set(node, folder);
    if (byOthers) {
      const stillRuns = new Set(after.vms.filter(({ running }) => running).map(({ name }) => name));
      this.lost.push(
        ...before.vms.filter(
          ({ name, running, cluster }) => running && !stillRuns.has(name) && this.orders.has(cluster),
        ),
      );
    } else {
      this.report(1, quorumObjections(before, after, this.orders, this.bootstrapped, this.lost), change);
      this.report(2, this.ownership.objections(before, after, this.orders), change);
      const wasThere = (vm: Vm): boolean => this.vmsAtOrder.get(vm.cluster)?.has(vm.name) ?? true;
      this.report(
        3,
        disruptionObjections({ before, after, whole }, this.orders, this.lost, wasThere, change),
        change,
      );
      this.report(8, causeObjections({ before, after, whole }, this.orders, wasThere, this.lost), change);
      if (change?.kind.startsWith('DELETE') && change.channel === 'arm')
        this.report(
          9,
          dataObjections(before, after, this.orders, new Map([...this.folders, ...localDataIn(this.site)])),
          change,
        );
      if (change) this.report(10, writerObjections(change, this.orders, this.idle), change);
      for (const each of after.clusters)
        this.report(4, skewObjections(after, each, this.highestMinors, this.apiServersSeen));
    }
    this.ownership.note(before, after, byOthers, this.orders);
    this.lost = this.lost.filter(({ name }) => hasRemains(this.facts(), name));
    return result;
  }

  /** The one cluster whose nodes a change by the worker can affect, if that is known. A fleet would be too slow without it. */
  private clusterOf(cause: Change | string): string | undefined {
    const change: Partial<Change> & Pick<Change, 'target'> =
      typeof cause === 'string' ? { target: cause } : cause;
    if (change.caller === 'other') return undefined;
    const cluster = change.cluster ?? placeOf(change.target.replace(/-(nic|etcd)$/, '')).cluster;
    return Object.values(this.site.clusters).some(({ name }) => name === cluster) ? cluster : undefined;
  }

  /**
   * Limits the snapshots for a change to one agent to that agent and the masters. Full snapshots would be too slow
   * for a large cluster.
   */
  private scopeOf(cause: Change | string): Scope {
    const { target, channel, kind = '', caller } = typeof cause === 'string' ? { target: cause } : cause;
    const { masters, byName } = this.vms;
    const keys = Object.hasOwn(byName, target) ? (byName[target] ?? []) : [];
    const isOfMaster = keys.some((key) => masters.includes(key)) && kind !== 'PUT virtualMachines';
    if (caller === 'other' || kind.endsWith('resourceGroups') || isOfMaster)
      return { vms: this.vms.all, withResources: true };
    return {
      vms: [...new Set([...masters, ...keys])],
      node: target,
      withResources: channel === 'arm',
    };
  }

  private findVms(): void {
    const all = vmKeysOf(this.azure, this.site);
    this.vms = {
      all,
      masters: all.filter(
        (key) =>
          (this.azure.resources[key]?.tags?.[POOL_TAG] ??
            claimedPool(this.site.hosts[key]) ??
            placeOf(nameOf({ id: key })).pool) === MASTERS,
      ),
      byName: groupBy(all, (id) => nameOf({ id })),
    };
  }

  private facts(scope: Scope = { vms: this.vms.all, withResources: true }): Facts {
    return factsOf(this.azure, this.site, this.faults, scope);
  }

  private report(rule: number, objections: string[], change?: Change): void {
    const cause = change ? `, by ${change.kind} ${change.target}` : '';
    for (const objection of objections) this.objections.add(`Rule ${rule}: ${objection}${cause}`);
  }
}
