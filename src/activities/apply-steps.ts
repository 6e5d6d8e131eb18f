import pLimit from 'p-limit';
import { applied, shrunk } from '../model/apply/application';
import type { Application } from '../model/apply/application';
import { assertConfirmed } from '../model/confirmation';
import { Blocked, messageOf } from '../model/errors';
import { closed } from '../model/gate';
import { infrastructureGraph } from '../model/infrastructure';
import { someOf } from '../model/lists';
import type { ApplyRequest } from '../model/messages';
import type { Machine } from '../model/node';
import type { ClusterSpec } from '../model/spec';
import { applicationFor } from './application';
import { listMachines, readMachine } from './azure/machines';
import { buildNetwork } from './azure/network';
import type { HeldCluster } from './cluster';
import { CONCURRENT_HOSTS } from './hosts/hosts';
import { observeAndNote } from './observe';

export async function planApply(cluster: HeldCluster, request: ApplyRequest): Promise<Application> {
  const { changes, hazards, route, spec, offline, disrupts } = await applicationFor(
    cluster,
    request.spec,
    cluster.record.epoch,
    () => observeAndNote(cluster),
  );
  const asked = { deed: 'Applying this spec to', command: 'slipway apply -f FILE' };
  const hint = hazards.length > 0 ? ['If the file is out of date, start from slipway get.'] : [];
  assertConfirmed(cluster.record, asked, [...hazards, ...hint], request.confirm);
  return { changes, hazards, route, spec, offline, disrupts };
}

/** Changes what needs no way into the cluster, since it may be what opens that way, or lets a dead cluster go or be restored. */
export async function applyAccess(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  const { spec } = cluster.record;
  const { network, mirrors } = wanted;
  await cluster.respecify({ spec: { ...spec, protected: wanted.protected, network, mirrors } });
  const ways = infrastructureGraph(cluster.record).filter(
    ({ kind }) => kind === 'securityRules' || kind === 'virtualNetworkPeerings',
  );
  await buildNetwork(cluster.with({ spec: wanted }).resources, ways);
}

/** Before the spec is stored, while the record still says which labels the old one gave. */
export async function relabelNodes(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  await cluster.flavor.relabel?.(cluster, wanted);
}

/** Leaves each host with the worker's first key and the spec's, and no other. */
export async function authorizeKeys(cluster: HeldCluster): Promise<void> {
  const { hosts, resources } = cluster;
  const content = Buffer.from(cluster.authorizedKeys.map((key) => `${key}\n`).join('')).toString('base64');
  // cloud-init writes the keys in any order.
  const linesOf = (base64: string): string =>
    Buffer.from(base64, 'base64').toString().split('\n').sort().join();
  const authorize = async (machine: Machine): Promise<string[]> => {
    try {
      if (linesOf((await hosts.call(machine, 'read-keys', {})).content) !== linesOf(content))
        await hosts.call(machine, 'write-keys', { content });
      return [];
    } catch (error) {
      // One that is off or gone is about to be replaced.
      return (await readMachine(resources, machine)).vm === 'running' ? [messageOf(error)] : [];
    }
  };
  const limit = pLimit(CONCURRENT_HOSTS);
  const machines = (await listMachines(resources)).filter(({ hostKey }) => hostKey !== undefined);
  const failures = (await Promise.all(machines.map((machine) => limit(authorize, machine)))).flat();
  if (failures.length === 0) return;
  throw new Blocked(
    closed(
      `The SSH keys could not be set on every host: ${someOf(failures, '; ')}.`,
      'Mend that host, stop its VM so that it is replaced, or send force to leave its keys as they are.',
      { forcible: true },
    ),
  );
}

export async function shrinkPools(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  await cluster.amend(shrunk(cluster.record, wanted));
}

export async function finishApply(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  await cluster.respecify(applied(cluster.record, wanted));
}
