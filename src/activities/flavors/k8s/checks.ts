import { hopsOf, isHop } from '../../../model/changes/upgrade/plan';
import { mastersToAsk } from '../../../model/cluster/node';
import type { NodeState } from '../../../model/cluster/node';
import { hasControlPlane, kubernetesOf, poolRecord } from '../../../model/cluster/record';
import type { ClusterRecord } from '../../../model/cluster/record';
import { failed, passed, refused, worstOf } from '../../../model/common/checks';
import type { Checks } from '../../../model/common/checks';
import { GATEWAY_POOL } from '../../../model/common/names';
import {
  downloadsFor,
  imagesFor,
  kubernetesDownload,
  manifestUrl,
} from '../../../model/kubernetes/host-setup';
import { clusterDocuments, yamlDocuments } from '../../../model/kubernetes/kubeadm';
import type { LocalData } from '../../../model/kubernetes/local-data';
import { POLICY_IMAGE } from '../../../model/kubernetes/network-policy';
import { etcdHealth } from '../../../model/preflight/health';
import {
  availability,
  etcdPath,
  knownReleases,
  kubeadmConfiguration,
  removedApis,
} from '../../../model/preflight/releases';
import type { ReleaseReport } from '../../../model/preflight/releases';
import type { PreflightScope } from '../../../model/preflight/scope';
import {
  budgets,
  dataLosses,
  localDataFinding,
  localLosses,
  podData,
} from '../../../model/preflight/workloads';
import type { DataLoss } from '../../../model/preflight/workloads';
import { endedSupport } from '../../../model/status/support';
import { backupFinding } from '../../context/backups';
import type { ClusterContext } from '../../context/cluster';
import { mirrorsOf, probe } from '../../context/mirrors';
import { findLocalData } from '../../kubernetes/local-data';
import { allPods } from '../../kubernetes/nodes';
import { etcdSpace, kubernetesApi } from './control-plane';
import { inheritedChecks } from './inherited';
import { kernelFinding } from './network-policy';

/** A registry answers 404 unless the `Accept` header includes the manifest's media type. */
const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
];

function checksWithoutMaster({ unreachable }: PreflightScope): Checks {
  const finding = failed(
    unreachable?.reason ?? 'There is no healthy master to ask.',
    'Fix what the check etcd-health names.',
  );
  return { 'kubeadm-config': finding, 'etcd-version': finding, 'removed-apis': finding };
}

export function checks(cluster: ClusterContext, scope: PreflightScope): Checks {
  const { rolloutPlan, nodes, unreachable, hops, drained, going, changesMasters } = scope;
  const masters = unreachable
    ? []
    : mastersToAsk(nodes.filter(({ vm, joinStage }) => vm === 'running' && joinStage === 'valid'));
  const [master] = masters;
  const releases = master && hops.length > 0 ? inspectReleases(cluster, master, hops) : undefined;
  return {
    ...releaseChecks(cluster, scope, releases),
    ...inheritedChecks(cluster, scope),
    ...(beginsEnforcing(cluster.record, scope) && { 'network-policy': kernelFinding(cluster, nodes) }),
    ...((cluster.record.lifecycle === 'creating' || rolloutPlan.rollouts.some(isHop) || changesMasters) && {
      backup: backupFinding(cluster, changesMasters),
    }),
    ...(rolloutPlan.rollouts.length > 0 && {
      'etcd-health': etcdSpace(cluster, masters).then((spaces) => etcdHealth(cluster.name, scope, spaces)),
    }),
    ...(hops.length > 0 &&
      (releases ? hopChecks(cluster, scope, masters, releases) : checksWithoutMaster(scope))),
    ...(!unreachable &&
      going.size > 0 && {
        'local-data': lossesOnDisks(cluster, scope).then((found) => localDataFinding(cluster.name, found)),
      }),
    ...(master &&
      drained.size > 0 && {
        budgets: kubernetesApi(cluster)
          .then(({ policy }) => policy.listPodDisruptionBudgetForAllNamespaces())
          .then(({ items }) => budgets(items)),
        'pod-data': lossesInPods(cluster, scope).then(podData),
      }),
  };
}

function beginsEnforcing({ lifecycle, spec }: ClusterRecord, { rolloutPlan }: PreflightScope): boolean {
  return rolloutPlan.enforcesPolicies ?? (lifecycle === 'creating' && spec.network.policy === 'built-in');
}

export async function losses(cluster: ClusterContext, scope: PreflightScope): Promise<DataLoss[]> {
  return [...(await lossesOnDisks(cluster, scope)), ...(await lossesInPods(cluster, scope))];
}

export async function localData(cluster: ClusterContext, nodes: string[]): Promise<LocalData[]> {
  return hasControlPlane(cluster.record) && nodes.length > 0
    ? findLocalData(await kubernetesApi(cluster), nodes)
    : [];
}

async function lossesOnDisks(
  cluster: ClusterContext,
  { going, lossAccepted }: PreflightScope,
): Promise<DataLoss[]> {
  return localLosses(await localData(cluster, [...going.keys()]), going, lossAccepted);
}

async function lossesInPods(cluster: ClusterContext, { drained }: PreflightScope): Promise<DataLoss[]> {
  const found: DataLoss[] = [];
  for await (const pods of allPods(await kubernetesApi(cluster))) found.push(...dataLosses(pods, drained));
  return found;
}

function releaseChecks(
  cluster: ClusterContext,
  scope: PreflightScope,
  releases?: Promise<ReleaseReport[]>,
): Checks {
  const { rolloutPlan } = scope;
  const builds = scope.installs.filter(({ pool }) => pool !== GATEWAY_POOL);
  const templates = builds.map(({ record, pool }) => poolRecord(record, pool).template);
  // A scale uses the pool's existing version, so it does not matter whether Slipway knows that release.
  const choosesVersion = rolloutPlan.rollouts.length > 0 || cluster.record.lifecycle === 'creating';
  const unsupported = endedSupport(scope.end, cluster.services.now());
  const version = worstOf(
    [...(rolloutPlan.remarks ?? []), ...knownReleases(templates), ...unsupported],
    passed('Slipway knows every release on the way, and each step is within the skew policy.'),
  );
  if (builds.length === 0) return choosesVersion ? { version } : {};

  const mirrors = mirrorsOf(cluster);
  const downloads = builds.flatMap(({ record, pool }) => downloadsFor(record, pool, mirrors));
  const probeImages = (reports: ReleaseReport[] = []): ReturnType<typeof probe> =>
    probe(
      [
        ...builds.flatMap(({ record, pool }) => imagesFor(record, pool)),
        ...reports.flatMap(({ images }) => images),
        ...(beginsEnforcing(cluster.record, scope) ? [POLICY_IMAGE] : []),
      ].map((image) => manifestUrl(image, mirrors.images)),
      { accept: MANIFEST_TYPES.join() },
    );
  return {
    ...(choosesVersion && { version }),
    binaries: probe(downloads.map(({ url }) => url)).then((probes) =>
      availability(probes, (urls) =>
        refused(`${urls} does not exist.`, 'Choose a released version that the mirror holds.'),
      ),
    ),
    'container-images': Promise.resolve(releases)
      .then(probeImages, () => probeImages())
      .then((probes) =>
        availability(probes, (urls) => failed(`${urls} does not exist.`, 'Add that image to the registry.')),
      ),
  };
}

function hopChecks(
  { hosts, record }: ClusterContext,
  { rolloutPlan }: PreflightScope,
  masters: NodeState[],
  releases: Promise<ReleaseReport[]>,
): Checks {
  const reports = Promise.all(
    masters.map(async (master) => ({
      master: master.name,
      ...(await hosts.call(master, 'master-report', {})),
    })),
  );
  const target = hopsOf(rolloutPlan).at(-1) ?? kubernetesOf(record).version;
  return {
    'kubeadm-config': releases.then(kubeadmConfiguration),
    'etcd-version': Promise.all([reports, releases]).then(([running, coming]) =>
      etcdPath(
        running.map(({ etcdVersion }) => etcdVersion),
        coming,
      ),
    ),
    'removed-apis': reports.then((all) =>
      removedApis(
        all.flatMap(({ master, deprecatedApis }) => deprecatedApis.map((use) => ({ ...use, master }))),
        target,
      ),
    ),
  };
}

/** Runs each target release's kubeadm, since only it knows which settings it accepts and which images it uses. */
async function inspectReleases(
  { hosts }: ClusterContext,
  master: NodeState,
  hops: ClusterRecord[],
): Promise<ReleaseReport[]> {
  const reports: ReleaseReport[] = [];
  for (const hop of hops) {
    const { version } = kubernetesOf(hop);
    const { images, problem } = await hosts.call(master, 'inspect-release', {
      kubeadm: kubernetesDownload(hop.spec.mirrors.kubernetes, 'kubeadm', version),
      config: yamlDocuments(clusterDocuments(hop)),
    });
    reports.push({ version, images, problem });
  }
  return reports;
}
