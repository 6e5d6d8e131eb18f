import { messageOf } from '../../../model/errors';
import type { EtcdMember } from '../../../model/etcd';
import { internalApiAddress } from '../../../model/network/api-endpoint';
import { MASTER_POOL } from '../../../model/names';
import type { Machine } from '../../../model/node';
import { listMachines } from '../../azure/machines';
import type { Cluster } from '../../cluster';
import type { Kubernetes } from '../../kubernetes/connections';

/** Asks all running masters at once, so that a dead one costs no time, and takes the first answer. */
export async function askMasters<T>(
  cluster: Cluster,
  ask: (master: Machine) => Promise<T>,
  machines?: Machine[],
): Promise<T> {
  const masters = (machines ?? (await listMachines(cluster.resources))).filter(
    ({ pool, vm, hostKey }) => pool === MASTER_POOL && vm === 'running' && hostKey !== undefined,
  );
  if (masters.length === 0) throw new Error('No master is running.');
  try {
    return await Promise.any(masters.map(ask));
  } catch (error) {
    throw new Error(`No master answers: ${(error as AggregateError).errors.map(messageOf).join('; ')}`, {
      cause: error,
    });
  }
}

export async function etcdMembers(cluster: Cluster, machines?: Machine[]): Promise<EtcdMember[]> {
  return (await askMasters(cluster, (master) => cluster.hosts.call(master, 'etcd-members', {}), machines))
    .members;
}

/** Asks a master that has finished joining, since one that has not may hold half-written files. */
export function askJoinedMaster<T>(cluster: Cluster, ask: (master: Machine) => Promise<T>): Promise<T> {
  return askMasters(cluster, async (master) => {
    const { state } = await cluster.hosts.call(master, 'join-state', {});
    if (state !== 'succeeded') throw new Error(`${master.name} has not joined`);
    return ask(master);
  });
}

export function kubernetesApi(cluster: Cluster): Promise<Kubernetes> {
  return cluster.services.kubernetes.to({
    clusterId: cluster.record.id,
    address: internalApiAddress(cluster.record),
    dial: (address, port) => cluster.hosts.dial(address, port),
    readAdminKubeconfig: async () =>
      (await askJoinedMaster(cluster, (master) => cluster.hosts.call(master, 'read-admin-kubeconfig', {})))
        .kubeconfig,
  });
}
