import { ageOf, MASTER_POOL, oldestFirst } from '../common/names';
import { closed, OR_CONFIRM_DEAD } from '../common/obstacle';
import type { Verdict } from '../common/obstacle';

export interface EtcdMember {
  id: string;
  /** Empty until the member has started. */
  name: string;
  address: string;
  voting: boolean;
  healthy: boolean;
  leader: boolean;
}

/** Finds a node's etcd member. One that never started has no name, so it is matched by address or `unstartedName`. */
export function memberOf(
  members: EtcdMember[],
  node: { name: string; address?: string },
): EtcdMember | undefined {
  return members.find(({ id, name, address }) =>
    name === '' ? address === node.address || node.name.endsWith(`-0-${id}`) : name === node.name,
  );
}

/** Whether etcd keeps its quorum and its data without this member. Nothing overrides the answer. */
export function mayRemove(
  members: EtcdMember[],
  leaving: EtcdMember,
  { undoingJoin }: { undoingJoin: boolean },
): Verdict {
  if (!leaving.voting) return 'open';
  const rest = members.filter(({ id, voting }) => voting && id !== leaving.id);
  const unhealthy = rest.filter(({ healthy }) => !healthy);
  if (rest.length === 0) {
    return closed(`${leaving.name} is etcd's last voting member.`, 'Add another master before removing it.');
  }
  const keepsQuorum = rest.length - unhealthy.length > rest.length / 2;
  if (keepsQuorum && (unhealthy.length === 0 || !leaving.healthy || undoingJoin)) return 'open';
  return closed(
    `${leaving.name} cannot leave etcd while ${unhealthy.map(({ name }) => name).join(', ')} is unhealthy.`,
    `Bring that master back, or stop its VM so that it is replaced first. ${OR_CONFIRM_DEAD}`,
  );
}

/** Whether etcd keeps its quorum while this member restarts. A lone member has none to keep. Nothing overrides the answer. */
export function mayRestart(members: EtcdMember[], restarting: EtcdMember): Verdict {
  const others = members.filter(({ id, voting }) => voting && id !== restarting.id);
  const unhealthy = others.filter(({ healthy }) => !healthy).map(({ name }) => name);
  if (unhealthy.length > 0)
    return closed(
      `${restarting.name} cannot be restarted while ${unhealthy.join(', ')} is unhealthy.`,
      `Bring that master back, or stop its VM so that it is replaced first. ${OR_CONFIRM_DEAD}`,
    );
  return others.length === 1
    ? closed(
        `${restarting.name} is one of two voters, so etcd would lose its quorum while it restarts.`,
        'Wait until etcd has an odd number of members.',
      )
    : 'open';
}

/**
 * An even number of voters tolerates no more failures than one voter fewer, and two of them may share a zone.
 * @see https://etcd.io/docs/v3.6/faq/#why-an-odd-number-of-cluster-members
 */
export function hasEvenVoters(members: { voting: boolean }[]): boolean {
  const voters = members.filter(({ voting }) => voting).length;
  return voters > 0 && voters % 2 === 0;
}

/** The healthy voter that is asked to remove the leaving member, and that takes over its leadership. */
export function survivorOf(members: EtcdMember[], leaving: EtcdMember): EtcdMember {
  // The newest master is the last to be replaced, so leadership moves only once in an upgrade.
  const survivor = members
    .filter(({ id, voting, healthy }) => voting && healthy && id !== leaving.id)
    .sort((a, b) => oldestFirst(ageOf(a.name), ageOf(b.name)))
    .at(-1);
  if (!survivor) throw new Error('etcd has no other healthy voter.');
  return survivor;
}

/** A node name for an etcd member that never started and whose VM is gone. No real node has epoch 0. */
export function unstartedName(cluster: string, { id }: EtcdMember): string {
  return `${cluster}-${MASTER_POOL}-0-${id}`;
}
