import { infrastructureGraph, partName } from '../model/infrastructure';
import { MASTER_POOL } from '../model/names';
import type { Machine, NodeRef, NodeState, Observation } from '../model/node';
import { plan } from '../model/planner';
import { goalOf } from '../model/planner/goal';
import type { Intent, Plan, Work } from '../model/planner/types';
import { chooseAgentPool, poolsOf, withPoolCount } from '../model/pools';
import type { Template } from '../model/pools';
import { assertCreated, kubernetesOf, poolRecord, reaching, withTemplates } from '../model/record';
import { poolsReady } from '../model/status';
import { agentsRetargeted, mastersRetargeted, mastersTakenBack } from '../model/upgrade';
import { checkUpgradePath } from '../model/versions';
import { resolveImage } from './azure/catalogue';
import type { HeldCluster } from './cluster';
import { flavorOf } from './flavors';
import { observe, observeAzure } from './observe';
import { templateId } from './template-id';
import { untilOpen } from './wait';

export interface Scaling {
  pool: string;
  from: number;
  to: number;
}

/** Observes, and notes a newer API server that a terminated operation did not live to record. */
async function observeAndNote(cluster: HeldCluster, suspects?: NodeRef[]): Promise<Observation> {
  const observation = await observe(cluster, suspects);
  const amendment = reaching(cluster.record, apiServerVersions(observation.nodes));
  if (amendment.reachedVersion !== cluster.record.reachedVersion) await cluster.amend(amendment);
  return observation;
}

function apiServerVersions(nodes: NodeState[]): string[] {
  return nodes.flatMap(({ member, version }) => (member?.voting && version ? [version] : []));
}

async function observeReachable(cluster: HeldCluster): Promise<NodeState[]> {
  const { nodes, unreachable } = await observeAndNote(cluster);
  if (unreachable) throw new Error(unreachable.reason);
  return nodes;
}

function masterAtTarget(cluster: HeldCluster, nodes: NodeState[]): Machine {
  const { version } = kubernetesOf(cluster.record);
  const master = nodes.find(
    (node) =>
      node.pool === MASTER_POOL && node.version === version && node.member?.healthy && !node.retirement,
  );
  if (!master) throw new Error(`No healthy master runs ${version}.`);
  return master;
}

/** Observing and planning share an activity, so that history holds a few steps and never the node list. */
export async function planSteps(
  cluster: HeldCluster,
  intent: Intent,
  work: Work,
  suspects: NodeRef[],
): Promise<Plan> {
  const observation = await (intent.kind === 'tearDown' ? observeAzure : observeAndNote)(cluster, suspects);
  return plan(goalOf(cluster.record, intent, templateId), observation, work);
}

/** Azure retires image versions. A pool whose version is gone moves to the newest, for its new nodes. */
export async function checkImages(cluster: HeldCluster): Promise<void> {
  const { record, resources } = cluster;
  const images = new Map<string, Template['image']>();
  const templates: Record<string, Template> = {};
  for (const [name, { template }] of Object.entries(record.pools)) {
    const pinned = template.image.version;
    const image = images.get(pinned) ?? (await resolveImage(resources.clients, record.spec, pinned));
    images.set(pinned, image);
    if (image.version !== pinned) templates[name] = { ...template, image };
  }
  if (Object.keys(templates).length > 0) await cluster.amend({ pools: withTemplates(record, templates) });
}

export async function buildInfrastructure(cluster: HeldCluster): Promise<void> {
  const { record, resources } = cluster;
  await resources.create(infrastructureGraph(record));
  if (record.spec.network.apiServer === 'private') return;
  const address = await resources.get('publicIPAddresses', partName(record, 'api-ip'));
  if (!address?.ipAddress) throw new Error("The API's public address has not been allocated yet.");
  await cluster.amend({ publicApiAddress: address.ipAddress });
}

export async function configureCluster(cluster: HeldCluster): Promise<void> {
  await flavorOf(cluster.record.spec).configure(cluster);
}

export async function finishCreate(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ lifecycle: 'created' });
}

/** Waits until the given pools, or all of them, and the cluster's own services are healthy. */
export async function validateCluster(cluster: HeldCluster, only?: string[]): Promise<void> {
  const { spec } = cluster.record;
  const pools = poolsOf(spec).filter(({ name, role }) => role !== 'agent' || (only?.includes(name) ?? true));
  await untilOpen(
    async () => {
      const { nodes, unreachable } = await observe(cluster);
      const verdict = unreachable ?? poolsReady(pools, nodes);
      if (verdict !== 'open' || only) return verdict;
      const services = await flavorOf(spec).validate(cluster);
      return services === 'open' ? services : { ...services, forcible: true };
    },
    {
      pollMs: cluster.services.intervals.pollMs,
      timeoutMs: cluster.milliseconds(spec.masters.rollout.readyTimeout),
    },
  );
}

/** Refuses a version that the cluster cannot go to, and resolves to the one that it will. */
export async function checkTarget(cluster: HeldCluster, requested?: string): Promise<string> {
  assertCreated(cluster.record);
  const { spec } = cluster.record;
  const version = requested ?? kubernetesOf(cluster.record).version;
  // Of a cluster that cannot be reached, the VMs' tags still tell: its gateway may be what needs replacing.
  const { nodes, unreachable } = await observeAndNote(cluster);
  checkUpgradePath(spec.name, version, {
    reached: cluster.record.reachedVersion ?? spec.kubernetes.version,
    apiServers: unreachable
      ? nodes.flatMap((node) => (node.pool === MASTER_POOL && node.version) || [])
      : apiServerVersions(nodes),
    kubelets: nodes.flatMap((node) => node.kubeletVersion ?? node.version ?? []),
  });
  await flavorOf(spec).checkVersion(cluster, version);
  return version;
}

export async function retargetMasters(cluster: HeldCluster, version: string): Promise<void> {
  const { record, resources } = cluster;
  // An upgrade that is run again keeps its image, or it would start over whenever a newer one appears.
  const pinned =
    version === kubernetesOf(record).version
      ? poolRecord(record, MASTER_POOL).template.image.version
      : undefined;
  await cluster.amend(
    mastersRetargeted(record, version, await resolveImage(resources.clients, record.spec, pinned)),
  );
}

export async function finishHop(cluster: HeldCluster): Promise<void> {
  await flavorOf(cluster.record.spec).afterHop(
    cluster,
    masterAtTarget(cluster, await observeReachable(cluster)),
  );
}

export async function retargetAgents(cluster: HeldCluster): Promise<void> {
  await cluster.amend(agentsRetargeted(cluster.record));
}

/** Undoes `retargetMasters`, and what a failed join stored, unless a newer API server has run. */
export async function takeBackTarget(cluster: HeldCluster): Promise<void> {
  const nodes = await observeReachable(cluster);
  const amendment = mastersTakenBack(cluster.record);
  if (!amendment) return;
  // The record changes last, so that a second attempt still sees that there is something to undo.
  cluster.record = { ...cluster.record, ...amendment };
  await flavorOf(cluster.record.spec).beforeHop(cluster, masterAtTarget(cluster, nodes));
  await cluster.amend(amendment);
}

export function checkScaling(
  { record }: HeldCluster,
  pool: string | undefined,
  count: number,
): Promise<Scaling> {
  assertCreated(record);
  const { name, count: from } = chooseAgentPool(record.spec, pool);
  withPoolCount(record.spec, name, count);
  return Promise.resolve({ pool: name, from, to: count });
}

export async function setPoolCount(cluster: HeldCluster, pool: string, count: number): Promise<void> {
  await cluster.amend({ spec: withPoolCount(cluster.record.spec, pool, count) });
}

/** Ends a scale where it stands: finished nodes stay, and none is made again for one that has gone. */
export async function settlePoolCount(cluster: HeldCluster, { pool, from, to }: Scaling): Promise<void> {
  const standing = (await observeReachable(cluster)).filter(
    (node) => node.pool === pool && node.stage === 'valid' && node.vm === 'running',
  );
  await setPoolCount(
    cluster,
    pool,
    Math.max(Math.min(from, to), Math.min(standing.length, Math.max(from, to))),
  );
}

export async function beginDelete(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ lifecycle: 'deleting' });
}

export async function deleteInfrastructure(cluster: HeldCluster): Promise<string[]> {
  const left = await cluster.resources.delete(infrastructureGraph(cluster.record));
  await cluster.amend({ lifecycle: 'deleted' });
  return left;
}
