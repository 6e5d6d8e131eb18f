import sortBy from 'lodash/sortBy';
import type { Age } from '../common/names';
import { MASTER_POOL, oldestFirst, poolOf } from '../common/names';
import { withEachPool } from '../spec/cluster-spec';
import type { ClusterSpec } from '../spec/cluster-spec';
import { hasInventory, inventoryOf, nameOfHost, resolveHost } from '../spec/inventory';
import type { InventoryHost } from '../spec/inventory';
import type { ListedHost } from '../spec/inventory-schema';
import type { Machine, Marks, Membership } from './node';

// A spec's inventory says which hosts a cluster is to have, and its claims say which it has. Each host keeps a copy of
// its claim. The record's copy tells a silent host from one that is gone, and leads to a host that the spec has dropped.

export type ClaimMarks = Marks & Pick<Machine, 'templateId' | 'version' | 'etcdVersion'>;

export interface HostClaim extends Age {
  pool: string;
  listed: ListedHost;
  replaces?: string;
  marks: ClaimMarks;
  /** The host was a node before Slipway took its cluster over. */
  isInherited?: boolean;
  /** A restore has stopped its kubelet and its containers, and they stay so after a boot. */
  isHalted?: boolean;
  /** A person has confirmed that the host is off for good. */
  isDead?: boolean;
}

/** By the name of the node. */
export type Claims = Record<string, HostClaim>;

/** `null` ends a claim. */
export type ClaimChanges = Record<string, Partial<HostClaim> | null>;

interface Holding {
  spec: ClusterSpec;
  claims?: Claims;
}

export function claimOn({ claims = {} }: Pick<Holding, 'claims'>, node: string): HostClaim | undefined {
  return Object.hasOwn(claims, node) ? claims[node] : undefined;
}

export function isLiveClaim(claim?: HostClaim): boolean {
  return claim !== undefined && !claim.isDead;
}

/** A change of some fields does not bring back a claim that has ended. */
export function withClaimChanges(claims: Claims, changes: ClaimChanges): Claims {
  const next = new Map(Object.entries(claims));
  for (const [node, change] of Object.entries(changes)) {
    const claim = change && { ...next.get(node), ...change };
    if (claim?.pool) next.set(node, claim as HostClaim);
    else next.delete(node);
  }
  return Object.fromEntries(next);
}

export type ClaimedHost = InventoryHost & { claim: HostClaim };

/** The claimed hosts, oldest first. The spec has the latest word on how to log in to each. */
export function claimedHosts({ spec, claims = {} }: Holding): ClaimedHost[] {
  const listed = new Map(inventoryOf(spec).map((host) => [host.name, host]));
  return Object.entries(claims)
    .sort(([, a], [, b]) => oldestFirst(a, b))
    .map(([name, claim]) => withLatestLogin(spec, claim, listed.get(name)));
}

export function claimedHost(holding: Holding, node: string): ClaimedHost | undefined {
  const claim = claimOn(holding, node);
  return claim && withLatestLogin(holding.spec, claim, listedHostNamed(holding.spec, node));
}

function withLatestLogin(spec: ClusterSpec, claim: HostClaim, latest?: InventoryHost): ClaimedHost {
  const claimed = resolveHost(spec, claim.pool, claim.listed);
  return { ...(latest?.address === claimed.address ? latest : claimed), pool: claim.pool, claim };
}

function listedHostNamed(spec: ClusterSpec, node: string): InventoryHost | undefined {
  return inventoryOf(spec).find(({ name }) => name === node);
}

/** A host that is claimed, or else only listed. */
export function hostNamed(holding: Holding, node: string): InventoryHost | undefined {
  return claimedHost(holding, node) ?? listedHostNamed(holding.spec, node);
}

/** The claimed hosts that this spec does not list. */
export function droppedHosts(holding: Holding, spec: ClusterSpec): InventoryHost[] {
  const listed = new Set(inventoryOf(spec).map(({ name }) => name));
  return claimedHosts(holding).filter(({ name }) => !listed.has(name));
}

/** The pool of a node of which only the name is known. */
export function poolOfNode(holding: Holding, node: string): string | undefined {
  return hasInventory(holding.spec) ? hostNamed(holding, node)?.pool : poolOf(holding.spec.name, node);
}

/** The pool of a member of the cluster that the provider does not list. The name of a listed host does not show it. */
export function poolOfMember(
  { spec }: Holding,
  node: string,
  { member, labelledPool }: Membership,
): string | undefined {
  if (!hasInventory(spec)) return poolOf(spec.name, node);
  return member ? MASTER_POOL : labelledPool;
}

/**
 * Gives each pool a list of hosts that is as long as its count. `candidates` are in order of preference. A pool with
 * too few gets a lower count.
 */
export function withListsFitted(spec: ClusterSpec, candidates: InventoryHost[]): ClusterSpec {
  if (!hasInventory(spec)) return spec;
  return withEachPool(spec, ({ name, role, count, hosts: listed = [] }) => {
    if (role === 'gateway') return {};
    const own = new Map<string, ListedHost>();
    for (const host of candidates)
      if (host.pool === name && !own.has(host.name) && own.size < count) own.set(host.name, host.listed);
    const order = listed.map((host) => nameOfHost(spec.name, host));
    const hosts = sortBy([...own], ([node]) => (order.includes(node) ? order.indexOf(node) : Infinity));
    return { count: own.size, hosts: hosts.map(([, host]) => host) };
  });
}
