import { internalEndpoint } from '../../../model/cluster/api-endpoint';
import type { EtcdMember } from '../../../model/cluster/etcd';
import type { EtcdSpace } from '../../../model/cluster/etcd-space';
import type { Machine } from '../../../model/cluster/node';
import { messageOf } from '../../../model/common/errors';
import { MASTER_POOL } from '../../../model/common/names';
import { oldest } from '../../../model/common/versions';
import { assertKeysIntact } from '../../../model/kubernetes/encryption';
import type { ClusterContext } from '../../context/cluster';
import type { Kubernetes } from '../../kubernetes/connections';
import { Unanswered } from '../../runtime/deadline';
import { tailOf } from '../../runtime/redact';
import type { Verbs } from '../../ssh/verbs';

/** Asks all running masters in parallel and takes the first answer, so that a dead master causes no delay. */
export async function askMasters<T>(
  cluster: ClusterContext,
  ask: (master: Machine) => Promise<T>,
  machines?: Machine[],
): Promise<T> {
  const masters = (machines ?? (await cluster.provider.listMachines())).filter(
    ({ pool, vm, hostKey }) => pool === MASTER_POOL && vm === 'running' && hostKey !== undefined,
  );
  if (masters.length === 0) throw new Error('The provider lists no running master.');
  try {
    return await Promise.any(masters.map(ask));
  } catch (error) {
    const failures = (error as AggregateError).errors as unknown[];
    const message = `No master answers: ${failures.map(messageOf).join('; ')}`;
    const hung = failures.find((failure) => failure instanceof Unanswered);
    throw hung ? new Unanswered(message, hung.remedy) : new Error(message, { cause: error });
  }
}

export function readEtcd(
  cluster: ClusterContext,
  machines?: Machine[],
): Promise<Verbs['etcd-members']['output']> {
  return askMasters(cluster, (master) => cluster.hosts.call(master, 'etcd-members', {}), machines);
}

export async function etcdMembers(cluster: ClusterContext, machines?: Machine[]): Promise<EtcdMember[]> {
  return (await readEtcd(cluster, machines)).members;
}

/** Asks only masters that have finished joining, because a joining master may have half-written files. */
export function askJoinedMaster<T>(
  cluster: ClusterContext,
  ask: (master: Machine) => Promise<T>,
): Promise<T> {
  return askMasters(cluster, async (master) => {
    const { state } = await cluster.hosts.call(master, 'join-state', {});
    if (state !== 'succeeded') throw new Error(`${master.name} has not joined`);
    return ask(master);
  });
}

/** The keys and the other files that masters share. */
export async function readPki(
  { hosts, record }: ClusterContext,
  master: Machine,
): Promise<Record<string, string>> {
  const pki = await hosts.call(master, 'read-pki', { sharedFiles: record.spec.masters.sharedFiles });
  assertKeysIntact(master.name, pki);
  return pki;
}

export function kubernetesApi(cluster: ClusterContext): Promise<Kubernetes> {
  return cluster.services.kubernetes.to({
    clusterId: cluster.record.id,
    endpoint: internalEndpoint(cluster.record),
    dial: (address, port) => cluster.hosts.dial(address, port),
    readAdminKubeconfig: async () =>
      (await askJoinedMaster(cluster, (master) => cluster.hosts.call(master, 'read-admin-kubeconfig', {})))
        .kubeconfig,
  });
}

/** The timeout for calls to a host whose join is being undone. Its etcd member is removed even if it is silent. */
export const FAILED_HOST_LIMIT_MS = 5000;

const QUOTED_CHARACTERS = 1200;

/**
 * Returns the end of the log of a control plane container that has exited on this master, if there is one.
 * kubeadm's own error only blames the kubelet.
 */
export async function crashOn({ hosts }: ClusterContext, master: Machine): Promise<string | undefined> {
  const { containers = [] } =
    (await hosts.tryCall(master, 'crashed-containers', {}, FAILED_HOST_LIMIT_MS)) ?? {};
  // Containers are listed in dependency order, so the first is the likely cause of the other exits.
  const [first] = containers;
  if (!first) return undefined;
  const log = tailOf(hosts.readLog(first.log), QUOTED_CHARACTERS);
  return `${first.name} has exited on ${master.name}. Its log ends:\n${log}\n`;
}

export async function etcdSpace({ hosts }: ClusterContext, masters: Machine[]): Promise<EtcdSpace[]> {
  const answers = masters.map(async (master) => {
    const space = await hosts.tryCall(master, 'etcd-space', {}, FAILED_HOST_LIMIT_MS);
    return space ? { member: master.name, ...space } : [];
  });
  return (await Promise.all(answers)).flat();
}

export async function etcdVersion(
  { hosts }: ClusterContext,
  masters: Machine[],
): Promise<string | undefined> {
  const reports = await Promise.all(masters.map((master) => hosts.call(master, 'master-report', {})));
  return oldest(reports.map((report) => report.etcdVersion));
}
