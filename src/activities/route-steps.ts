import type { Replacement } from '../model/messages';
import { MASTER_POOL } from '../model/names';
import type { Machine, NodeState } from '../model/node';
import { kubernetesOf } from '../model/record';
import type { Upgrade } from '../model/record';
import { hopFinished, mastersTakenBack, retargeted } from '../model/upgrade/amendments';
import type { Leg, Route } from '../model/upgrade/route';
import type { HeldCluster } from './cluster';
import { flavorOf } from './flavors';
import { observeAndNote, observeReachable } from './observe';
import { routeFor } from './route';

export { runPreflight } from './preflight';

export async function planRoute(cluster: HeldCluster, request: Replacement): Promise<Route> {
  const observation = await observeAndNote(cluster);
  return routeFor(cluster, request, observation, cluster.record.epoch);
}

export async function beginLeg(cluster: HeldCluster, route: Route, leg: Leg): Promise<void> {
  await cluster.amend(retargeted(cluster.record, route, leg));
}

export async function finishHop(cluster: HeldCluster): Promise<void> {
  await flavorOf(cluster.record.spec).afterHop(
    cluster,
    masterAtTarget(cluster, await observeReachable(cluster)),
  );
  await cluster.amend(hopFinished(cluster.record));
}

export async function finishRoute(cluster: HeldCluster, setAside: Upgrade | null): Promise<void> {
  await cluster.amend({ upgrade: setAside });
}

/** Takes back the masters' version, and what a failed join stored, unless a newer API server has run. */
export async function leaveRoute(cluster: HeldCluster): Promise<void> {
  const { upgrade } = cluster.record;
  if (upgrade) await cluster.amend({ upgrade: { ...upgrade, cancelled: true } });
  const nodes = await observeReachable(cluster);
  const amendment = mastersTakenBack(cluster.record);
  if (!amendment) return;
  // The record changes last, so that a second attempt still sees that there is something to undo.
  cluster.record = { ...cluster.record, ...amendment };
  await flavorOf(cluster.record.spec).beforeHop(cluster, masterAtTarget(cluster, nodes));
  await cluster.amend(amendment);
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
