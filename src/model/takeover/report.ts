import type { V1DaemonSet } from '@kubernetes/client-node';
import groupBy from 'lodash/groupBy';
import uniq from 'lodash/uniq';
import { earliest, expiresSoon, hasExpired } from '../cluster/certificates';
import { describeSpace, fullest, isNearlyFull } from '../cluster/etcd-space';
import { failed, passed, warning, when } from '../common/checks';
import type { Finding } from '../common/checks';
import { someOf } from '../common/errors';
import { minorOf, NEWEST_MINOR, OLDEST_MINOR, seriesOf, traitsOf } from '../common/versions';
import { isFinished, isReady } from '../kubernetes/nodes';
import { STATIC_PODS } from '../spec/kubeadm-flags';
import type { StaticPod } from '../spec/kubeadm-flags';
import { flagsNotRunning } from './control-plane';
import { ownKubeletFlags } from './node-settings';
import type { Sharing } from './shared-files';
import { flagsOfPod } from './static-pods';
import { kubeletVersionOf, mastersOf, nameOf, podIn } from './survey';
import type { FileSurvey, Survey, SurveyedMaster } from './survey';

// What `slipway discover` says of a running cluster, whether Slipway can take it over or not.

export interface DiscoveryReport {
  health: Finding[];
  certificates: Finding[];
  versions: Finding[];
  etcd: Finding[];
  /** Only those that are missing. */
  protections: Finding[];
  /** What stays as it is, and is in no spec. */
  notCarriedOver: string[];
}

const DAY_MS = 86_400_000;
/** @see https://etcd.io/docs/v3.6/dev-guide/limit/ */
const DEFAULT_QUOTA_BYTES = 2 ** 31;

function flagOn({ master }: SurveyedMaster, pod: StaticPod, name: string): string | undefined {
  return flagsOfPod(podIn(master.manifests, pod))[name]?.at(-1);
}

/** `files` are those that the control plane reads. */
export function reportOf(
  survey: Survey,
  files: FileSurvey[],
  sharing: Sharing,
  now: number,
): DiscoveryReport {
  return {
    health: healthOf(survey),
    certificates: certificatesOf(survey, now),
    versions: supportOf(survey, now),
    etcd: etcdOf(survey),
    protections: missingProtectionsOf(survey, files),
    notCarriedOver: notCarriedOver(survey, sharing),
  };
}

function healthOf({ cluster: { nodes, systemPods } }: Survey): Finding[] {
  const unready = nodes.filter((node) => !isReady(node)).map(nameOf);
  const cordoned = nodes.filter(({ spec }) => spec?.unschedulable).map(nameOf);
  const pressed = nodes.flatMap((node) =>
    (node.status?.conditions ?? []).flatMap(({ type, status }) =>
      when(type.endsWith('Pressure') && status === 'True', `${nameOf(node)} (${type})`),
    ),
  );
  const failing = systemPods.filter((pod) => !isReady(pod) && !isFinished(pod)).map(nameOf);
  return [
    unready.length > 0
      ? failed(`Node ${someOf(unready)} is not Ready.`, 'Look at journalctl -u kubelet there.')
      : passed(`All ${nodes.length} nodes are Ready.`),
    ...when(
      pressed.length,
      warning(`Node ${someOf(pressed)} is short of a resource.`, 'Look at kubectl describe node.'),
    ),
    ...when(cordoned.length, warning(`Node ${someOf(cordoned)} is cordoned.`, 'Slipway leaves it so.')),
    failing.length > 0
      ? warning(
          `Pod ${someOf(failing)} in kube-system is not ready.`,
          'Look at it with kubectl describe pod.',
        )
      : passed(`All ${systemPods.length} pods in kube-system are ready.`),
  ];
}

function certificatesOf({ hosts }: Survey, now: number): Finding[] {
  const kinds = groupBy(
    hosts.flatMap(({ certificates }) => certificates),
    ({ file }) => {
      if (/(^|[/-])ca\.crt$/.test(file)) return 'an authority';
      return /kubelet(-client-current\.pem|\.conf)$/.test(file) ? 'a kubelet' : 'the control plane';
    },
  );
  const remedies: Record<string, string> = {
    'an authority': 'Neither kubeadm nor Slipway can renew that. Plan a rotation by hand, or a new cluster.',
    'a kubelet': 'That kubelet has not renewed its own. After the takeover, run slipway renew-certificates.',
    'the control plane':
      'Run kubeadm certs renew all on each master or, after the takeover, slipway renew-certificates.',
  };
  return Object.entries(remedies).flatMap(([kind, remedy]) => {
    const first = earliest(kinds[kind] ?? []);
    if (!first) return [];
    const { expiresAt, file, node } = first;
    const days = Math.floor((Date.parse(expiresAt) - now) / DAY_MS);
    const end = hasExpired(first, now) ? 'has expired' : `expires in ${days} days`;
    const evidence = `The earliest certificate of ${kind} ${end}, on ${expiresAt.slice(0, 10)}: ${file} on ${node}.`;
    return expiresSoon(first, now)
      ? (hasExpired(first, now) ? failed : warning)(evidence, remedy)
      : passed(evidence);
  });
}

function supportOf({ cluster: { nodes } }: Survey, now: number): Finding[] {
  return Object.entries(groupBy(nodes, kubeletVersionOf)).map(([version, { length }]) => {
    const runs = `Kubernetes ${version} runs on ${length} of the ${nodes.length} nodes`;
    if (minorOf(version) > NEWEST_MINOR)
      return warning(`${runs}, and is newer than this Slipway knows.`, 'Upgrade Slipway.');
    const { supportEnds } = traitsOf(version);
    if (Date.parse(supportEnds) >= now)
      return passed(`${runs}. Support for ${seriesOf(version)} ends on ${supportEnds}.`);
    const ended = `${minorOf(version) < OLDEST_MINOR ? 'before' : 'on'} ${supportEnds}`;
    return warning(
      `${runs}. Support for ${seriesOf(version)} ended ${ended}, so it gets no security fixes.`,
      'Upgrade to a newer minor.',
    );
  });
}

function etcdOf(survey: Survey): Finding[] {
  const masters = mastersOf(survey);
  const serving = masters.filter(({ master }) => master.etcdMembers);
  const members = serving[0]?.master.etcdMembers?.length;
  if (!members)
    return [warning('No master could read etcd with curl.', "Install curl there, or look at etcd's log.")];
  const statuses = masters.flatMap(({ master }) => master.etcdStatus ?? []);
  const alarms = uniq(statuses.flatMap(({ errors = [] }) => errors));
  const space = fullest(
    masters.flatMap((host) => {
      const { dbSize, dbSizeInUse } = host.master.etcdStatus ?? {};
      const quotaBytes = Number(flagOn(host, 'etcd', 'quota-backend-bytes')) || DEFAULT_QUOTA_BYTES;
      return when(dbSize, {
        member: host.name,
        databaseBytes: Number(dbSize),
        usedBytes: Number(dbSizeInUse),
        quotaBytes,
      });
    }),
  );
  const state = `etcd ${uniq(statuses.map(({ version }) => version)).join(' and ')} serves on ${serving.length} of its ${members} members.`;
  return [
    serving.length < members ? failed(state, "Look at etcd's log on the others.") : passed(state),
    ...when(
      members < 3,
      warning('etcd does not outlive the loss of one master.', 'Keep backups on another machine.'),
    ),
    ...when(
      alarms.length,
      failed(`etcd reports: ${someOf(alarms)}.`, 'See https://etcd.io/docs/v3.6/op-guide/maintenance/.'),
    ),
    ...(space
      ? [
          isNearlyFull(space)
            ? warning(describeSpace(space), 'Defragment it, or raise its quota.')
            : passed(describeSpace(space)),
        ]
      : []),
  ];
}

function missingProtectionsOf(survey: Survey, files: FileSurvey[]): Finding[] {
  const lacks = (...flags: string[]): boolean =>
    mastersOf(survey).some((master) =>
      flags.every((flag) => flagOn(master, 'kube-apiserver', flag) === undefined),
    );
  const onKubelets = (isSo: (settings: Record<string, unknown>) => unknown): boolean =>
    survey.hosts.some(
      ({ kubeletConfiguration, kubeletCommand }) =>
        !kubeletCommand.join().includes('--config-dir') && isSo(kubeletConfiguration),
    );
  const byDefaults = (isMissing: boolean, evidence: string): Finding[] =>
    when(
      isMissing,
      warning(evidence, 'After the takeover, an apply with kubernetes.secureDefaults: true fixes this.'),
    );
  const isOpen = survey.hosts.filter(
    ({ kubeletConfiguration: { readOnlyPort, authorization } }) =>
      readOnlyPort || JSON.stringify(authorization)?.includes('AlwaysAllow'),
  );
  return [
    ...byDefaults(lacks('encryption-provider-config'), 'Secrets are not encrypted in etcd.'),
    ...when(
      files.some(({ firstProvider }) => firstProvider === 'identity'),
      warning(
        'Secrets are written in plain text, as the first provider in the file of keys is identity.',
        'Put a provider with a key first, and rewrite the Secrets.',
      ),
    ),
    ...byDefaults(lacks('audit-log-path', 'audit-webhook-config-file'), 'The API servers keep no audit log.'),
    ...byDefaults(
      lacks('kubelet-certificate-authority'),
      "The API servers do not verify the kubelets' certificates.",
    ),
    ...byDefaults(
      lacks('admission-control-config-file'),
      'Pod Security Admission has no default for new namespaces.',
    ),
    ...byDefaults(
      mastersOf(survey).some((master) => flagOn(master, 'kube-apiserver', 'profiling') !== 'false'),
      'The control plane allows profiling.',
    ),
    ...byDefaults(
      onKubelets((each) => !each.kubeReserved && !each.systemReserved),
      'Kubelets reserve nothing for the system, so pods can starve their nodes.',
    ),
    ...when(
      isOpen.length,
      warning(
        `The kubelet on ${someOf(isOpen.map(({ name }) => name))} answers callers that have no rights.`,
        'Set its readOnlyPort to 0 and its authorization.mode to Webhook.',
      ),
    ),
  ];
}

const POD_NETWORKS = /calico|canal|cilium|flannel|weave|antrea|kube-router|kube-ovn|kindnet|multus/;

function podNetworkIn(daemonSets: V1DaemonSet[]): string {
  const names = daemonSets.map(nameOf).filter((name) => POD_NETWORKS.test(name));
  return names.length > 0
    ? `The pod network (${someOf(names)}) stays yours to upgrade.`
    : 'No DaemonSet of a known pod network was found. A host that you add must get its network from you.';
}

function notCarriedOver(survey: Survey, { sharedFiles, differing, ofEachMaster }: Sharing): string[] {
  const { cluster, hosts } = survey;
  const masters = mastersOf(survey);
  const flags = uniq(hosts.flatMap(ownKubeletFlags)).map((name) => `--${name}`);
  const dropIns = uniq(hosts.flatMap((host) => host.kubeletDropIns)).filter(
    (name) => !name.includes('slipway'),
  );
  const registries = uniq(hosts.flatMap((host) => host.registries));
  const otherPods = uniq(masters.flatMap(({ master }) => master.manifests.map(({ file }) => file))).filter(
    (file) => !sharedFiles.includes(file) && !STATIC_PODS.some((pod) => file.endsWith(`/${pod}.yaml`)),
  );
  const untainted = cluster.nodes
    .filter(({ spec }) => !spec?.taints?.some(({ key }) => key === 'node-role.kubernetes.io/control-plane'))
    .map(nameOf)
    .filter((name) => masters.some((master) => master.name === name));
  const stale = flagsNotRunning(cluster.stored ?? {}, masters);
  const notForNewHosts = 'A host that you add does not get';
  return [
    ...when(!masters.every(({ hasTunnel }) => hasTunnel), podNetworkIn(cluster.daemonSets)),
    "containerd and its configuration stay yours on these hosts. A host that you add gets Slipway's, with the spec's kubernetes.containerdConfiguration.",
    ...when(
      registries.length,
      `${notForNewHosts} the settings for the registry ${someOf(registries)}. Use hostConfiguration.registries or mirrors.images.`,
    ),
    ...when(dropIns.length, `${notForNewHosts} the kubelets' drop-in ${someOf(dropIns)}.`),
    ...when(flags.length, `${notForNewHosts} the kubelets' flag ${someOf(flags)}.`),
    ...when(
      otherPods.length,
      `A new or restored master does not get the static pod ${someOf(otherPods)}. If the API's endpoint needs that, put it in masters.hostConfiguration.files.`,
    ),
    ...when(
      untainted.length,
      `Master ${someOf(untainted)} takes workloads. A new or restored master gets kubeadm's taint, which you must take off again.`,
    ),
    ...when(
      differing.length,
      `The file ${someOf(differing)} differs between the masters. A backup or a new master gets the copy of any one.`,
    ),
    ...when(
      ofEachMaster.length,
      `The file ${someOf(ofEachMaster)} is in no backup, and you must give a new master its own.`,
    ),
    ...when(
      stale.length,
      `The flag ${someOf(stale)} is in the ConfigMap kubeadm-config, but no master runs with that value. The spec has what runs.`,
    ),
  ];
}
