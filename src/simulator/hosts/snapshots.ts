import { createHash } from 'node:crypto';
import { API_PORT, backendsAt, proxiedBy, PROXY_ADDRESS } from '../site/network';
import { clusterOf, HostError } from '../site/site';
import type { Site } from '../site/site';
import type { Cluster, Host } from '../site/state';
import { emptyObjects } from '../site/storage';

const HASH_BYTES = 32;

export type Contents = Pick<Cluster, 'revision' | 'objects' | 'releases' | 'secretKeys'>;

function hashOf(data: Buffer): Buffer {
  return createHash('sha256').update(data).digest();
}

/**
 * Serialises a cluster's data. Like a real etcd snapshot, the result ends with the SHA-256 of that data.
 * @see https://etcd.io/docs/v3.6/op-guide/recovery/#integrity-checks
 */
export function snapshotOf({ revision, objects, releases, secretKeys }: Cluster): Buffer {
  const data = Buffer.from(JSON.stringify({ revision, objects, releases, secretKeys }));
  return Buffer.concat([data, hashOf(data)]);
}

export function contentsOf({ snapshot = '' }: Pick<Host, 'snapshot'>): Contents {
  const bytes = Buffer.from(snapshot, 'base64');
  const data = bytes.subarray(0, -HASH_BYTES);
  if (!hashOf(data).equals(bytes.subarray(-HASH_BYTES)))
    throw new HostError('snapshot missing hash, or it differs');
  const contents = JSON.parse(data.toString()) as Contents;
  // An earlier release modelled fewer kinds.
  return { ...contents, objects: { ...emptyObjects(), ...contents.objects } };
}

/**
 * Moves the agents to a restored cluster once the balancer leads to it. An agent belongs to whichever cluster
 * answers at its endpoint with the CA that the agent trusts.
 */
export function adoptAgents(site: Site, restored: Cluster): void {
  const isRestored = ({ setup }: Host): boolean => setup?.cluster === restored.id;
  // Each agent's proxy finds the new master by itself, so such a cluster goes on waiting for those that are away.
  if (restored.endpoint === PROXY_ADDRESS) {
    for (const host of Object.values(site.state.hosts))
      if (host.setup && !host.setup.controlPlane && proxiedBy(site, host).some(isRestored))
        host.setup.cluster = restored.id;
    return;
  }
  if (!backendsAt(site, restored.endpoint, API_PORT).some(isRestored)) return;
  restored.awaitsAgents = false;
  for (const host of Object.values(site.state.hosts)) {
    const trusts = clusterOf(site, host)?.pki.authority.cert === restored.pki.authority.cert;
    if (trusts && host.setup && !host.setup.controlPlane) host.setup.cluster = restored.id;
  }
}
