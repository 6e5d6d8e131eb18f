import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { needsRepair } from '../../model/changes/repair';
import { poolOfMember, poolOfNode } from '../../model/cluster/claims';
import { absentMachine, NOT_JOINED, hasResources } from '../../model/cluster/node';
import type { Machine, NodeRef, NodeState, Observation } from '../../model/cluster/node';
import { reaching } from '../../model/cluster/record';
import { Blocked, messageOf, ProviderError } from '../../model/common/errors';
import { GATEWAY_POOL } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import type { Obstacle } from '../../model/common/obstacle';
import { isLossAccepted } from '../../model/kubernetes/local-data';
import type { LocalData } from '../../model/kubernetes/local-data';
import { NO_WORK } from '../../model/planner';
import type { Work } from '../../model/planner/types';
import { poolNamed } from '../../model/spec/cluster-spec';
import { hasInventory } from '../../model/spec/inventory';
import type { ClusterView } from '../flavors/flavor';
import { gatewayMembership, pingGateways } from '../flavors/gateway';
import { CONCURRENT_READS } from '../runtime/concurrency';
import { Unanswered } from '../runtime/deadline';
import { withoutSecrets } from '../runtime/redact';
import type { Cluster, HeldCluster } from './cluster';

const QUICK_PING_MS = 700;

/** Observes a cluster through the provider alone, without contacting the cluster itself. */
export async function observeMachines(
  cluster: Cluster,
  nodesToReread: NodeRef[],
  work = NO_WORK,
): Promise<Observation> {
  return {
    nodes: (await findMachines(cluster, nodesToReread, work)).map((machine) => ({
      ...machine,
      ...NOT_JOINED,
    })),
  };
}

/** Observes the current state from the provider and the cluster. Nothing is cached. */
export async function observe(
  cluster: Cluster,
  nodesToReread: NodeRef[] = [],
  work = NO_WORK,
): Promise<Observation> {
  const listed = await findMachines(cluster, nodesToReread, work);
  const read = new Set(nodesToReread.map(({ name }) => name));
  const machines = await Promise.all(
    listed.map(async (machine) =>
      machine.pool === GATEWAY_POOL && !read.has(machine.name) ? confirmGateway(cluster, machine) : machine,
    ),
  );
  const isUnjudged = unjudgedIn(work);
  // Lists lag and lack power states, so read a node directly before treating it as gone or dead.
  const isInDoubt = ({ name, pool, vm, ready, member }: NodeState): boolean =>
    pool !== GATEWAY_POOL &&
    !(read.has(name) && vm === 'stopped') &&
    (vm !== 'running' || !ready || member?.healthy === false);
  return withClusterView(cluster, machines, (node) => isInDoubt(node) && !isUnjudged(node));
}

/** Observes a cluster for a person, who may ask every few seconds. Nothing is removed on this evidence. */
export async function observeForStatus(cluster: Cluster): Promise<Observation> {
  const machines = await cluster.provider.listWithPower();
  const listed = new Set(machines.map(({ name }) => name));
  return withClusterView(cluster, machines, ({ name }) => !listed.has(name));
}

/** Adds what the cluster knows of each machine, and the nodes that only it knows. Those in doubt are read directly. */
async function withClusterView(
  cluster: Cluster,
  machines: Machine[],
  isInDoubt: (node: NodeState) => boolean,
): Promise<Observation> {
  let view: ClusterView;
  try {
    view = await askCluster(cluster, machines);
  } catch (error) {
    if (error instanceof ProviderError || cancellationSignal().aborted) throw error;
    return {
      nodes: machines.map((machine) => withMembership(machine)),
      unreachable: unreachable(cluster, error),
      ...(error instanceof Unanswered && { hangs: true }),
    };
  }

  const { memberships, vacancies, alarms } = view;
  const names = new Set(machines.map(({ name }) => name));
  const unlisted = [...memberships].flatMap(([name, membership]): Machine[] => {
    const pool = poolOfMember(cluster.record, name, membership);
    return pool === undefined || names.has(name) ? [] : [absentMachine({ name, pool })];
  });
  const stateOf = (machine: Machine): NodeState => withMembership(machine, memberships.get(machine.name));
  const confirmed = await confirm(cluster, [...machines, ...unlisted], (each) => isInDoubt(stateOf(each)));
  return { nodes: confirmed.map(stateOf), vacancies, alarms };
}

/**
 * Matches the nodes outside etcd that the planner never treats as dead, and that therefore need no direct read: those
 * with a running step, and those waiting for their turn to join.
 */
function unjudgedIn({ running, retrying, fresh = [] }: Work): (node: NodeState) => boolean {
  const busy = new Set(running.map(({ node }) => node));
  const waiting = new Set(fresh);
  for (const { node } of retrying) waiting.delete(node);
  return ({ name, vm, member, joinStage }) =>
    !member &&
    (busy.has(name) ? vm !== 'absent' : waiting.has(name) && joinStage === 'unjoined' && vm === 'running');
}

/** Observes, and reads the power state of each VM in the given pool (by default, in all pools) directly. */
export async function observeEachMachine(cluster: Cluster, pool?: string): Promise<Observation> {
  const listed = await cluster.provider.listMachines();
  return observe(
    cluster,
    listed.filter((node) => node.pool === (pool ?? node.pool)),
  );
}

/** Observes, and records a newer API server version that an operation was terminated before recording. */
export async function observeAndNote(
  cluster: HeldCluster,
  nodesToReread?: NodeRef[],
  work?: Work,
): Promise<Observation> {
  const observation = await observe(cluster, nodesToReread, work);
  const apiServers = observation.nodes.flatMap(({ member, version }) => (member?.voting && version) || []);
  const amendment = reaching(cluster.record, apiServers);
  if (amendment.reachedVersion !== cluster.record.reachedVersion) await cluster.amend(amendment);
  return observation;
}

/** A node that answers but is not ready may have been away while its masters changed. */
export async function catchUpAbsentees(cluster: HeldCluster, { nodes }: Observation): Promise<void> {
  const back = nodes.filter(({ joinStage, ready, fault }) => joinStage !== 'unjoined' && !ready && !fault);
  await cluster.flavor.catchUp?.(cluster, back);
}

export async function observeReachable(cluster: HeldCluster): Promise<NodeState[]> {
  const observation = await observeAndNote(cluster);
  assertNoneHangs(observation);
  if (observation.unreachable) throw new Error(observation.unreachable.reason);
  return observation.nodes;
}

/** A hung host becomes a block after two attempts, where other trouble is waited for. */
export function assertNoneHangs({ unreachable, hangs }: Observation): void {
  if (unreachable && hangs) throw new Unanswered(unreachable.reason, unreachable.remedy);
}

/**
 * Lists the machines, and reads `nodesToReread` and unlisted new nodes directly. The provider's lists may not show
 * those nodes yet, or may still show them after their deletion.
 */
async function findMachines(
  cluster: Cluster,
  nodesToReread: NodeRef[],
  { fresh = [] }: Work,
): Promise<Machine[]> {
  const listed = await cluster.provider.listMachines();
  const withVm = new Set(listed.filter(({ vm }) => vm !== 'absent').map(({ name }) => name));
  const unlisted = fresh
    .filter((name) => !withVm.has(name))
    .map((name) => ({ name, pool: poolOfNode(cluster.record, name) ?? '' }));
  const toReread = new Map(
    [...nodesToReread, ...unlisted].map((node): [string, Machine] => [node.name, absentMachine(node)]),
  );
  // A node with only its pod route left was found in the route table, which does not lag, so trust the list.
  for (const machine of listed) if (!hasResources(machine)) toReread.delete(machine.name);
  const read = await confirm(cluster, [...toReread.values()], () => true);
  return [...listed.filter(({ name }) => !toReread.has(name)), ...read.filter(hasResources)];
}

/** Every plan needs its gateways' power states, and reading one VM that often would use up its rate limit. */
async function confirmGateway({ hosts, provider }: Cluster, gateway: Machine): Promise<Machine> {
  const { vm, hostKey, publicAddress } = gateway;
  const answers =
    vm === 'running' && hostKey && publicAddress && (await hosts.tryCall(gateway, 'ping', {}, QUICK_PING_MS));
  return answers ? gateway : provider.readMachine(gateway);
}

async function askCluster(cluster: Cluster, machines: Machine[]): Promise<ClusterView> {
  const gateways = cluster.hosts.noteGateways(machines);
  if (gateways.length > 0) await pingGateways(cluster, gateways);
  else if (cluster.record.spec.gateways.count > 0) throw new Error('It has no running gateway.');
  return cluster.flavor.state(cluster, machines);
}

function confirm(
  { provider }: Cluster,
  machines: Machine[],
  isInDoubt: (machine: Machine) => boolean,
): Promise<Machine[]> {
  const limit = pLimit(CONCURRENT_READS);
  return Promise.all(
    machines.map(async (machine) =>
      isInDoubt(machine) ? limit(() => provider.readMachine(machine)) : machine,
    ),
  );
}

function withMembership(machine: Machine, membership = NOT_JOINED): NodeState {
  return { ...machine, ...(machine.pool === GATEWAY_POOL ? gatewayMembership(machine) : membership) };
}

function unreachable({ name, record }: Cluster, error: unknown): Obstacle {
  if (error instanceof Blocked) return error.obstacle;
  return closed(
    `Cluster ${name} cannot be reached: ${withoutSecrets(messageOf(error))}`,
    error instanceof Unanswered
      ? error.remedy
      : `Check that ${hasInventory(record.spec) ? '' : 'its gateway and '}a majority of its masters are running.`,
  );
}

/** The local data that keeps auto-repair from replacing unhealthy nodes. A node whose VM is gone has none. */
export async function dataOnUnhealthy(
  cluster: Cluster,
  { nodes, unreachable }: Observation,
): Promise<LocalData[]> {
  const candidates = nodes.filter(
    (node) =>
      !unreachable &&
      needsRepair(node) &&
      node.joinStage !== 'unjoined' &&
      node.vm !== 'absent' &&
      Object.hasOwn(cluster.record.pools, node.pool) &&
      !isLossAccepted(node.name, poolNamed(cluster.record.spec, node.pool).rollout, []),
  );
  return (
    (await cluster.flavor.localData?.(
      cluster,
      candidates.map(({ name }) => name),
    )) ?? []
  );
}
