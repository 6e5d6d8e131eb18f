import { claimedHosts, claimOn } from '../../cluster/claims';
import type { ClaimedHost, HostClaim } from '../../cluster/claims';
import type { Machine, NodeRef } from '../../cluster/node';
import type { OwnerMark } from '../../cluster/owner';
import type { Catalogue } from '../../cluster/pool-records';
import { poolRecord } from '../../cluster/record';
import type { ClusterRecord } from '../../cluster/record';
import type { Template } from '../../cluster/template';
import { MASTER_POOL, oldestFirst } from '../../common/names';
import { closed } from '../../common/obstacle';
import type { Obstacle } from '../../common/obstacle';
import { hasSecureDefaults } from '../../kubernetes/control-plane-defaults';
import { etcdDataDir } from '../../kubernetes/kubeadm';
import type { Deletion } from '../../operation/progress';
import { ANY_HOST, inventoryOf, usesApiProxy } from '../../spec/inventory';
import type { InventoryHost } from '../../spec/inventory';
import { hasExistingPodNetwork, tunnelsPods } from '../../spec/network';
import { runsKubelet } from './report';
import type { HostReport } from './report';

export const UNINSTALL = '/var/lib/slipway/uninstall.sh';

/** With a lone master, these keep the owner mark readable while that is down. */
const AGENTS_WITH_MARK = 2;

/** The folders that a node takes over. They must be empty before, as they are emptied afterwards. */
export function foldersOfNode(record: ClusterRecord, pool: string): string[] {
  // The record of an adoption has no pools at first, and claims no host.
  if (!record.spec.kubernetes || !Object.hasOwn(record.pools, MASTER_POOL)) return [];
  // The configuration of an existing pod network may be one that only the owner can write.
  const network = hasExistingPodNetwork(record.spec) ? [] : ['/etc/cni/net.d'];
  const folders = ['/etc/kubernetes', ...network, '/var/lib/kubelet', '/var/lib/containerd'];
  return pool === MASTER_POOL ? [...folders, etcdDataDir(record)] : folders;
}

export function newClaim(
  record: ClusterRecord,
  { name, pool, listed }: InventoryHost,
  replaces: string | undefined,
  idOf: (template: Template) => string,
): HostClaim {
  const { template } = poolRecord(record, pool);
  return {
    pool,
    listed,
    replaces,
    epoch: record.holder?.epoch ?? record.epoch,
    serial: inventoryOf(record.spec).findIndex((host) => host.name === name) + 1,
    marks: {
      templateId: idOf(template),
      version: template.kubernetes?.version,
      etcdVersion: template.etcdVersion,
    },
  };
}

export function unclaimedMachine({ name, pool }: NodeRef): Machine {
  return { name, pool, epoch: 0, serial: 0, vm: 'absent' };
}

/** A claimed host as the record has it. */
export function claimedMachine(
  record: ClusterRecord,
  { name, pool, zone, address, login, claim }: ClaimedHost,
): Machine {
  const { epoch, serial, replaces, isDead, isHalted, isInherited } = claim;
  const { joinStage, retirement, ...software } = claim.marks;
  // The host that it replaced may have joined again since, under the same name.
  const predecessor = claimOn(record, replaces ?? '');
  return {
    ...ANY_HOST,
    ...software,
    name,
    pool,
    zone,
    epoch,
    serial,
    replaces: predecessor && oldestFirst(predecessor, claim) > 0 ? undefined : replaces,
    vm: isDead || isHalted ? 'stopped' : 'running',
    address,
    hostKey: login.hostKey,
    login,
    marks: { joinStage, retirement },
    isInherited,
    fault: isDead ? 'a person has confirmed that it is dead.' : undefined,
  };
}

/** Silence is no sign of death: only a person can know that a host will not come back. */
export function silentMachine(record: ClusterRecord, host: ClaimedHost, why: string): Machine {
  const { reason, remedy } = silence(record, host.name, why);
  const machine = claimedMachine(record, host);
  return { ...machine, fault: machine.fault ?? `${reason} ${remedy}` };
}

export function silence({ spec }: ClusterRecord, node: string, why: string): Obstacle {
  return closed(
    `Host ${node} does not answer: ${why.replace(/\.$/, '')}.`,
    `Bring it back or, if it is off for good, run slipway confirm-dead ${spec.name} ${node} and take it out of the spec.`,
  );
}

/** A claimed host as it has described itself. */
export function answeringMachine(record: ClusterRecord, host: ClaimedHost, report: HostReport): Machine {
  const { claim } = report;
  const machine = { ...claimedMachine(record, host), fault: undefined };
  if (claim?.clusterId === record.id)
    return {
      ...machine,
      vm: claim.condition === 'resetting' ? 'deleting' : claim.condition === 'halted' ? 'stopped' : 'running',
    };
  if (!runsKubelet(report)) return { ...machine, vm: 'absent' };
  return {
    ...machine,
    vm: 'unrecognised',
    fault: 'it runs Kubernetes and has lost /var/lib/slipway',
    remedy: 'Put that folder back from a backup of the host. Or drain its Node, and run kubeadm reset there.',
  };
}

/** Why a host may not be claimed, or undefined if it may. */
export function whyInUse(
  { id }: ClusterRecord,
  name: string,
  { claim, signs }: HostReport,
): Obstacle | undefined {
  if (claim && claim.clusterId !== id)
    return closed(
      `Host ${name} belongs to a cluster ${claim.cluster}, as its node ${claim.node}.`,
      `List another host, or take this one out of that cluster. If that cluster is gone, run ${UNINSTALL} on the host.`,
    );
  if (signs.length === 0) return undefined;
  return closed(
    `Host ${name} is in use: ${signs.join(', ')}.`,
    'List another host, or remove what is left of Kubernetes and containers from this one.',
  );
}

/** The hosts that carry the latest owner mark. Every other has the one from its claim, or from a take-over. */
export function markBearers(record: ClusterRecord): ClaimedHost[] {
  const hosts = claimedHosts(record).filter(({ claim }) => !claim.isDead);
  const agents = hosts.filter(({ pool }) => pool !== MASTER_POOL).slice(0, AGENTS_WITH_MARK);
  return [...hosts.filter(({ pool }) => pool === MASTER_POOL), ...agents];
}

export function latestMark(marks: OwnerMark[]): OwnerMark | undefined {
  return marks.toSorted((a, b) => b.generation - a.generation)[0];
}

export const HOST_CATALOGUE: Catalogue = {
  images: [ANY_HOST.image.version],
  sizeNamed: () => undefined,
  smallestSize: () => ANY_HOST.size,
  zonesFor: () => [],
};

export function deletionOf(record: ClusterRecord): Deletion {
  const hosts = claimedHosts(record);
  const named = (isDead: boolean): string[] =>
    hosts.filter(({ claim }) => Boolean(claim.isDead) === isDead).map(({ name }) => name);
  return {
    deletes: named(false).map((name) => `what Slipway installed on host ${name}`),
    releases: [],
    keeps: named(true).map((name) => `host ${name} as it was, since it is dead`),
  };
}

/** What a released host's owner must know. The entries name no host, so that each shows once. */
export function leftByRelease({ isInherited }: HostClaim, held: string[], { spec }: ClusterRecord): string[] {
  if (!spec.kubernetes) return [];
  const hasServices = hasSecureDefaults(spec.kubernetes) || tunnelsPods(spec) || usesApiProxy(spec);
  return [
    ...(held.length > 0
      ? [
          `the packages ${held.join(', ')} on hold. They can be older than the programs that run, so install a version that is as new before you lift that.`,
        ]
      : []),
    ...(isInherited
      ? []
      : [
          'Kubernetes and containerd in /usr/local on the hosts that Slipway installed. Replace the programs there when you upgrade.',
        ]),
    ...(spec.kubernetes.kubeadm.patches
      ? [
          "the spec's patches in the static pods. kubeadm does not store those, so give them to its next upgrade with --patches.",
        ]
      : []),
    ...(hasServices
      ? ['the services slipway-* on the hosts. The cluster needs them, and they need no worker.']
      : []),
  ];
}
