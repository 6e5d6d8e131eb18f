import groupBy from 'lodash/groupBy';
import uniq from 'lodash/uniq';
import { claimedHosts, claimOn } from '../../cluster/claims';
import { isDraft, kubernetesOf } from '../../cluster/record';
import type { ClusterRecord } from '../../cluster/record';
import { failed, passed, warning, when } from '../../common/checks';
import type { Finding } from '../../common/checks';
import { someOf } from '../../common/errors';
import { MASTER_POOL } from '../../common/names';
import { minorOf } from '../../common/versions';
import { noSpareHost } from '../../planner/quorum';
import type { PreflightScope } from '../../preflight/scope';
import { inventoryOf } from '../../spec/inventory';
import type { InventoryHost } from '../../spec/inventory';
import { tunnelsPods } from '../../spec/network';
import { API_PORT } from '../../spec/network-schema';
import { silence, whyInUse } from './machines';
import type { HostFacts, HostReport } from './report';

const OLDEST_RELEASE: Record<string, number> = { debian: 12, ubuntu: 22.04 };
/** kubeadm's own minimum for a master. */
const MASTER = { cpus: 2, memoryMiB: 1700 };
const AGENT = { cpus: 1, memoryMiB: 900 };
const LEAST_FREE_MIB = 5 * 1024;
/** Beyond this, a new certificate is refused as not yet valid for long enough to fail a join. */
const MOST_SKEW_SECONDS = 30;
/** @see https://kubernetes.io/docs/concepts/architecture/cgroups/#deprecation-of-cgroup-v1 */
const FIRST_MINOR_WITHOUT_CGROUP_V1 = 35;

const KUBELET_PORT = 10250;
const ETCD_PORTS = [2379, 2380];
const NODE_PORTS = [10248, 10249, KUBELET_PORT, 10256];
const MASTER_PORTS = [API_PORT, ...ETCD_PORTS, 2381, 10257, 10259];
const VXLAN_PORT = '8472/udp';

/** More problems than this would not fit in a workflow's history, and nobody would read them. */
const MOST_LISTED = 50;

export interface Examined extends InventoryHost {
  /** The cluster has no claim on it yet. */
  isNew: boolean;
}

export interface Answering extends Examined {
  report: HostReport;
  facts: HostFacts;
  /** By how many seconds its clock is ahead of the worker's. */
  aheadSeconds: number;
}

export interface Silent extends Examined {
  why: string;
  /** Set if the spec lacks a key, and is the one that was presented. */
  unpinned?: { whose: string; key: string; fingerprint: string };
}

/** Every host that the cluster has or is to have, except for those that are known to be dead. */
export function hostsToExamine(record: ClusterRecord, { rolloutPlan }: PreflightScope): Examined[] {
  const wanted = { ...record, spec: rolloutPlan.endSpec ?? record.spec };
  return [
    ...claimedHosts(wanted).flatMap((host) => (host.claim.isDead ? [] : { ...host, isNew: false })),
    ...inventoryOf(wanted.spec).flatMap((host) =>
      claimOn(record, host.name) ? [] : { ...host, isNew: true },
    ),
  ];
}

/** Unlike `worstOf`, this lists every host's problem, so that all can be fixed in one go. */
export function allOf(findings: Finding[], otherwise: string): Finding {
  const failures = findings.filter(({ status }) => status === 'failed');
  const worst = failures.length > 0 ? failures : findings;
  if (!worst[0]) return passed(otherwise);
  const evidence = uniq(worst.map((each) => each.evidence));
  const more = evidence.length > MOST_LISTED ? [`There are ${evidence.length - MOST_LISTED} more.`] : [];
  return {
    status: worst[0].status,
    evidence: [...evidence.slice(0, MOST_LISTED), ...more].join(' '),
    remedy: uniq(worst.map(({ remedy }) => remedy))
      .slice(0, MOST_LISTED)
      .join(' '),
    final: worst.some(({ final }) => final),
  };
}

/** A host that the request itself brings in is the request's fault, and no wait would help. */
export function isAskedFor(present: ClusterRecord, { name, isNew }: Examined): boolean {
  return isNew && (isDraft(present) || !inventoryOf(present.spec).some((host) => host.name === name));
}

export function loginFinding(
  present: ClusterRecord,
  { drained, going }: PreflightScope,
  host: Silent,
  workerKey: string,
): Finding {
  const { name, login, why, unpinned, isNew } = host;
  if (unpinned)
    return {
      ...failed(
        `The spec has no hostKey for ${unpinned.whose}, which presents ${unpinned.key} (${unpinned.fingerprint}).`,
        'Compare each fingerprint with what ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub shows on that host, and put the key in the spec.',
      ),
      final: true,
    };
  const before = claimedHosts(present).find((each) => each.name === name)?.login;
  if (isNew || JSON.stringify(before) !== JSON.stringify(login))
    return failed(
      `The worker cannot work as root on host ${name}, through user ${login.user}: ${why.replace(/\.$/, '')}.`,
      `Check the address and the host key. The user must be root or have sudo without a password, and accept the worker's key: ${workerKey}`,
    );
  const { reason, remedy } = silence(present, name, why);
  return (drained.has(name) || going.has(name) ? failed : warning)(reason, remedy);
}

/** Whether the operation resets this host, and then makes a node on it again. */
export function rejoins(
  { going, rolloutPlan, end }: PreflightScope,
  { name, pool, isNew }: Examined,
): boolean {
  const isReset = going.has(name) || (pool === MASTER_POOL && rolloutPlan.rebuilds?.includes(pool));
  return (
    !isNew &&
    Boolean(isReset) &&
    inventoryOf(rolloutPlan.endSpec ?? end.spec).some((host) => host.name === name)
  );
}

export function useFindings(record: ClusterRecord, scope: PreflightScope, host: Answering): Finding[] {
  const { name, report, isNew, facts } = host;
  const obstacle = isNew && whyInUse(record, name, report);
  if (obstacle) return [failed(obstacle.reason, obstacle.remedy)];
  return when(
    facts.staysAfterReset.length > 0 && rejoins(scope, host),
    failed(
      `Host ${name} is to be reset, and could not join again, because it has ${someOf(facts.staysAfterReset)}.`,
      'Take that off the host.',
    ),
  );
}

/** A host that is in use has its ports and its disk taken for a reason that is reported already. */
function isFresh({ isNew, report }: Answering): boolean {
  return isNew && !report.claim && report.signs.length === 0;
}

/** Debian's testing and unstable have no release number. */
export function isSupportedSystem(system: string, release?: string): boolean {
  return (
    Object.hasOwn(OLDEST_RELEASE, system) && (!release || Number(release) >= (OLDEST_RELEASE[system] ?? 0))
  );
}

export function systemFindings({ end }: PreflightScope, host: Answering, getsSoftware: boolean): Finding[] {
  const { name, pool, facts, isNew } = host;
  const { system, release, architecture, hasSystemd, cgroups, swapMiB } = facts;

  const plain = when(
    isNew && !(isSupportedSystem(system, release) && hasSystemd),
    failed(
      `Host ${name} runs ${system} ${release}${hasSystemd ? '' : ' without systemd'}.`,
      'Use Debian 12, Ubuntu 22.04 or a later release of either, with systemd.',
    ),
  );
  if (!end.spec.kubernetes || !getsSoftware || !Object.hasOwn(end.pools, pool)) return plain;
  const { version, kubeadm } = kubernetesOf(end, pool);
  const { failSwapOn, failCgroupV1 = minorOf(version) >= FIRST_MINOR_WITHOUT_CGROUP_V1 } =
    kubeadm.kubeletConfiguration;
  return [
    ...plain,
    ...when(
      architecture !== 'x86_64',
      failed(`Host ${name} is an ${architecture} machine.`, 'Use x86_64 hosts.'),
    ),
    ...when(
      swapMiB > 0 && failSwapOn !== false,
      failed(
        `Host ${name} has swap, with which its kubelet would not start.`,
        'Run swapoff -a there and take swap out of /etc/fstab, or set failSwapOn: false in kubeletConfiguration.',
      ),
    ),
    ...when(
      cgroups === 1,
      (failCgroupV1 ? failed : warning)(
        `Host ${name} uses cgroup v1.`,
        `Boot it with systemd.unified_cgroup_hierarchy=1: from Kubernetes 1.${FIRST_MINOR_WITHOUT_CGROUP_V1}, a kubelet needs cgroup v2.`,
      ),
    ),
  ];
}

export function resourceFindings(host: Answering): Finding[] {
  if (!isFresh(host)) return [];
  const { name, pool, facts } = host;
  const [role, least] = pool === MASTER_POOL ? ['A master', MASTER] : ['An agent', AGENT];
  const remedy = `${role} needs ${least.cpus} CPUs, ${least.memoryMiB} MiB of memory and ${LEAST_FREE_MIB} MiB free under /var/lib.`;
  return [
    ...when(facts.cpus < least.cpus, failed(`Host ${name} has ${facts.cpus} CPU.`, remedy)),
    ...when(
      facts.memoryMiB < least.memoryMiB,
      failed(`Host ${name} has ${facts.memoryMiB} MiB of memory.`, remedy),
    ),
    ...when(
      facts.freeMiB < LEAST_FREE_MIB,
      failed(`Host ${name} has ${facts.freeMiB} MiB of disk free.`, remedy),
    ),
  ];
}

export function portFindings({ spec }: ClusterRecord, host: Answering): Finding[] {
  const tcp = [...NODE_PORTS, ...(host.pool === MASTER_POOL ? MASTER_PORTS : [])].map(
    (port) => `${port}/tcp`,
  );
  const taken = [...tcp, ...(tunnelsPods(spec) ? [VXLAN_PORT] : [])].filter((port) =>
    host.facts.ports.includes(port),
  );
  return when(
    isFresh(host) && taken.length > 0,
    failed(`Host ${host.name} already listens on ${taken.join(', ')}.`, 'Stop what ss -lntup shows there.'),
  );
}

export function clockFindings({ name, aheadSeconds, isNew }: Answering): Finding[] {
  const skew = Math.round(Math.abs(aheadSeconds));
  return when(
    skew > MOST_SKEW_SECONDS,
    (isNew ? failed : warning)(
      `The clock of host ${name} is ${skew} s ${aheadSeconds > 0 ? 'ahead of' : 'behind'} the worker's.`,
      'Synchronise the clocks, for example with systemd-timesyncd.',
    ),
  );
}

export function identityFindings(hosts: Answering[]): Finding[] {
  const twins = Object.values(groupBy(hosts, ({ facts }) => facts.machineId)).filter(
    (same) => same.length > 1 && same.some(({ isNew }) => isNew),
  );
  return [
    ...twins.map((same) =>
      failed(
        `Hosts ${same.map(({ name }) => name).join(' and ')} have the same machine ID.`,
        'List each machine once. On a clone, empty /etc/machine-id and reboot.',
      ),
    ),
    ...hosts.flatMap(({ name, address, facts, isNew }) =>
      when(
        isNew && !facts.addresses.includes(address),
        failed(
          `Host ${name} does not have the address ${address}, but ${facts.addresses.filter((each) => !each.startsWith('127.')).join(', ')}.`,
          'Set its privateAddress to the one at which the other hosts reach it.',
        ),
      ),
    ),
  ];
}

/** The `ADDRESS:PORT`s that a host must reach. Pairs that already work together are not tried. */
export function probesFrom({ spec }: ClusterRecord, from: Examined, hosts: Examined[]): string[] {
  if (!spec.kubernetes) return [];
  const agents = hosts.filter(({ pool }) => pool !== MASTER_POOL);
  // Each agent tries one other, as trying every pair would take the square of their number.
  const nextAgent = agents[(agents.indexOf(from) + 1) % agents.length];
  const portsOf = (to: Examined): number[] => {
    if (to.pool === MASTER_POOL)
      return from.pool === MASTER_POOL ? [API_PORT, ...ETCD_PORTS, KUBELET_PORT] : [API_PORT];
    return from.pool === MASTER_POOL || to === nextAgent ? [KUBELET_PORT] : [];
  };
  const balancer = from.isNew ? spec.network.controlPlaneEndpoint : undefined;
  return [
    ...hosts
      .filter((to) => to !== from && (from.isNew || to.isNew))
      .flatMap((to) => portsOf(to).map((port) => `${to.address}:${port}`)),
    ...(balancer ? [`${balancer.host}:${balancer.port}`] : []),
  ];
}

export function networkFindings(
  { name }: Examined,
  unreachable: string[],
  whyNoForwarding?: string,
): Finding[] {
  return [
    ...when(
      unreachable.length > 0,
      failed(
        `Host ${name} does not reach ${unreachable.slice(0, MOST_LISTED).join(', ')}.`,
        `Open those TCP ports between the hosts, and ${VXLAN_PORT} for the pods' traffic.`,
      ),
    ),
    ...when(
      whyNoForwarding,
      failed(
        `Master ${name} does not forward the worker's connections: ${whyNoForwarding}.`,
        "Set AllowTcpForwarding yes in its sshd's configuration. The worker reaches the API that way.",
      ),
    ),
  ];
}

/** A lone master that is to be replaced needs another host to go to. */
export function spareHostFinding(
  record: ClusterRecord,
  { going, rolloutPlan }: PreflightScope,
): Finding | undefined {
  const [only, ...others] = inventoryOf(rolloutPlan.endSpec ?? record.spec).filter(
    ({ pool }) => pool === MASTER_POOL,
  );
  if (!record.profile.quorum || !only || others.length > 0 || !going.has(only.name)) return undefined;
  const { reason, remedy } = noSpareHost(record.spec.name);
  return { ...failed(reason, remedy), final: true, skippable: 'never' };
}
