import type { Tap } from '../changes';
import type { Faults, JOIN_STEPS } from '../faults';
import type { Pace, StepTime } from '../pace';
import type { Cluster, Host, SiteState } from './state';

export interface Step<Input> {
  name: (typeof JOIN_STEPS)[number] | 'all';
  time: StepTime;
  run(site: Site, host: Host, input: Input): void;
}

/** The context that the simulated hosts, etcd and Kubernetes share. */
export interface Site {
  state: SiteState;
  pace: Pace;
  faults: Faults;
  tap: Tap;
  /** Wraps each step of a job, so that the checker also sees changes made long after the request that started it. */
  onJobStep: (host: string, apply: () => void) => void;
  /** Whether the named wait is over. The first call starts it, and it is forgotten after a round without a call. */
  waited(name: string, time: StepTime): boolean;
  /** Runs jobs, kubelets and controllers until nothing more is due. */
  settle(): void;
  /** Resolves once the condition holds, or after `mostMs`. The condition is checked after each `settle`. */
  until(condition: () => boolean, mostMs?: number): Promise<void>;
  /** The masters that have passed their balancers' probe. */
  probed: Set<Host>;
}

/** The failure of a program on a host. The message is what the program would print. */
export class HostError extends Error {}

/** Whether a host's kubelet and containers can run. */
export function runsKubernetes({ running, own }: Host): boolean {
  return running && own?.claim?.condition !== 'halted';
}

export function hostsOf({ state }: Pick<Site, 'state'>, cluster: Cluster): Host[] {
  return Object.values(state.hosts).filter(({ setup }) => setup?.cluster === cluster.id);
}

export function clusterOf({ state }: Pick<Site, 'state'>, host: Host): Cluster | undefined {
  return state.clusters[host.setup?.cluster ?? ''];
}
