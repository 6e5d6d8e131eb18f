import { mayRemove, memberOf, survivorOf } from '../../../model/etcd';
import type { EtcdMember } from '../../../model/etcd';
import { ANNOTATIONS, membershipOf } from '../../../model/kubernetes/nodes';
import { MASTER_POOL } from '../../../model/names';
import { NOT_JOINED } from '../../../model/node';
import type { Machine } from '../../../model/node';
import { reaching } from '../../../model/record';
import { readMachine } from '../../azure/machines';
import { setServing } from '../../azure/provision';
import type { HeldCluster } from '../../cluster';
import { deleteNode, patchNode, readNode } from '../../kubernetes/nodes';
import { revokeToken } from '../../kubernetes/tokens';
import { assertOpen, patience, untilOpen } from '../../wait';
import { etcdMembers, kubernetesApi } from './control-plane';
import { apiServerHealth } from './health';

const SURVIVOR_PATIENCE_MS = 30_000;

/** Takes a master out of service and out of etcd. Clients have moved on before its member goes. */
export async function leave(cluster: HeldCluster, machine: Machine): Promise<void> {
  if (machine.pool !== MASTER_POOL) return;
  const { hosts, resources } = cluster;
  const kubernetes = await kubernetesApi(cluster);
  const node = await readNode(kubernetes, machine.name);
  const { stage, retirement } = node ? membershipOf(node) : NOT_JOINED;
  const undoingJoin = stage !== 'valid';
  const hasBegun = retirement === 'leaving';

  const readMembers = async (): Promise<{ members: EtcdMember[]; own?: EtcdMember }> => {
    const members = await etcdMembers(cluster);
    const own = memberOf(members, machine);
    if (own) assertOpen(mayRemove(members, own, { undoingJoin }));
    return { members, own };
  };
  const before = await readMembers();
  if (before.own?.healthy && !undoingJoin && !hasBegun)
    await awaitOtherApiServers(cluster, before.members, before.own);

  // A host that hangs must not keep a member in etcd that is dead, nor hold up one that is already out.
  const mayBeUnreachable = before.own ? before.own.voting && !before.own.healthy : hasBegun;
  const onHost = async (verb: 'halt-join' | 'stop-control-plane'): Promise<void> => {
    if (machine.vm !== 'running' || machine.hostKey === undefined) return;
    try {
      await hosts.call(machine, verb, {});
    } catch (error) {
      if (!mayBeUnreachable) throw error;
    }
  };

  // A join that still ran could add or promote a member after the reads below.
  await onHost('halt-join');
  if (before.own?.voting && machine.version) await cluster.amend(reaching(cluster.record, [machine.version]));
  await patchNode(kubernetes, machine.name, () => ({
    metadata: { annotations: { [ANNOTATIONS.retirement]: 'leaving' } },
  }));
  await setServing(resources, machine.name, false);
  await cluster.assertStillHeld();
  await onHost('stop-control-plane');

  const { members, own } = await readMembers();
  if (!own) return;
  const successor = survivorOf(members, own);
  const survivor = await masterOf(cluster, successor);
  await cluster.assertStillHeld();
  if (own.leader) await hosts.call(machine, 'etcd-move-leader', { id: successor.id });
  await hosts.call(survivor, 'etcd-remove', { id: own.id });
  if (memberOf(await etcdMembers(cluster), machine))
    throw new Error(`${machine.name} is still a member of etcd.`);
}

function masterOf({ resources }: HeldCluster, { name }: EtcdMember): Promise<Machine> {
  return readMachine(resources, { name, pool: MASTER_POOL });
}

/** A healthy etcd member says nothing of its API server, which can have failed since its validation. */
async function awaitOtherApiServers(
  cluster: HeldCluster,
  members: EtcdMember[],
  leaving: EtcdMember,
): Promise<void> {
  for (const member of members.filter(({ id, voting }) => voting && id !== leaving.id)) {
    const master = await masterOf(cluster, member);
    await untilOpen(
      () => apiServerHealth(cluster, master),
      patience(cluster.services.intervals, SURVIVOR_PATIENCE_MS),
    );
  }
}

export async function forget(cluster: HeldCluster, { name }: Machine): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  await revokeToken(kubernetes, name);
  await deleteNode(kubernetes, name);
}
