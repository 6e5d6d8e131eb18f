import get from 'lodash/get';
import groupBy from 'lodash/groupBy';
import intersectionBy from 'lodash/intersectionBy';
import isEqual from 'lodash/isEqual';
import omit from 'lodash/omit';
import lt from 'semver/functions/lt';
import major from 'semver/functions/major';
import coerce from 'semver/functions/coerce';
import { parse } from 'yaml';
import { poolOfNode } from '../cluster/claims';
import { kubernetesOf, poolRecord } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { failed, passed, warning, worstOf } from '../common/checks';
import type { Finding } from '../common/checks';
import { someOf } from '../common/errors';
import { mergedDeeply } from '../common/merge';
import { seriesOf, traitsOf } from '../common/versions';
import { hasSecureDefaults, signsKubelets } from '../kubernetes/control-plane-defaults';
import { clusterConfiguration } from '../kubernetes/kubeadm';
import { KUBELET_DROP_INS } from '../kubernetes/node-defaults';
import { flagsOf, isUnder, programOf } from '../spec/kubeadm-flags';
import { addedNames, storedSettings } from './control-plane';
import { describeDifference, differencesOf } from './differences';
import type { Difference } from './differences';
import { kubeletEditsOf, otherDropIns, storedDifferences } from './node-settings';
import { handEditsOf, subjectOf } from './static-pods';
import type { HandEdit } from './static-pods';
import { nameOf } from './survey';
import type { ClusterSurvey, HostSurvey, Manifest, SurveyedMaster } from './survey';

// Finds what runs in a cluster that was taken over, and that an upgrade from its spec would lose.

/** Something that the spec does not explain. `what` completes "On NODE, …". */
export interface Unexplained {
  node?: string;
  what: string;
}

/** A master's static pods as kubeadm would write them from a record. */
export interface Rendering {
  record: ClusterRecord;
  manifests: Manifest[];
}

/** The flag is added once every kubelet has a certificate from the cluster, so a master may have it or not. */
export function configurationToRender(record: ClusterRecord): object {
  return clusterConfiguration(record, signsKubelets(kubernetesOf(record)));
}

/** What the spec only adds is no loss. A flag that kubeadm adds by itself is one: someone has taken it out. */
function isAddition(
  { pod, path: [section, name], running, rendered }: HandEdit,
  record: ClusterRecord,
): boolean {
  if (section !== 'flags') return running === undefined && (section === 'mounts' || section === 'env');
  const isAsked = flagsOf(configurationToRender(record), programOf(pod)).some((flag) => flag.name === name);
  const addsPlugins =
    name === 'enable-admission-plugins' &&
    (running as string[] | undefined)?.every((value) => (rendered as string[] | undefined)?.includes(value));
  return isAsked && (running === undefined || addsPlugins === true);
}

/** A setting is explained if any of the renderings has it: the first is of the present spec, and any other of a new one. */
export function unexplainedOnMaster(
  cluster: ClusterSurvey,
  master: SurveyedMaster,
  renderings: Rendering[],
): Unexplained[] {
  const [present = [], ...wanted] = renderings.map(({ record, manifests }) =>
    handEditsOf(master, manifests).filter((edit) => !isAddition(edit, record)),
  );
  const edits = present.filter(({ pod, path }) =>
    wanted.every((others) => others.some((other) => other.pod === pod && isEqual(other.path, path))),
  );
  const kept = renderings.flatMap(
    ({ record }) => get(clusterConfiguration(record), 'apiServer.certSANs', []) as string[],
  );
  const names = addedNames(cluster.stored ?? {}, master).filter((name) => !kept.includes(name));
  return [
    ...edits.map((edit) => `${subjectOf(edit)} ${describeDifference(edit)}`),
    ...names.map((name) => `the API server's certificate names ${name}, and would no longer`),
  ].map((what) => ({ node: master.name, what }));
}

function dropInsOf(record: ClusterRecord, pool: string): object[] {
  const { files = [] } = poolRecord(record, pool).template.hostConfiguration ?? {};
  return files.flatMap(({ path, content }) =>
    content && isUnder(path, KUBELET_DROP_INS) && path.endsWith('.conf')
      ? (parse(content, { logLevel: 'silent' }) as object)
      : [],
  );
}

export function unexplainedOfKubelet(
  cluster: ClusterSurvey,
  host: HostSurvey,
  records: ClusterRecord[],
): Unexplained[] {
  const ownersFolder = otherDropIns(host);
  const settings = records.flatMap((record) => {
    const pool = poolOfNode(record, host.name) ?? '';
    if (!Object.hasOwn(record.pools, pool)) return [];
    const kubernetes = kubernetesOf(record, pool);
    const dropIns = dropInsOf(record, pool);
    const layers = [
      cluster.defaults.kubelet,
      kubernetes.kubeadm.kubeletConfiguration,
      ...(ownersFolder ? [] : dropIns),
    ];
    return {
      needsDropIns: dropIns.length > 0 || hasSecureDefaults(kubernetes),
      merged: mergedDeeply(layers, 'replace'),
    };
  });
  const edits = kubeletEditsOf(cluster, host).filter(
    ({ path, running }) =>
      !settings.some(({ merged }) => differencesOf(running, get(merged, path)).length === 0),
  );
  return [
    ...edits.map((edit) => `the kubelet's ${edit.path.join('.')} ${describeDifference(edit)}`),
    ...(ownersFolder && settings.some(({ needsDropIns }) => needsDropIns)
      ? [`the kubelet reads its drop-ins from ${ownersFolder}, and would miss those in ${KUBELET_DROP_INS}`]
      : []),
  ].map((what) => ({ node: host.name, what }));
}

/** Slipway approves a kubelet's serving certificate only for its Node's name and one address. */
export function unservedAddresses(
  { nodes, kubelet }: ClusterSurvey,
  hosts: HostSurvey[],
  wanted: ClusterRecord,
): Unexplained[] {
  if (!signsKubelets(kubernetesOf(wanted)) || kubelet.serverTLSBootstrap) return [];
  const surveyed = new Map(hosts.map(({ name, address }) => [name, address]));
  return nodes.flatMap((node) => {
    const name = nameOf(node);
    const others = (node.status?.addresses ?? []).filter(
      ({ address }) => ![name, surveyed.get(name)].includes(address),
    );
    const what =
      "the Node has further addresses, for which Slipway approves no kubelet's certificate. Set serverTLSBootstrap: false in kubeletConfiguration";
    return surveyed.has(name) && others.length > 0 ? { node: name, what } : [];
  });
}

/** The settings in kubeadm's ConfigMaps that the spec lacks. Slipway rewrites those from the spec. */
export function unexplainedInConfigMaps(cluster: ClusterSurvey, ...records: ClusterRecord[]): Unexplained[] {
  const { kubelet, kubeProxy } = storedDifferences(cluster);
  const lacking = (
    configMap: string,
    stored: Difference[],
    givenIn: (record: ClusterRecord) => object,
  ): Unexplained[] =>
    records
      .map((record) =>
        stored.flatMap(({ path, running }) => differencesOf(running, get(givenIn(record), path), path)),
      )
      .reduce((all, next) => intersectionBy(all, next, ({ path }) => path.join()))
      .filter(({ running }) => running !== undefined)
      .map((each) => ({
        what: `${each.path.join('.')} in the ConfigMap ${configMap} ${describeDifference(each)}`,
      }));
  // The comparison of etcd's pod covers its folder, which the ConfigMap may have wrong.
  const ofCluster = differencesOf(omit(storedSettings(cluster.stored ?? {}), 'etcd.local.dataDir'), {});
  return [
    ...lacking('kubeadm-config', ofCluster, (record) => clusterConfiguration(record)),
    ...lacking('kubelet-config', kubelet, (record) => kubernetesOf(record).kubeadm.kubeletConfiguration),
    ...lacking('kube-proxy', kubeProxy, (record) => kubernetesOf(record).kubeadm.kubeProxyConfiguration),
  ];
}

/** One sentence for each difference, with the nodes that have it. */
export function sentencesOf(unexplained: Unexplained[]): string[] {
  return Object.entries(groupBy(unexplained, 'what')).map(([what, all]) => {
    const nodes = all.flatMap(({ node }) => node ?? []);
    return nodes.length > 0 ? `On ${someOf(nodes)}, ${what}.` : `The setting ${what}.`;
  });
}

export const HAND_EDIT_REMEDY =
  "Put each in the spec, or undo it on its host. A kubelet's setting for one host can be a flag in /etc/default/kubelet, which stays.";

const MOST_SHOWN = 30;

export function handEditsFinding(unexplained: Unexplained[]): Finding {
  const sentences = sentencesOf(unexplained);
  if (sentences.length === 0) return passed('kubeadm would write from the spec all that runs now.');
  const more = sentences.length > MOST_SHOWN ? [`There are ${sentences.length - MOST_SHOWN} more.`] : [];
  const evidence = [
    'The spec does not explain all that runs.',
    ...sentences.slice(0, MOST_SHOWN),
    ...more,
  ].join(' ');
  return { ...failed(evidence, HAND_EDIT_REMEDY), skippable: 'by name' };
}

/** Slipway does not upgrade the containerd of these nodes. An older major version may not run the kubelet at all. */
export function runtimeFinding({ nodes }: ClusterSurvey, versions: Map<string, string>): Finding {
  const findings = nodes.flatMap((node) => {
    const version = versions.get(nameOf(node));
    const running = coerce(node.status?.nodeInfo?.containerRuntimeVersion)?.version;
    if (!version || !running) return [];
    const { containerd } = traitsOf(version);
    return lt(running, containerd)
      ? (major(running) < major(containerd) ? failed : warning)(
          `Node ${nameOf(node)} has its owner's containerd ${running}, and Kubernetes ${seriesOf(version)} wants ${containerd}.`,
          'Upgrade containerd there. slipway patch does that for a package that is not held.',
        )
      : [];
  });
  return worstOf(findings, passed('The containerd of each host that was taken over suits its Kubernetes.'));
}
