import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import type { EtcdMember } from '../../model/cluster/etcd';
import type { EtcdSpace } from '../../model/cluster/etcd-space';
import type { Installation } from '../../model/kubernetes/addons';
import type { Download } from '../../model/kubernetes/host-setup';
import type { Capacity, HostOnlyEndpoint } from '../../model/kubernetes/node-defaults';
import type { RebootPolicy } from '../../model/planner/intent';
import type { ApiUse, ReleaseReport } from '../../model/preflight/releases';
import type { BackupEncryption } from '../../model/recovery/encryption';

/** A script in host/, with each file that it sources in place of that line. */
export function readHostFile(name: string): string {
  const text = readFileSync(path.join(__dirname, '../../../host', name), 'utf8');
  return text.replace(/^source (\S+)$/gm, (_line, part: string) => readHostFile(part));
}

export const SCRIPT = readHostFile('slipway-host.sh');

/** The path includes the script's hash, so that workers of different releases never run each other's script. */
export const SCRIPT_PATH = `/usr/local/lib/slipway/host-${createHash('sha256').update(SCRIPT).digest('hex').slice(0, 12)}.sh`;

export type JobState = 'none' | 'running' | 'succeeded' | 'failed';

/** A job's verb answers when the job ends, or after ten seconds if it is still running. */
export interface JobResult {
  name: string;
  state: JobState;
  /** The end of the job's log, in base64. */
  log: string;
}

export interface OwnApi {
  /** The address of a balancer that a master must not use. */
  balancer?: string;
  address: string;
  port: number;
}

export interface Script {
  script: string;
  environment: Record<string, string>;
}

/** The host reads these before it has jq, and relies on the order of the keys. */
export interface EncodedFile {
  path: string;
  mode: string;
  base64: string;
}

export interface HostSetup {
  files: EncodedFile[];
  packages: string[];
}

/** What a host is given just before it joins. */
export interface NodeSetup {
  files: EncodedFile[];
  hostOnly: HostOnlyEndpoint[];
  /** kubeadm's patches, by the names of their files. */
  patches?: Record<string, object[]>;
}

/** What a node fetches before it is drained for an update. */
export interface UpdateDownload {
  downloads: Download[];
  kubeadmConfig: string;
  controlPlane?: { etcdDataDir: string };
}

export interface Update extends HostSetup, NodeSetup, UpdateDownload {
  /** An update of this ID that has succeeded is not run again. */
  id: string;
  /** The subcommand of `kubeadm upgrade`. */
  command: 'apply' | 'node';
  upgradeConfig: string;
  ownApi?: OwnApi;
  controlPlane?: {
    etcdDataDir: string;
    /** The EncryptionConfiguration, for a master of an earlier release, which has none. */
    encryption?: string;
    /** Merge patches that put objects in kube-system back, after a kubeadm that cannot leave its add-ons alone. */
    putBack?: Record<string, object>;
    /** How long the API server may take to restart. */
    timeoutSeconds: number;
  };
}

/** A host reboots only once for each `id`. */
interface RebootRequest {
  id: string;
  reboot: RebootPolicy;
}

type Nothing = Record<string, never>;
type Files = Record<string, string>;

/** The verbs of host/slipway-host.sh. */
export interface Verbs {
  ping: { input: Nothing; output: Nothing };
  'boot-id': { input: Nothing; output: { bootId: string } };
  /** The login user's authorized_keys, in base64. */
  'read-keys': { input: Nothing; output: { content: string } };
  'write-keys': { input: { content: string }; output: Nothing };
  'write-files': { input: { files: EncodedFile[] }; output: Nothing };
  /** Tells the node's proxy where the masters are, and starts it. */
  'set-masters': { input: { addresses: string[] }; output: Nothing };
  'prepare-plain': { input: HostSetup; output: JobResult };
  'prepare-inherited': { input: HostSetup; output: JobResult };
  /** Once a script of that name has succeeded, it is not run again. */
  'run-once': { input: Script & { name: string }; output: JobResult };
  /** `output` is in base64. */
  run: { input: Script; output: { code: number; output: string } };
  prepare: {
    input: HostSetup & {
      downloads: Download[];
      kubeadmConfig: string;
      /** The range whose traffic is masqueraded. */
      podCidr?: string;
      controlPlane: boolean;
      etcdDataDir?: string;
      /** The paths at which a master's disk for etcd may appear, and where to mount it. */
      etcdDisk?: { devices: string[]; folder: string };
    };
    output: JobResult;
  };
  /** Begins to pull these images, and answers at once. */
  'pull-images': { input: { images: string[] }; output: Nothing };
  capacity: { input: Nothing; output: Capacity };
  /** Those of these kernel modules that the host can neither load nor has built in. */
  'missing-modules': { input: { names: string[] }; output: { names: string[] } };
  /** `encryption` is the API server's EncryptionConfiguration. */
  init: {
    input: NodeSetup & { config: string; encryption?: string; ownApi: OwnApi };
    output: JobResult;
  };
  join: {
    input: NodeSetup & {
      config: string;
      discovery: string;
      pki?: Files;
      encryption?: string;
      ownApi?: OwnApi;
    };
    output: JobResult;
  };
  /** Like `init`, but with the snapshot that `write-snapshot` has put on the host. */
  restore: {
    input: Verbs['init']['input'] & { pki: Files; etcd: { mirror: string; dataDir: string; member: string } };
    output: JobResult;
  };
  'await-job': { input: { name: string }; output: JobResult };
  'join-state': { input: Nothing; output: { state: JobState } };
  'halt-join': { input: Nothing; output: Nothing };
  'reset-join': { input: { etcdDataDir: string }; output: Nothing };
  'download-update': { input: UpdateDownload; output: JobResult };
  update: { input: Update; output: JobResult };
  'update-state': { input: Pick<Update, 'id'>; output: { state: JobState } };
  'download-patches': { input: Nothing; output: JobResult };
  'pending-patches': { input: RebootRequest; output: { hasPackages: boolean; needsReboot: boolean } };
  'install-patches': { input: Nothing; output: JobResult };
  /** Answers at once, with the ID of the boot that ends. */
  reboot: { input: RebootRequest; output: { bootId: string } };
  'store-version': { input: { config: string; adminKubeconfig: string }; output: JobResult };
  'store-settings': { input: { config: string; withProxy: boolean }; output: JobResult };
  'upgrade-addons': {
    input: {
      config: string;
      clusterConfig: string;
      addons: string[];
      /** CoreDNS keeps an image of another name, or of a newer version, than kubeadm's. */
      keepsOwnImage: boolean;
    };
    output: JobResult;
  };
  'apply-addon': { input: Installation & { job: string }; output: JobResult };
  'stop-control-plane': { input: Nothing; output: Nothing };
  /** Points a master's kubelet at the load balancer, because its own API server is about to stop. */
  'use-balancer': { input: { server: string }; output: Nothing };
  /** The end of the log of each control plane container that has exited, in base64. */
  'crashed-containers': { input: Nothing; output: { containers: { name: string; log: string }[] } };
  /** Describes the database of this host's etcd member. Works without a quorum. */
  'etcd-database': { input: Nothing; output: { revision?: number; modifiedAt: string } };
  /** Starts the servers that read another cluster's backup. They wait for `write-backup` to bring its snapshot. */
  'open-backup': { input: { encryption: BackupEncryption }; output: Nothing };
  /** `log` is in base64. */
  'backup-state': { input: Nothing; output: { state: 'opening' | 'open' | 'failed'; log: string } };
  /** A GET to the API of the open backup. Only an answer with status 200 has its body. */
  'read-backup': { input: { path: string }; output: { status: number; body?: unknown } };
  /** Stops those servers and removes their data, if there are any. */
  'close-backup': { input: Nothing; output: Nothing };
  /** Each of the `sharedFiles` is under its whole path, as its mode and its content in base64. */
  'read-pki': { input: { sharedFiles?: string[] }; output: Files };
  /** The file that the API server's `encryption-provider-config` names, if it has that flag. */
  'encryption-flag': { input: Nothing; output: { file?: string } };
  /** A master of an earlier release has no EncryptionConfiguration. */
  'read-encryption-keys': { input: Nothing; output: { configuration?: string } };
  /** Fails unless the host's present file is `replaces`, so that a late write cannot undo a later one. */
  'write-encryption-keys': { input: { configuration: string; replaces: string }; output: Nothing };
  /** Whether the API server at `url` has loaded the present file, or will when it starts. */
  'encryption-keys-loaded': { input: { url: string }; output: { loaded: boolean } };
  /** Fails if etcd has a Secret that is not encrypted with the key of this name. */
  'check-secrets': { input: { key: string }; output: JobResult };
  /** The provider that has encrypted a Secret in etcd, such as `secretbox`. Empty if none has. */
  'stored-secret': { input: { namespace: string; name: string }; output: { provider: string } };
  /** Runs a command in a pod, as `kubectl exec` does. `output` is in base64. */
  'pod-exec': {
    input: { namespace: string; pod: string; command: string[] };
    output: { code: number; output: string };
  };
  'read-admin-kubeconfig': { input: Nothing; output: { kubeconfig: string } };
  'api-server': {
    input: { url: string };
    output: { ready: boolean; version?: string; verifiesKubelets?: boolean };
  };
  /** Gives the API server the cluster's CA for kubelets, unless it has one. The kubelet then restarts it. */
  'verify-kubelets': { input: Nothing; output: Nothing };
  'master-report': { input: Nothing; output: { etcdVersion: string; deprecatedApis: ApiUse[] } };
  'inspect-release': { input: { kubeadm: Download; config: string }; output: Omit<ReleaseReport, 'version'> };
  certificates: { input: Nothing; output: { certificates: { file: string; expiresAt: string }[] } };
  'issue-kubelet-kubeconfig': { input: { config: string; node: string }; output: { kubeconfig: string } };
  /** Only a master is given `config`. */
  'renew-certificates': { input: { kubeletPem: string; config?: string }; output: JobResult };
  /** Whether this host's etcd member is part of a quorum. */
  'etcd-serves': { input: Nothing; output: { serves: boolean } };
  'etcd-members': { input: Nothing; output: { members: EtcdMember[]; alarms: string[] } };
  /** The size of this host's etcd database, and its quota. */
  'etcd-space': { input: Nothing; output: Omit<EtcdSpace, 'member'> };
  /** Discards the history before the current revision, on every member. */
  'etcd-compact': { input: Nothing; output: JobResult };
  'etcd-defragment': { input: Nothing; output: JobResult };
  /** Clears the NOSPACE alarms of all members. */
  'etcd-disarm': { input: Nothing; output: Nothing };
  /** Counts the connections that this host forwards from these addresses or node ports to pods. */
  'open-connections': { input: { addresses: string[]; ports: number[] }; output: { count: number } };
  'etcd-remove': { input: { id: string }; output: unknown };
  'etcd-move-leader': { input: { id: string }; output: unknown };
}

export type Verb = keyof Verbs;

/** The read-only verbs. Any other verb may change its host, so the fence is checked before it runs. */
export const READING_VERBS: string[] = [
  'ping',
  'boot-id',
  'read-keys',
  'join-state',
  'update-state',
  'pending-patches',
  'crashed-containers',
  'capacity',
  'missing-modules',
  'read-pki',
  'read-encryption-keys',
  'encryption-keys-loaded',
  'stored-secret',
  'read-admin-kubeconfig',
  'read-snapshot',
  'read-database',
  'api-server',
  'master-report',
  'inspect-release',
  'certificates',
  'encryption-flag',
  'etcd-database',
  'backup-state',
  'read-backup',
  'etcd-serves',
  'etcd-members',
  'etcd-space',
  'open-connections',
  'await-job',
];

/** The seconds that a verb may take before its host counts as hung. */
export const USUAL_LIMIT_SECONDS = 20;
export const LIMIT_SECONDS: Record<string, number> = {
  'master-report': 60,
  'pod-exec': 40,
  'pending-patches': 60,
  'halt-join': 100,
  'use-balancer': 100,
  'stop-control-plane': 150,
  'reset-join': 300,
  'inspect-release': 300,
  run: 300,
  'read-snapshot': 3600,
  'read-database': 3600,
  'write-snapshot': 3600,
  'write-backup': 3600,
  'open-backup': 100,
  'read-backup': 120,
  'close-backup': 100,
};

/** The verbs that run as a systemd unit. Calling one again attaches to the running unit. */
export type JobVerb =
  | 'prepare'
  | 'prepare-plain'
  | 'prepare-inherited'
  | 'run-once'
  | 'init'
  | 'join'
  | 'restore'
  | 'renew-certificates'
  | 'download-update'
  | 'update'
  | 'download-patches'
  | 'install-patches'
  | 'store-version'
  | 'store-settings'
  | 'upgrade-addons'
  | 'apply-addon'
  | 'check-secrets'
  | 'etcd-compact'
  | 'etcd-defragment';
