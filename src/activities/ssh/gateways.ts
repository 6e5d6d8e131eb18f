import type { Ssh } from './pool';
import type { SshTarget } from './target';

/** Caches each cluster's gateways. Looking them up for every call would cost four list requests to the provider. */
export class Gateways {
  private readonly known = new Map<string, SshTarget[]>();
  /** For each cluster, the gateway that last failed to answer. Its VM may be running all the same. */
  private readonly silent = new Map<string, string>();

  constructor(private readonly ssh: Ssh) {}

  has(clusterId: string): boolean {
    return this.known.has(clusterId);
  }

  /** Caches a cluster's gateways, in order of preference. */
  note(clusterId: string, gateways: SshTarget[]): void {
    if (gateways.length > 0) this.known.set(clusterId, gateways);
    else this.known.delete(clusterId);
  }

  /** Returns the most preferred gateway that answers. This is free if a connection is already open. */
  async pick(clusterId: string): Promise<SshTarget> {
    const isSilent = ({ name }: SshTarget): number => Number(name === this.silent.get(clusterId));
    let failure: unknown = new Error('The cluster has no running gateway.');
    for (const gateway of (this.known.get(clusterId) ?? []).toSorted((a, b) => isSilent(a) - isSilent(b))) {
      try {
        await this.ssh.reach(gateway);
        return gateway;
      } catch (error) {
        this.silent.set(clusterId, gateway.name);
        failure = error;
      }
    }
    // Another worker may have replaced the gateways.
    this.known.delete(clusterId);
    throw failure;
  }
}
