import { randomUUID } from 'node:crypto';
import groupBy from 'lodash/groupBy';
import type { Datacenter, NetworkPlan, VmPlan } from '../datacenter';
import { runControllers } from '../kubernetes/controllers';
import type { StepTime } from '../pace';
import { elect } from '../site/etcd';
import { hasEgress, servesApi } from '../site/network';
import type { Site } from '../site/site';
import type { Host } from '../site/state';
import { runCloudInit } from './boot';
import { Connections } from './connections';
import { advanceReboot } from './in-place';
import { advanceJobs, end } from './jobs';
import { adoptAgents } from './snapshots';
import { newSshKey, publicKeyOf } from './ssh-keys';

const FIRST_PROBE: StepTime = [0, 2.5, 5];

/**
 * Above this many hosts, changes are batched: the controllers pause after each turn for `REST_FACTOR` times its
 * duration, and so use at most a fifth of the time.
 */
const SETTLES_AT_ONCE = 40;
const REST_FACTOR = 4;
const LONGEST_TURN_MS = 100;

type Parts = Pick<Site, 'state' | 'pace' | 'faults' | 'tap' | 'onJobStep'>;

/** The simulated hosts behind the simulated Azure. Jobs and waits are data in `state`, so they survive a restart. */
export class SimulatedDatacenter implements Datacenter {
  readonly site: Site;
  readonly connections: Connections;
  private readonly asked = new Set<string>();
  private readonly waiters = new Map<() => boolean, () => void>();
  private timer?: NodeJS.Timeout;
  private restsUntil = 0;
  private isDue = false;

  constructor(parts: Parts) {
    const { state, pace } = parts;
    this.site = {
      ...parts,
      probed: new Set(),
      settle: () => this.settle(),
      until: (condition, mostMs) => this.until(condition, mostMs),
      waited: (name, time) => {
        this.asked.add(name);
        return (state.waits[name] ??= Date.now() + pace.step(name, time)) <= Date.now();
      },
    };
    this.connections = new Connections(this.site);
  }

  createVm(vm: VmPlan): Promise<void> {
    const host: Host = {
      ...vm,
      // cloud-init does not preserve the order of the keys, so nothing may rely on it.
      authorizedKeys: vm.authorizedKeys.toReversed(),
      hostKey: newSshKey(),
      running: true,
      bootId: randomUUID(),
      jobs: {},
      joins: 0,
    };
    this.site.state.hosts[vm.id] = host;
    runCloudInit(host);
    return this.changed();
  }

  deleteVm(id: string): Promise<void> {
    const { hosts } = this.site.state;
    cutPower(hosts[id]);
    delete hosts[id];
    return this.changed();
  }

  stopVm(id: string): Promise<void> {
    cutPower(this.site.state.hosts[id]);
    return this.changed();
  }

  startVm(id: string): Promise<void> {
    const host = this.site.state.hosts[id];
    if (host) Object.assign(host, { running: true, bootId: randomUUID() });
    // A kubelet registers its Node only at startup, so a boot lets it register again.
    if (host?.setup?.kubelet) host.setup.kubelet.registered = false;
    return this.changed();
  }

  runCommand(id: string, script: string): Promise<{ stdout: string; stderr: string }> {
    const host = this.site.state.hosts[id];
    if (
      !host?.running ||
      !hasEgress(this.site, host) ||
      this.site.faults.strike('run-command-fails', host.computerName)
    )
      return Promise.reject(new Error('The VM agent does not answer.'));
    return Promise.resolve(
      script.includes('ssh_host_ed25519_key.pub')
        ? { stdout: `${publicKeyOf(host.hostKey)} root@${host.computerName}\n`, stderr: '' }
        : { stdout: '', stderr: 'A simulated host runs no scripts.' },
    );
  }

  readBootLog(id: string): Promise<string> {
    const { computerName } = this.site.state.hosts[id] ?? {};
    return Promise.resolve(
      `[\u001b[32m  OK  \u001b[0m] Reached the simulated target.\r\n${computerName} login: \0\0`,
    );
  }

  applyNetwork(network: NetworkPlan): Promise<void> {
    this.site.state.network = network;
    return this.changed();
  }

  close(): void {
    clearTimeout(this.timer);
    this.connections.cut(() => true);
  }

  private async until(condition: () => boolean, mostMs?: number): Promise<void> {
    if (condition()) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((done) => {
      this.waiters.set(condition, done);
      if (mostMs !== undefined) timer = setTimeout(done, mostMs).unref();
    });
    clearTimeout(timer);
    this.waiters.delete(condition);
  }

  private changed(): Promise<void> {
    this.settle();
    return Promise.resolve();
  }

  private settle(): void {
    if (this.restsUntil <= Date.now()) return this.settleNow();
    if (this.isDue) return;
    this.isDue = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.settleNow(), this.restsUntil - Date.now()).unref();
  }

  private settleNow(): void {
    const { waits, hosts } = this.site.state;
    const began = Date.now();
    this.isDue = false;
    const isLarge = Object.keys(hosts).length > SETTLES_AT_ONCE;
    let moved = this.round();
    while (moved && (!isLarge || Date.now() - began < LONGEST_TURN_MS)) moved = this.round();
    this.connections.prune();
    for (const [condition, done] of this.waiters) if (condition() && this.waiters.delete(condition)) done();

    if (isLarge) this.restsUntil = Date.now() + REST_FACTOR * (Date.now() - began);
    clearTimeout(this.timer);
    const next = moved ? this.restsUntil : Math.min(...Object.values(waits).filter((due) => due > began));
    if (next < Infinity) this.timer = setTimeout(() => this.settle(), next - Date.now()).unref();
  }

  /** Runs every job, kubelet and controller once, and returns whether anything changed. */
  private round(): boolean {
    const { site, asked } = this;
    const { hosts, clusters, waits } = site.state;
    asked.clear();
    const everyHost = Object.values(hosts);
    site.probed = new Set(
      everyHost.filter(
        (host) => servesApi(site, host) && site.waited(`${host.computerName} probe`, FIRST_PROBE),
      ),
    );
    let moved =
      everyHost.filter((host) => advanceReboot(site, host) || (host.running && advanceJobs(site, host)))
        .length > 0;
    for (const cluster of Object.values(clusters)) if (cluster.awaitsAgents) adoptAgents(site, cluster);
    const hostsByCluster = groupBy(everyHost, ({ setup }) => setup?.cluster);
    for (const cluster of Object.values(clusters)) {
      const own = hostsByCluster[cluster.id] ?? [];
      const { revision } = cluster;
      elect(site, cluster);
      runControllers(site, cluster, own);
      if (own.length === 0) delete clusters[cluster.id];
      moved ||= cluster.revision !== revision;
    }
    for (const name of Object.keys(waits)) if (!asked.has(name)) delete waits[name];
    return moved;
  }
}

function cutPower(host?: Host): void {
  if (!host) return;
  host.running = false;
  delete host.isRestarting;
  for (const job of Object.values(host.jobs)) end(job, 'failed', '');
}
