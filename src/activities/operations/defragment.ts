import { assertHasRoom, toDefragment } from '../../model/cluster/etcd-space';
import type { EtcdStatus } from '../../model/cluster/etcd-space';
import { clusterStopped } from '../../model/cluster/guards';
import { clusterBusy } from '../../model/cluster/lease';
import type { Machine } from '../../model/cluster/node';
import { assertHasKubernetes } from '../../model/cluster/record';
import { MASTER_POOL } from '../../model/common/names';
import { askMasters, etcdSpace, readEtcd } from '../flavors/k8s/control-plane';
import type { Cluster } from '../reconcile/cluster';
import { setFence } from '../runtime/fence';

/** Discards etcd's old revisions. Resolves to the members to defragment, in order. */
export async function compactEtcd(cluster: Cluster): Promise<string[]> {
  const members = await begin(cluster);
  await cluster.hosts.runJob(await masterNamed(cluster, members[0] ?? ''), 'etcd-compact', {});
  return members;
}

export async function defragmentMember(cluster: Cluster, member: string): Promise<void> {
  if ((await begin(cluster)).includes(member))
    await cluster.hosts.runJob(await masterNamed(cluster, member), 'etcd-defragment', {});
}

export async function clearEtcdAlarm(cluster: Cluster): Promise<EtcdStatus> {
  const masters = await Promise.all((await begin(cluster)).map((member) => masterNamed(cluster, member)));
  const members = await etcdSpace(cluster, masters);
  assertHasRoom(cluster.name, members);
  await askMasters(cluster, (master) => cluster.hosts.call(master, 'etcd-disarm', {}), masters.slice(0, 1));
  return { alarms: (await readEtcd(cluster, masters)).alarms, members };
}

/** Checks that members may be paused now, in place of the lease. Resolves to those that may. */
async function begin(cluster: Cluster): Promise<string[]> {
  const { record, services, name } = cluster;
  assertHasKubernetes(record);
  if (record.stopped) throw clusterStopped(name);
  await cluster.assertWriter();
  setFence(() => cluster.assertWriter());

  await awaitPausedMembers(cluster);
  const { members, alarms } = await readEtcd(cluster);
  const progress = record.holder && (await services.records.progressOf(record.holder));
  // Under an alarm no operation gets anywhere. Otherwise one that is changing a node may need every member.
  if (record.holder && progress && !alarms.includes('NOSPACE')) {
    const isChangingMaster = progress.nodes.some(({ pool }) => pool === MASTER_POOL);
    if (progress.phase === 'running' || isChangingMaster) throw clusterBusy(name, record.holder);
  }
  return toDefragment(name, members, alarms);
}

/** A member that an interrupted attempt is still defragmenting looks broken, and no second one may pause. */
async function awaitPausedMembers({ provider, hosts }: Cluster): Promise<void> {
  const masters = (await provider.listMachines()).filter(
    ({ pool, vm }) => pool === MASTER_POOL && vm === 'running',
  );
  await Promise.all(
    masters.map((master) => hosts.awaitEarlierJob(master, 'etcd-defragment', "etcd's defragmentation")),
  );
}

function masterNamed({ provider }: Cluster, name: string): Promise<Machine> {
  return provider.readMachine({ name, pool: MASTER_POOL });
}
