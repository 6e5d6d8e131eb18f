import type { JobVerb, Verbs } from '../../activities/ssh/verbs';
import type { KeyPair } from '../certificate';
import type { NetworkPlan, VmPlan } from '../datacenter';
import type { Taint } from './objects';
import type { Objects } from './storage';

export interface Job {
  verb: JobVerb;
  state: 'running' | 'succeeded' | 'failed';
  /** How many of its steps are done. */
  done: number;
  input: object;
  log: string;
}

/** What host/own-host.sh keeps on a host. `details` and `owner` are in base64. */
export interface Claim {
  id: string;
  cluster: string;
  details: string;
  owner: string;
  generation: number;
  condition?: 'halted';
}

/** What only a host has that no cloud has made. */
export interface OwnHost {
  address: string;
  claim?: Claim;
  /** It runs a kubelet that Slipway knows nothing of. */
  isInUse?: boolean;
  /** The claim that a release has ended, while the node runs on. */
  released?: Claim;
  /** Flags that someone has added to its API server's static pod. */
  handEdits?: string[];
  /** Someone has cut its power. A reboot does not count. */
  isOff?: boolean;
  /** The operator has called it dead. */
  isGivenUp?: boolean;
  /** A reset has put etcd's data aside. */
  keepsData?: boolean;
}

export interface Host extends VmPlan {
  own?: OwnHost;
  /** The private key, in OpenSSH's format. */
  hostKey: string;
  running: boolean;
  bootId: string;
  /** An update or a reboot has the host's kubelet down for a while, and on a master its etcd member too. */
  isRestarting?: boolean;
  /** The boot in which the host installed its one patch. */
  patchedInBoot?: string;
  /** The last request for a reboot, and the boot that it ends. */
  lastReboot?: { id: string; bootId: string };
  /** The users' scripts that have succeeded on the host. */
  scripts?: Verbs['run-once']['input'][];
  hasScript?: boolean;
  pulledAhead?: string[];
  jobs: Record<string, Job>;
  /** How many times kubeadm has been started to make the host a node. */
  joins: number;
  /** The versions that are installed. */
  programs?: { kubeadm: string; kubelet: string };
  /** The files that `prepare` and the join wrote on the host, by path. */
  files?: Record<string, string>;
  /** What kubeadm has set up on the host. */
  setup?: Setup;
  /** The host redirects its traffic for the API's balancer to its own API server. */
  ownApi?: boolean;
  /** The addresses that the host's proxy for the API tries. */
  masters?: string[];
  /** What `write-snapshot` was given, in base64. */
  snapshot?: string;
  /** Set while the host reads another cluster's backup: the keys for its Secrets, and its snapshot in base64. */
  backupReader?: { keys?: string[]; snapshot?: string };
}

/** An API server's EncryptionConfiguration. */
export interface KeyFile {
  text: string;
  keys: string[];
  /** Set when the file is replaced, as the API server takes a while to load it. */
  pending?: { until: number; keysMeanwhile: string[] };
}

export interface Setup {
  cluster: string;
  encryption?: KeyFile;
  kubelet?: { labels: Record<string, string>; taints: Taint[]; maxPods?: number; registered?: boolean };
  /** `crash` is the error with which the API server exits at every start. */
  controlPlane?: {
    version: string;
    etcd: string;
    stopped?: boolean;
    crash?: string;
    verifiesKubelets?: boolean;
    encryptionFile?: string;
  };
  /** A master's kubelet uses the balancer instead of the local API server. */
  usesBalancer?: boolean;
  /** The ID of the etcd member whose data is on the host's disk. */
  member?: string;
  /** When the host's certificates expire, as `Date.now()`. The simulator keeps one time for all of them. */
  expiresAt: number;
}

export interface Member {
  id: string;
  /** Empty until the member has started. */
  name: string;
  address: string;
  voting: boolean;
}

export interface Pki {
  authority: KeyPair;
  server: KeyPair;
  admin: KeyPair;
}

export interface Cluster {
  id: string;
  /** The cluster was restored from a snapshot, and its balancer does not lead to it yet. */
  awaitsAgents?: boolean;
  name: string;
  /** The address of the API's internal balancer. */
  endpoint: string;
  pki: Pki;
  members: Member[];
  leader?: string;
  /** Set once etcd's database has been filled. `fullMembers` are the IDs of the members that are still that large. */
  space?: { hasAlarm: boolean; hasHistory: boolean; fullMembers: string[] };
  revision: number;
  objects: Objects;
  /** The keys that each Secret may be under, by `NAMESPACE/NAME`. */
  secretKeys?: Record<string, string[]>;
  /** The Helm releases, by name. */
  releases: Record<string, { version: string; values: object; revision: number }>;
}

/** The state of everything behind the Azure API, as plain JSON. Hosts are keyed by their VM's ID, or else by their name. */
export interface SiteState {
  network: NetworkPlan;
  hosts: Record<string, Host>;
  clusters: Record<string, Cluster>;
  /** When each running wait ends, by the name given to `Site.waited`. */
  waits: Record<string, number>;
}

export function emptySite(): SiteState {
  return { network: { subnets: [], nics: [], balancerRules: [] }, hosts: {}, clusters: {}, waits: {} };
}
