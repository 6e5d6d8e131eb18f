import { controlPlaneEndpoint, knownApiAddress } from '../cluster/api-endpoint';
import type { Backup } from '../cluster/backups';
import { describeExpiry, earliest, hasExpired } from '../cluster/certificates';
import type { Expiry } from '../cluster/certificates';
import { notReady, ready, withTransitionTimes, unknown, criticalConditions } from '../cluster/conditions';
import type { ClusterState, Condition, ConditionReading } from '../cluster/conditions';
import { withSettledCounts } from '../cluster/desired-state';
import { hasEvenVoters } from '../cluster/etcd';
import { alarmObstacle } from '../cluster/etcd-space';
import type { EtcdSpace, EtcdStatus } from '../cluster/etcd-space';
import type { OperationType } from '../cluster/holder';
import { isServing } from '../cluster/node';
import type { NodeState, Observation, VmState } from '../cluster/node';
import { isBeingRestored } from '../cluster/record';
import type { ClusterRecord, Note } from '../cluster/record';
import { allRecognised } from '../cluster/removal';
import { LISTED, someOf } from '../common/errors';
import { MASTER_POOL, oldestFirst, roleOf } from '../common/names';
import type { Role } from '../common/names';
import { closed, firstClosed } from '../common/obstacle';
import type { Verdict } from '../common/obstacle';
import type { Progress } from '../operation/progress';
import { poolsOf } from '../spec/cluster-spec';
import type { Pool } from '../spec/cluster-spec';
import type { Login } from '../spec/inventory';
import type { NetworkPolicyMode } from '../spec/network';
import { missingProtections } from './protections';
import type { MissingProtection } from './protections';
import { endedSupport } from './support';
import { autoscalingStatus, autoUpgradeStatus, upkeepWarnings } from './upkeep';
import type { AutoscalingStatus, AutoUpgradeStatus } from './upkeep';

export interface NodeStatus {
  name: string;
  /** The provider's ID for the node's VM. A host of your own has none. */
  id: string | null;
  role: Role;
  pool: string;
  zone: string | null;
  size: string | null;
  version: string | null;
  vm: VmState;
  ready: boolean;
  address: string | null;
  publicAddress: string | null;
  /** The SSH host key that the node must present. */
  hostKey: string | null;
  /** Only for a host of your own: where, and as whom, SSH logs in. */
  login?: Login;
}

export interface ClusterStatus {
  name: string;
  id: string;
  flavor: string;
  state: ClusterState;
  /** Why the cluster is in that state. Empty when it is `Nominal`. */
  reasons: string[];
  /** This and the API's addresses are null for a flavor without Kubernetes. */
  kubernetesVersion: string | null;
  ready: boolean;
  controlPlaneEndpoint: { host: string; port: number } | null;
  network: { id: string | null; cidr: string | null; apiAddress: string | null };
  failureDomains: string[];
  conditions: Condition[];
  /** The certificate that expires first. Null without Kubernetes, or if no host has ever been queried. */
  certificates: Expiry | null;
  /** Null without Kubernetes, or if etcd could not be asked. */
  etcd: EtcdStatus | null;
  lastBackup: Backup | null;
  /** The secure defaults that the cluster lacks, as far as it could be asked. */
  missingProtections: MissingProtection[];
  /** What needs attention but is no fault, such as a minor of Kubernetes whose support has ended. */
  warnings: string[];
  operation:
    ({ workflowId: string } & Pick<Progress, 'type' | 'phase' | 'waitingFor' | 'stage' | 'nodes'>) | null;
  /** The operations that go on beside `operation`, such as a deploy or a scale during an upgrade. */
  otherOperations: { workflowId: string; type: OperationType }[];
  /** Null unless a pool scales itself. */
  autoscaling: AutoscalingStatus | null;
  /** Null unless the spec has `autoUpgrade`. */
  autoUpgrade: AutoUpgradeStatus | null;
  nodes: NodeStatus[];
}

const CONDITIONS: Record<Role, string> = {
  gateway: 'GatewaysReady',
  master: 'ControlPlaneReady',
  agent: 'AgentsReady',
};

/** Whether each of these pools has its count of ready nodes. */
export function poolsReady(pools: Pool[], nodes: NodeState[]): Verdict {
  return firstClosed(
    pools.map(({ name, count, role }) => {
      const own = nodes.filter(({ pool }) => pool === name);
      const serving = own.filter(isServing).length;
      if (serving >= count) return 'open';
      const unready = own.filter((node) => !isServing(node)).map((node) => node.name);
      return closed(
        `Pool ${name} has ${serving} of ${count} nodes ready${unready.length > 0 ? `; not ready: ${someOf(unready)}` : ''}.`,
        'Look at them with slipway nodes and slipway logs.',
        { forcible: role === 'agent' },
      );
    }),
  );
}

/** The provider's own names for a cluster's network and machines. */
export interface ResourceIds {
  network(): string | null;
  machine(node: string): string | null;
}

/** An observation that includes every VM's power state. If the provider could not be read, `unreachable` says why. */
export interface Probe extends Observation {
  parts?: ConditionReading[];
  providerFailed?: boolean;
  resourceIds: ResourceIds;
  certificates?: Expiry;
  spaces?: EtcdSpace[];
  encryptsSecrets?: boolean;
  policiesInForce?: NetworkPolicyMode[];
  /** The masters whose API servers do not verify kubelets. */
  mastersNotVerifyingKubelets?: string[];
  /** Why operations or repairs would leave the cluster or a node alone. */
  holds?: string[];
  /** Why the backups cannot be relied on. */
  backupFault?: string;
  otherOperations?: ClusterStatus['otherOperations'];
}

export function statusOf(
  record: ClusterRecord,
  probe: Probe,
  operation: ClusterStatus['operation'],
  now: string,
): ClusterStatus {
  const { spec } = record;
  const { nodes, unreachable, parts = [] } = probe;
  const roles = (Object.keys(CONDITIONS) as Role[]).map((role): ConditionReading => {
    const type = CONDITIONS[role];
    if (unreachable) return unknown(type, unreachable.reason);
    const verdict = poolsReady(
      poolsOf(withSettledCounts(record)).filter((pool) => pool.role === role),
      nodes,
    );
    return verdict === 'open' ? ready(type) : notReady(type, 'NodesNotReady', verdict.reason);
  });
  const [state, ...reasons] = degradedBy(
    [...(probe.holds ?? []), ...risksOf(spec.name, probe), ...(probe.backupFault ? [probe.backupFault] : [])],
    intendedState(record, operation?.type) ??
      withExpiry(
        spec.name,
        probedState(record, probe, [...roles, ...criticalConditions(parts)]),
        probe.certificates,
        now,
      ),
  );
  // Hosts that are off cannot be queried, so fall back on the recorded expiry.
  const recorded = record.stopped || !probe.certificates ? record.certificates : undefined;
  const whole =
    state === 'Nominal'
      ? ready('Ready')
      : state === 'Unknown'
        ? unknown('Ready', reasons.join(' '))
        : notReady('Ready', state, reasons.join(' '));
  const hasApi = spec.kubernetes !== undefined;
  return {
    name: spec.name,
    id: record.id,
    flavor: spec.flavor,
    state,
    reasons,
    kubernetesVersion: record.reachedVersion ?? spec.kubernetes?.version ?? null,
    ready: state === 'Nominal',
    controlPlaneEndpoint: hasApi ? controlPlaneEndpoint(record) : null,
    network: {
      id: probe.resourceIds.network(),
      cidr: spec.network.cidr ?? record.borrowedRanges?.vnet[0] ?? null,
      apiAddress: (hasApi && knownApiAddress(record)) || null,
    },
    failureDomains: [...new Set(Object.values(record.pools).flatMap(({ zones }) => zones))].sort(),
    conditions: withTransitionTimes(record.conditions, [whole, ...parts, ...roles], now),
    certificates: earliest([probe.certificates, recorded]) ?? null,
    etcd: probe.alarms ? { alarms: probe.alarms, members: probe.spaces ?? [] } : null,
    lastBackup: record.lastBackup ?? null,
    missingProtections: missingProtections(spec, probe),
    warnings: [
      ...endedSupport(record, Date.parse(now)).map(({ evidence, remedy }) => `${evidence} ${remedy}`),
      ...upkeepWarnings(record, probe.holds ?? []),
    ],
    operation,
    otherOperations: probe.otherOperations ?? [],
    autoscaling: autoscalingStatus(record),
    autoUpgrade: autoUpgradeStatus(record),
    nodes: nodes.toSorted(oldestFirst).map((node) => nodeStatus(node, probe.resourceIds)),
  };
}

/** The cluster's state according to the record alone, without a new probe. */
export function lastKnownState(record: ClusterRecord): ClusterState {
  const { holder, stopped, partlyOff, troubles, spec } = record;
  const isFailing = troubles?.backup && spec.backups.every !== 'never' && !stopped;
  const probedState =
    isFailing && (record.probedState ?? 'Nominal') === 'Nominal' ? 'Degraded' : record.probedState;
  return (
    intendedState(record, holder?.type)?.[0] ??
    probedState ??
    (stopped ? 'Stopped' : partlyOff ? 'Degraded' : 'Nominal')
  );
}

/** What a probe adds to the record, if anything. */
export function noteOf(
  record: ClusterRecord,
  { state, conditions, operation, certificates }: ClusterStatus,
  now: string,
): Note | undefined {
  const probedState = intendedState(record, operation?.type) ? record.probedState : state;
  const hasChanged =
    probedState !== record.probedState ||
    conditions.some(({ lastTransitionTime }) => lastTransitionTime === now);
  // A stop queries every host. A concurrent probe must not overwrite that result with the masters' alone.
  const expiry = record.stopped || operation?.type === 'stop' ? null : certificates;
  const isNewExpiry = expiry && expiry.expiresAt !== record.certificates?.expiresAt;
  return hasChanged || isNewExpiry
    ? { conditions, probedState, ...(isNewExpiry && { certificates: expiry }) }
    : undefined;
}

type Reasoned = [ClusterState, ...reasons: string[]];

/** The states that come from the record or the running operation, and that a probe would mistake for faults. */
function intendedState(record: ClusterRecord, running?: OperationType): Reasoned | undefined {
  const { lifecycle } = record;
  if (lifecycle === 'creating')
    return running
      ? ['Creating', 'Its create is under way.']
      : ['Error', 'Its create has not finished. Run create again, or delete it.'];
  if (lifecycle !== 'created')
    return [
      'Removed',
      running ? 'Its delete is under way.' : 'Its delete has not finished. Run delete again.',
    ];
  if (record.restore && running === 'restore') return ['Restoring', 'A restore is under way.'];
  if (isBeingRestored(record)) return ['Error', 'Its restore has not finished. Run restore again.'];
  if (running === 'stop') return ['Stopping', 'A stop is under way.'];
  return running === 'start' ? ['Starting', 'A start is under way.'] : undefined;
}

function degradedBy(findings: string[], [state, ...reasons]: Reasoned): Reasoned {
  return [state === 'Nominal' && findings.length > 0 ? 'Degraded' : state, ...findings, ...reasons];
}

function risksOf(cluster: string, { nodes, alarms }: Observation): string[] {
  const alarm = alarmObstacle(cluster, alarms);
  const recognition = allRecognised(nodes);
  const voters = nodes.flatMap(({ member }) => (member?.voting ? member : []));
  return [
    ...(alarm ? [`${alarm.reason} ${alarm.remedy}`] : []),
    ...(recognition === 'open' ? [] : [`${recognition.reason} ${recognition.remedy}`]),
    ...(hasEvenVoters(voters)
      ? [`etcd has ${voters.length} voters, and so survives no more failures than with ${voters.length - 1}.`]
      : []),
  ];
}

function withExpiry(name: string, found: Reasoned, expiry: Expiry | undefined, now: string): Reasoned {
  if (!expiry || !hasExpired(expiry, Date.parse(now))) return found;
  const [state, ...reasons] = found;
  const worse = state === 'Unknown' ? 'Error' : state === 'Nominal' ? 'Degraded' : state;
  return [worse, describeExpiry(name, expiry, Date.parse(now)), ...reasons];
}

function probedState(
  record: ClusterRecord,
  { nodes, unreachable, providerFailed }: Probe,
  conditions: ConditionReading[],
): Reasoned {
  if (providerFailed && unreachable) return ['Unknown', unreachable.reason];
  const vms = nodes.filter(({ vm }) => vm !== 'absent');
  if (vms.length > 0 && vms.every(({ vm }) => vm === 'stopped'))
    return ['Stopped', 'All of its VMs are off.'];

  const reasons = [
    ...(record.stopped ? ['A stop or a start has not finished. Run either again.'] : []),
    ...whyOff(nodes),
    ...nodes.flatMap(({ login, vm, fault }) => (login && vm === 'running' && fault) || []).slice(0, LISTED),
  ];
  if (unreachable) {
    const masters = nodes.filter(({ pool }) => pool === MASTER_POOL);
    const running = masters.filter(({ vm }) => vm === 'running').length;
    return record.profile.quorum && running * 2 <= masters.length
      ? ['Error', `${running} of its ${masters.length} masters run, which is no quorum.`, ...reasons]
      : ['Unknown', unreachable.reason, ...reasons];
  }
  const unready = conditions.filter(({ status }) => status !== 'True').map(({ message }) => message);
  return unready.length > 0 || record.stopped ? ['Degraded', ...unready, ...reasons] : ['Nominal'];
}

export function whyOff(nodes: NodeState[]): string[] {
  const off = nodes.filter(({ vm }) => vm === 'stopped');
  const machine = off[0]?.login ? 'host' : 'VM';
  const faults = [...new Set(off.map(({ fault }) => fault))];
  return faults.slice(0, LISTED).map((fault) => {
    const names = someOf(off.filter((node) => node.fault === fault).map(({ name }) => name));
    return `The ${machine} of ${names} is off${fault ? `: ${fault}` : '.'}`;
  });
}

function nodeStatus(node: NodeState, resourceIds: ResourceIds): NodeStatus {
  return {
    name: node.name,
    id: resourceIds.machine(node.name),
    role: roleOf(node.pool),
    pool: node.pool,
    zone: node.zone ?? null,
    size: node.size ?? null,
    version: node.kubeletVersion ?? node.version ?? null,
    vm: node.vm,
    ready: isServing(node),
    address: node.address ?? null,
    publicAddress: node.publicAddress ?? null,
    hostKey: node.hostKey ?? null,
    ...(node.login && { login: node.login }),
  };
}
