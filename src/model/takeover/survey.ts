import type { V1DaemonSet, V1Node, V1Pod } from '@kubernetes/client-node';
import type { Expiry } from '../cluster/certificates';
import { releaseOf } from '../kubernetes/nodes';
import type { StaticPod } from '../spec/kubeadm-flags';

// What host/survey.sh finds in a running cluster. It can hold secrets, and so stays in memory.

export type Settings = Record<string, unknown>;

/** The parts of kubeadm's ClusterConfiguration that Slipway reads. */
export interface StoredConfiguration extends Settings {
  apiVersion?: string;
  clusterName?: string;
  certificatesDir?: string;
  controlPlaneEndpoint?: string;
  networking?: { podSubnet?: string; serviceSubnet?: string; dnsDomain?: string };
  etcd?: { external?: object };
}

export interface ClusterSurvey {
  /** The master that has answered. */
  askedNode?: string;
  nodes: V1Node[];
  systemPods: V1Pod[];
  daemonSets: V1DaemonSet[];
  /** These three are from kubeadm's ConfigMaps. */
  stored?: StoredConfiguration;
  kubelet: Settings;
  kubeProxy: Settings;
  /** What the master's kubeadm would store if it were given no settings. */
  defaults: { kubelet: Settings; kubeProxy: Settings };
}

export interface Certificate extends Expiry {
  subject: string;
  fingerprint: string;
  /** Its DNS names and addresses. */
  names: string[];
}

export interface Manifest {
  file: string;
  /** Absent if the file is no YAML. */
  pod?: V1Pod;
}

export interface MasterSurvey {
  manifests: Manifest[];
  missingKeys: string[];
  kubeadmVersion?: string;
  /** Absent without a quorum. */
  etcdMembers?: { name?: string; isLearner?: boolean }[];
  etcdStatus?: { version: string; dbSize: string; dbSizeInUse: string; errors?: string[] };
}

export interface HostSurvey {
  name: string;
  /** Where the other hosts reach it. */
  address: string;
  kubeletCommand: string[];
  kubeletConfiguration: Settings;
  /** The files in the folder that Slipway puts the kubelet's drop-ins in, as an earlier takeover leaves them. */
  kubeletDropIns: string[];
  /** The cluster that Slipway manages it for. */
  managedAs?: string;
  /** The registries for which its containerd has settings. */
  registries: string[];
  /** It runs Slipway's pod network, as a node of a cluster that Slipway has built and released does. */
  hasTunnel: boolean;
  certificates: Certificate[];
  master?: MasterSurvey;
}

export type SurveyedMaster = HostSurvey & { master: MasterSurvey };

export interface Survey {
  cluster: ClusterSurvey;
  hosts: HostSurvey[];
  /** The nodes that could not be surveyed. */
  silent: { name: string; why: string }[];
}

/** A file on a master. Its content is never read. */
export interface FileSurvey {
  path: string;
  bytes: number;
  digest: string;
  /** For an EncryptionConfiguration: the provider that Secrets are written with. */
  firstProvider?: string;
}

export function mastersOf({ hosts }: Pick<Survey, 'hosts'>): SurveyedMaster[] {
  return hosts.filter((host): host is SurveyedMaster => host.master !== undefined);
}

export function nameOf({ metadata }: V1Node | V1Pod | V1DaemonSet): string {
  return metadata?.name ?? '';
}

export function addressOf({ status }: V1Node): string | undefined {
  return status?.addresses?.find(({ type, address }) => type === 'InternalIP' && !address.includes(':'))
    ?.address;
}

export function kubeletVersionOf({ status }: V1Node): string {
  return releaseOf(status?.nodeInfo?.kubeletVersion ?? '');
}

export function podIn(manifests: Manifest[], name: StaticPod): V1Pod | undefined {
  return manifests.find(({ file }) => file.endsWith(`/${name}.yaml`))?.pod;
}

export function apiServerVersionOf({ master }: SurveyedMaster): string {
  const image = podIn(master.manifests, 'kube-apiserver')?.spec?.containers[0]?.image;
  return releaseOf(/:(v\d[^:@]*)(@.*)?$/.exec(image ?? '')?.[1] ?? '');
}

export function certificateOf({ certificates }: HostSurvey, file: string): Certificate | undefined {
  return certificates.find((each) => each.file === `/etc/kubernetes/pki/${file}`);
}
