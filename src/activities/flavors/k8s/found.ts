import { etcdDataDir, initDocuments } from '../../../model/kubernetes/kubeadm';
import { membershipOf } from '../../../model/kubernetes/nodes';
import { yamlDocuments } from '../../../model/kubernetes/yaml';
import { epochOf, MASTER_POOL } from '../../../model/names';
import { API_PORT } from '../../../model/network/addresses';
import { internalApiAddress } from '../../../model/network/api-endpoint';
import type { AddressedMachine } from '../../../model/node';
import { podRoute } from '../../../model/node-graph';
import { listMachines } from '../../azure/machines';
import { setServing } from '../../azure/provision';
import { archiveOf } from '../../backups';
import type { HeldCluster } from '../../cluster';
import type { OwnApi } from '../../hosts/verbs';
import { newToken } from '../../kubernetes/tokens';
import { listOwnNodes } from './health';

export function ownApi({ record }: HeldCluster, { address }: AddressedMachine): OwnApi {
  return { balancer: internalApiAddress(record), address, port: API_PORT };
}

/** Makes a first master: of a new cluster, or from a restore's backup. */
export async function found(cluster: HeldCluster, machine: AddressedMachine): Promise<void> {
  const { hosts, record } = cluster;
  const { state } = await hosts.call(machine, 'join-state', {});
  if (state === 'failed') await hosts.call(machine, 'reset-join', {});
  const config = yamlDocuments(initDocuments(record, machine, newToken(machine.name)));
  const input = { config, ownApi: ownApi(cluster, machine) };
  if (!record.restore) return hosts.runJob(machine, 'init', input);

  const { backup } = record.restore;
  const archive = archiveOf(cluster);
  const { pki } = await archive.open(backup);
  if (state === 'none' || state === 'failed')
    await hosts.upload(machine, 'write-snapshot', await archive.snapshot(backup));
  const etcd = { mirror: record.spec.mirrors.etcd, dataDir: etcdDataDir(record) };
  await hosts.runJob(machine, 'restore', { ...input, pki, etcd });
}

/**
 * An old master that someone starts must get no calls. And the restored cluster takes the pod ranges of nodes that are
 * newer than its backup for free, and gives them out.
 */
export async function cutOffThePast(cluster: HeldCluster, since: number): Promise<void> {
  const { record, resources } = cluster;
  const machines = await listMachines(resources);
  const items = await listOwnNodes(cluster, machines);
  const known = new Set(
    items.filter((node) => membershipOf(node).stage !== 'unjoined').map(({ metadata }) => metadata?.name),
  );
  const earlier = machines.filter(({ name }) => epochOf(name) < since);
  for (const { name } of earlier.filter(({ pool }) => pool === MASTER_POOL))
    await setServing(resources, name, false);
  const strangers = earlier.filter(({ name }) => !known.has(name));
  await resources.delete(strangers.flatMap(({ name }) => podRoute(record, name)));
}
