import type { Replacement } from '../model/messages';
import { isFitMaster } from '../model/node';
import type { Machine, NodeState } from '../model/node';
import { assertRunning, kubernetesOf } from '../model/record';
import type { Upgrade } from '../model/record';
import type { KubernetesSpec } from '../model/spec';
import { hopFinished, mastersTakenBack, retargeted } from '../model/upgrade/amendments';
import type { Leg, Route } from '../model/upgrade/route';
import { oldest } from '../model/versions';
import type { HeldCluster } from './cluster';
import { observeAndNote, observeReachable } from './observe';
import { routeFor } from './route';

export { runPreflight } from './preflight';

export async function planRoute(cluster: HeldCluster, request: Replacement): Promise<Route> {
  assertRunning(cluster.record);
  const observation = await observeAndNote(cluster);
  return routeFor(cluster, request, observation, cluster.record.epoch);
}

export async function beginRoute(cluster: HeldCluster, { start }: Route): Promise<void> {
  if (start) await cluster.amend(start);
}

export async function storeSettings(cluster: HeldCluster, kubeadm: KubernetesSpec['kubeadm']): Promise<void> {
  // The oldest, as its kube-proxy is the one that every API server can serve.
  const masters = (await observeReachable(cluster)).filter(isFitMaster);
  const version = oldest(masters.flatMap((master) => master.version ?? []));
  const master = masters.find((each) => each.version === version);
  if (!master) throw new Error('No master is healthy.');
  await cluster.flavor.storeSettings?.(cluster, master, kubeadm);
}

export async function beginLeg(cluster: HeldCluster, route: Route, leg: Leg): Promise<void> {
  await cluster.amend(retargeted(cluster.record, route, leg));
}

export async function finishHop(cluster: HeldCluster): Promise<void> {
  await cluster.flavor.afterHop?.(cluster, masterAtTarget(cluster, await observeReachable(cluster)));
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
  await cluster.flavor.beforeHop?.(cluster, masterAtTarget(cluster, nodes));
  await cluster.amend(amendment);
}

function masterAtTarget(cluster: HeldCluster, nodes: NodeState[]): Machine {
  const { version } = kubernetesOf(cluster.record);
  const master = nodes.find((node) => isFitMaster(node) && node.version === version);
  if (!master) throw new Error(`No healthy master runs ${version}.`);
  return master;
}
