import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { isInService, mastersToAsk } from '../../../model/cluster/node';
import type { Machine } from '../../../model/cluster/node';
import { kubernetesOf } from '../../../model/cluster/record';
import type { Checks } from '../../../model/common/checks';
import { ANNOTATIONS, inheritedLabels, STALE_TAINT } from '../../../model/kubernetes/nodes';
import type { PreflightScope } from '../../../model/preflight/scope';
import {
  handEditsFinding,
  runtimeFinding,
  unexplainedInConfigMaps,
} from '../../../model/takeover/comparison';
import type { ClusterContext, LeasedContext } from '../../context/cluster';
import { patchNode } from '../../kubernetes/nodes';
import { CONCURRENT_WRITES } from '../../runtime/concurrency';
import { findUnexplained } from '../../takeover/compare';
import { Surveyor } from '../../takeover/surveyor';
import type { SurveyTarget } from '../../takeover/surveyor';
import { kubernetesApi } from './control-plane';
import { releaseProxy } from './kube-proxy';

// The nodes that a cluster had before Slipway took it over.

function surveyTargetOf({ name, address, login }: Machine): SurveyTarget[] {
  return address && login ? [{ name, address, login }] : [];
}

/** The checks for an operation that has kubeadm write an inherited node's files, or the cluster's stored settings. */
export function inheritedChecks({ record, services }: ClusterContext, scope: PreflightScope): Checks {
  const { nodes, drained, changesMasters, rolloutPlan, unreachable, end } = scope;
  const affected = nodes.filter(
    (node) =>
      node.isInherited &&
      isInService(node) &&
      !node.fault &&
      (drained.has(node.name) || (changesMasters && node.member)),
  );
  const [master] = mastersToAsk(nodes.filter(({ joinStage }) => joinStage === 'valid')).flatMap(
    surveyTargetOf,
  );
  if (affected.length === 0 || rolloutPlan.patch || unreachable || !master) return {};

  const surveyor = new Surveyor(services.ssh, cancellationSignal());
  const surveyed = surveyor.cluster(master);
  const versions = affected.flatMap(({ name, pool }) =>
    scope.going.has(name) ? [] : [[name, kubernetesOf(end, pool).version] as const],
  );
  return {
    'container-runtime': surveyed.then((cluster) => runtimeFinding(cluster, new Map(versions))),
    'hand-edits': surveyed.then(async (cluster) => {
      const { hosts, silent } = await surveyor.hosts(affected.flatMap(surveyTargetOf));
      if (silent[0]) throw new Error(silent[0].why);
      // Only an apply of other settings rewrites the ConfigMaps.
      const stored = rolloutPlan.upgrade?.aim.kubeadm ? unexplainedInConfigMaps(cluster, record, end) : [];
      return handEditsFinding([
        ...stored,
        ...(await findUnexplained(surveyor, { cluster, hosts, silent }, record, end)),
      ]);
    }),
  };
}

async function patchEveryNode(
  cluster: LeasedContext,
  change: (machine: Machine) => Parameters<typeof patchNode>[2],
): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  const limit = pLimit(CONCURRENT_WRITES);
  const machines = await cluster.provider.listMachines();
  await Promise.all(machines.map((machine) => limit(patchNode, kubernetes, machine.name, change(machine))));
}

const NO_ANNOTATIONS = Object.fromEntries(Object.values(ANNOTATIONS).map((key) => [key, null]));

/** Gives each Node what a join would have given it. */
export function markNodes(cluster: LeasedContext): Promise<void> {
  return patchEveryNode(cluster, (machine) => (node) => ({
    metadata: {
      labels: inheritedLabels(cluster.record, machine, node),
      annotations: {
        ...NO_ANNOTATIONS,
        [ANNOTATIONS.joinStage]: 'valid',
        [ANNOTATIONS.epoch]: String(machine.epoch),
      },
    },
  }));
}

/**
 * Takes off the Nodes what only an operation reads, and resolves to entries of `left`. The labels stay, because
 * workloads select by them and the services on the nodes read them.
 */
export async function unmarkNodes(cluster: LeasedContext): Promise<string[]> {
  await releaseProxy(cluster);
  const cordoned: string[] = [];
  await patchEveryNode(cluster, ({ name }) => ({ metadata, spec }) => {
    if (metadata?.annotations?.[ANNOTATIONS.retirement]) cordoned.push(name);
    return {
      metadata: { annotations: NO_ANNOTATIONS },
      spec: { taints: (spec?.taints ?? []).filter(({ key }) => key !== STALE_TAINT.key) },
    };
  });
  return [...new Set(cordoned)].map(
    (name) => `node ${name} cordoned, as an unfinished operation had left it.`,
  );
}
