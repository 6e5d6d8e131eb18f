import { isDeepStrictEqual } from 'node:util';
import { SlipwayError } from '../model/errors';
import { someOf } from '../model/lists';
import type { Replacement } from '../model/messages';
import { isFitMaster } from '../model/node';
import type { Machine, NodeState } from '../model/node';
import { assertRunning, kubernetesOf } from '../model/record';
import type { Upgrade } from '../model/record';
import type { KubernetesSpec } from '../model/spec';
import { sparesOfOthers } from '../model/strays';
import { hopFinished, mastersTakenBack, retargeted, settingsTakenBack } from '../model/upgrade/amendments';
import { shortfallsOf } from '../model/upgrade/goal';
import type { Route } from '../model/upgrade/route';
import { oldest } from '../model/versions';
import type { HeldCluster } from './cluster';
import { observeAndNote, observeReachable } from './observe';
import { routeFor } from './route';
import { templateId } from './template-id';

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
  await cluster.flavor.storeSettings?.(cluster, oldestFitMaster(await observeReachable(cluster)), kubeadm);
}

export async function beginLeg(cluster: HeldCluster, route: Route, index: number): Promise<void> {
  const leg = route.legs[index];
  if (leg) await cluster.amend(retargeted(cluster.record, route, leg));
}

export async function finishHop(cluster: HeldCluster): Promise<void> {
  await cluster.flavor.afterHop?.(cluster, masterAtTarget(cluster, await observeReachable(cluster)));
  await cluster.amend(hopFinished(cluster.record));
}

/** Resolves to the spares that other operations have left, as entries of `left`. */
export async function checkGoal(cluster: HeldCluster, route: Route): Promise<string[]> {
  const nodes = await observeReachable(cluster);
  const shortfalls = shortfallsOf(cluster.record, route, nodes, templateId);
  if (shortfalls.length === 0) return sparesOfOthers(cluster.record, nodes);
  throw new SlipwayError(
    'Failed',
    `Cluster ${cluster.name} has not reached what was asked for. ${someOf(shortfalls, ' ')} Run the operation again.`,
  );
}

export async function finishRoute(cluster: HeldCluster, setAside: Upgrade | null): Promise<void> {
  await cluster.amend({ upgrade: setAside });
}

/** Takes back the masters' version, and what a failed join stored, unless a newer API server has run. */
export async function leaveRoute(cluster: HeldCluster): Promise<void> {
  const { upgrade } = cluster.record;
  if (upgrade) await cluster.amendOffline({ upgrade: { ...upgrade, cancelled: true } });
  const nodes = await observeReachable(cluster);
  const amendment = mastersTakenBack(cluster.record);
  if (!amendment) return;
  // The record changes last, so that a second attempt still sees that there is something to undo.
  cluster.record = { ...cluster.record, ...amendment };
  await cluster.flavor.beforeHop?.(cluster, masterAtTarget(cluster, nodes));
  await cluster.amend(amendment);
}

/** Takes a cancelled apply's settings out of the cluster and the record, unless a master runs them. */
export async function takeBackSettings(cluster: HeldCluster): Promise<void> {
  const { record } = cluster;
  if (!record.spec.kubernetes || record.stopped) return;
  const nodes = await observeReachable(cluster);
  const amendment = settingsTakenBack(record, nodes, templateId);
  if (!amendment) return;
  // The record changes last, so that a second attempt still sees that there is something to undo.
  cluster.record = { ...record, ...amendment };
  const { kubeadm } = kubernetesOf(cluster.record);
  if (!isDeepStrictEqual(kubeadm, kubernetesOf(record).kubeadm)) {
    const master = oldestFitMaster(nodes);
    await cluster.flavor.storeSettings?.(cluster, master, kubeadm);
    if (master.version === kubernetesOf(cluster.record).version)
      await cluster.flavor.beforeHop?.(cluster, master);
  }
  await cluster.amend(amendment);
}

/** Its kube-proxy is the one that every API server can serve. */
function oldestFitMaster(nodes: NodeState[]): Machine {
  const masters = nodes.filter(isFitMaster);
  const version = oldest(masters.flatMap((master) => master.version ?? []));
  const master = masters.find((each) => each.version === version);
  if (!master) throw new Error('No master is healthy.');
  return master;
}

function masterAtTarget(cluster: HeldCluster, nodes: NodeState[]): Machine {
  const { version } = kubernetesOf(cluster.record);
  const master = nodes.find((node) => isFitMaster(node) && node.version === version);
  if (!master) throw new Error(`No healthy master runs ${version}.`);
  return master;
}
