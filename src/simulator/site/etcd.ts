import { randomBytes } from 'node:crypto';
import type { Verbs } from '../../activities/ssh/verbs';
import { hasExpired } from './certificates';
import { clusterOf, HostError, hostsOf, runsKubernetes } from './site';
import type { Site } from './site';
import type { Cluster, Host, Member } from './state';

/** Caches each member's host. Every connection checks the members, and searching a large cluster's hosts is slow. */
const holders = new WeakMap<Member, Host | undefined>();

function isUp(site: Site, cluster: Cluster, member: Member): boolean {
  const holds = (host?: Host): boolean => host?.setup?.member === member.id;
  if (!holds(holders.get(member))) holders.set(member, hostsOf(site, cluster).find(holds));
  const host = holders.get(member);
  return (
    host !== undefined &&
    runsKubernetes(host) &&
    !host.isRestarting &&
    !hasExpired(host) &&
    !site.faults.on('etcd-down', host.computerName)
  );
}

function votersOf({ members }: Cluster): Member[] {
  return members.filter(({ voting }) => voting);
}

function isMajorityUp(site: Site, cluster: Cluster, voters: Member[]): boolean {
  return voters.filter((voter) => isUp(site, cluster, voter)).length > voters.length / 2;
}

function isHealthy(site: Site, cluster: Cluster, member: Member): boolean {
  return member.voting && isUp(site, cluster, member) && isMajorityUp(site, cluster, votersOf(cluster));
}

/** Whether the etcd member on a host answers reads and writes. */
export function servesEtcd(site: Site, host: Host): boolean {
  const cluster = clusterOf(site, host);
  const own = cluster?.members.find(({ id }) => id === host.setup?.member);
  return cluster !== undefined && own !== undefined && isHealthy(site, cluster, own);
}

export function elect(site: Site, cluster: Cluster): void {
  const healthy = cluster.members.filter((member) => isHealthy(site, cluster, member));
  if (!healthy.some(({ id }) => id === cluster.leader)) cluster.leader = healthy[0]?.id;
}

export function newMember(address: string): Member {
  return { id: randomBytes(8).readBigUInt64BE().toString(), name: '', address, voting: false };
}

/**
 * Adds a learner. Like kubeadm, reuses a member that already exists for this address.
 * @see https://github.com/kubernetes/kubernetes/blob/master/cmd/kubeadm/app/util/etcd/etcd.go
 */
export function addLearner(site: Site, cluster: Cluster, address: string): void {
  if (cluster.members.some((member) => member.address === address)) return;
  if (!votersOf(cluster).every((voter) => isHealthy(site, cluster, voter)))
    throw new HostError('etcdserver: unhealthy cluster');
  if (cluster.members.some(({ voting }) => !voting))
    throw new HostError('etcdserver: too many learner members in cluster');
  cluster.members.push(newMember(address));
}

export function promote(site: Site, cluster: Cluster, member: Member): void {
  if (!isMajorityUp(site, cluster, votersOf(cluster)) || !isUp(site, cluster, member))
    throw new HostError('etcdserver: can only promote a learner member which is in sync with leader');
  member.voting = true;
}

export function ask(site: Site, host: Host): Cluster {
  const cluster = clusterOf(site, host);
  if (!cluster || !servesEtcd(site, host)) throw new HostError('etcd did not answer');
  return cluster;
}

export function listMembers(site: Site, host: Host): Verbs['etcd-members']['output'] {
  const cluster = ask(site, host);
  return {
    members: cluster.members.map((member) => ({
      ...member,
      healthy: isHealthy(site, cluster, member),
      leader: member.id === cluster.leader,
    })),
    alarms: cluster.space?.hasAlarm ? ['NOSPACE'] : [],
  };
}

export function removeMember(site: Site, host: Host, { id }: { id: string }): object {
  const cluster = ask(site, host);
  const member = cluster.members.find((each) => each.id === id);
  if (!member) throw new HostError('etcdserver: member not found');
  const rest = votersOf(cluster).filter((voter) => voter !== member);
  // etcd's strict reconfiguration check, which is on by default, refuses a removal that would lose the quorum.
  // https://github.com/etcd-io/etcd/blob/main/server/etcdserver/server.go (mayRemoveMember)
  if (isHealthy(site, cluster, member) && !isMajorityUp(site, cluster, rest))
    throw new HostError('etcdserver: unhealthy cluster');
  cluster.members = cluster.members.filter((each) => each !== member);
  return {};
}

export function moveLeader(site: Site, host: Host, { id }: { id: string }): object {
  const cluster = ask(site, host);
  if (cluster.leader !== host.setup?.member) throw new HostError('etcdserver: not leader');
  if (!cluster.members.some((member) => member.id === id && isHealthy(site, cluster, member)))
    throw new HostError('etcdserver: bad leader transferee');
  cluster.leader = id;
  return {};
}
