import { ageOf, MASTER_POOL } from '../common/names';
import type { Age } from '../common/names';
import type { Obstacle } from '../common/obstacle';
import type { Login } from '../spec/inventory';
import type { Image, Spot } from '../spec/schema';

/** An `unrecognised` VM exists under the node's name, but it or its NIC lacks the cluster's tags. */
export type VmState = 'absent' | 'creating' | 'running' | 'stopped' | 'failed' | 'deleting' | 'unrecognised';

/** How far a node has got in joining. It stays `valid` even if it later turns unhealthy. */
export type JoinStage = 'unjoined' | 'joined' | 'valid';

/**
 * Why a node is out of service. `draining` can be undone. `leaving` must be completed, and so must `updating` and
 * `patching`, which change a node in place. It is then `restarted` until it has been validated again.
 */
export type Retirement = 'draining' | 'leaving' | InPlaceWork | 'restarted';
export type InPlaceWork = 'updating' | 'patching';

export interface NodeRef {
  name: string;
  pool: string;
  zone?: string;
  /** The node that this one replaces. While both exist, the new one is called a spare. */
  replaces?: string;
}

/** A node as the provider reports it. With `vm: 'absent'`, only other resources remain, such as its NIC. */
export interface Machine extends NodeRef, Age {
  vm: VmState;
  /** The VM still runs, but has been asked to stop. */
  isStopping?: boolean;
  size?: string;
  templateId?: string;
  version?: string;
  etcdVersion?: string;
  image?: Image;
  diskGb?: number;
  spot?: Spot;
  /** The `builtOptionsOf` the template that the machine was made from. */
  builtOptions?: string;
  /** The paths at which a master's host may find its disk for etcd, if it has one. */
  etcdDevices?: string[];
  /** An earlier release made the VM, without the features that VMs now get by default. */
  lacksFeatures?: boolean;
  address?: string;
  publicAddress?: string;
  hostKey?: string;
  /** Set for a machine whose logins are its owner's. Slipway makes its own user on any other. */
  login?: Login;
  /** The host was a node before Slipway took its cluster over, and has not been reset since. */
  isInherited?: boolean;
  /** The join stage and retirement, for a flavor that can store them only in the VM's tags. */
  marks?: Marks;
  /** Why the provider's last operation on the VM failed, why the VM is unrecognised, or why a host is silent. */
  fault?: string;
  /** How to get an unrecognised VM recognised again. */
  remedy?: string;
}

export type Marks = Partial<Pick<Membership, 'joinStage' | 'retirement'>>;

/**
 * A node as Kubernetes and etcd report it. One that was updated in place also has its template and its version here,
 * where they show at once: the provider's lists can lag.
 */
export interface Membership extends Pick<Machine, 'templateId' | 'version'> {
  joinStage: JoinStage;
  ready: boolean;
  retirement?: Retirement;
  kubeletVersion?: string;
  /** The pool that its Node's label names. */
  labelledPool?: string;
  /** The `PROTECTION_LEVEL` of the release that joined the node. */
  protectionLevel?: number;
  /** The node has `STALE_TAINT`, which steers new pods away from it. */
  hasStaleTaint?: boolean;
  member?: { voting: boolean; healthy: boolean };
}

export type NodeState = Machine & Membership;

export const NOT_JOINED: Membership = { joinStage: 'unjoined', ready: false };

/** A placeholder for a node that the provider has not been asked about, or does not have. */
export function absentMachine({ name, pool }: NodeRef): Machine {
  return { ...ageOf(name), name, pool, vm: 'absent' };
}

export function isAlive({ vm }: Machine): boolean {
  return vm === 'running' || vm === 'creating';
}

/** Whether a VM is off and should be kept. A spot VM that is off has been evicted, so it is not kept. */
export function isKeptOff({ vm, spot }: Machine): boolean {
  return vm === 'stopped' && !spot;
}

/** An operation reconciles or removes the nodes that are not in service before it does anything else. */
export function isInService({ vm, joinStage, retirement }: NodeState): boolean {
  return vm === 'running' && joinStage === 'valid' && !retirement;
}

/**
 * Whether a node could stall the update of an add-on. A DaemonSet's rolling update stops at a node that cannot
 * start its pod, such as one that is not Ready or never became valid.
 * @see https://kubernetes.io/docs/tasks/manage-daemon/update-daemon-set/
 */
export function holdsUpAddons({ joinStage, ready }: Membership): boolean {
  return joinStage === 'joined' || (joinStage === 'valid' && !ready);
}

export interface Observation {
  nodes: NodeState[];
  /** Removed nodes whose node metadata the cluster preserves for their replacements. */
  vacancies?: NodeRef[];
  /** Set when only the provider could be read. Membership is then unknown, so no node may be judged by it. */
  unreachable?: Obstacle;
  /** The cluster is unreachable because a host accepts commands and does not finish them. */
  hangs?: boolean;
  /** etcd's alarms, such as `NOSPACE`. */
  alarms?: string[];
}

/** Counts a pool's nodes, including those that await a replacement. A node and its replacement count as one. */
export function slotCount(pool: string, { nodes, vacancies = [] }: Observation): number {
  const own = [...nodes, ...vacancies].filter((node) => node.pool === pool);
  const replaced = new Set(own.map(({ replaces }) => replaces));
  return new Set(own.map(({ name }) => name).filter((name) => !replaced.has(name))).size;
}

/** How many nodes a pool would lose by scaling to 0. Spares, and nodes that are half made or dead, do not count. */
export function inServiceCount(pool: string, { nodes, unreachable }: Observation): number {
  const standing = nodes.filter(
    (node) =>
      node.pool === pool &&
      (node.vm === 'running' || node.vm === 'unrecognised') &&
      (unreachable !== undefined || (node.joinStage === 'valid' && node.retirement !== 'leaving')),
  );
  const names = new Set(standing.map(({ name }) => name));
  return standing.filter(({ replaces = '' }) => !names.has(replaces)).length;
}

export type AddressedMachine = Machine & { address: string };

export function withAddress(machine: Machine): AddressedMachine {
  const { name, address, fault = 'it is off or gone' } = machine;
  if (address === undefined) throw new Error(`The VM of ${name} has no address, as ${fault}.`);
  return { ...machine, address };
}

/** The node whose labels and taints this one takes over. A host that joins again takes over its own. */
export function predecessorOf({ name, replaces, login }: Machine): string | undefined {
  return replaces ?? (login && name);
}

export function isFitMaster({ pool, member, retirement }: NodeState): boolean {
  return pool === MASTER_POOL && member?.healthy === true && !retirement;
}

/** The masters to ask or to run something on. A lone master that is updated in place is never fit, but will do. */
export function mastersToAsk(nodes: NodeState[]): NodeState[] {
  const fit = nodes.filter(isFitMaster);
  return fit.length > 0
    ? fit
    : nodes.filter(
        (node) => node.retirement !== 'leaving' && isFitMaster({ ...node, retirement: undefined }),
      );
}

/**
 * Checks the VM too, because a Node stays Ready for a while after its VM has stopped.
 * @see https://kubernetes.io/docs/reference/node/node-status/#condition
 */
export function isServing({ vm, joinStage, ready, member }: NodeState): boolean {
  return vm === 'running' && joinStage !== 'unjoined' && ready && member?.healthy !== false;
}

export const ADMIN_USER = 'slipway';

/** Whether anything is left of a machine, apart from a pod route. */
export function hasResources({ vm, address, publicAddress }: Machine): boolean {
  return vm !== 'absent' || address !== undefined || publicAddress !== undefined;
}
