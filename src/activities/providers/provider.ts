import type { MachineShape } from '../../model/autoscaling/scene';
import type { ConditionReading } from '../../model/cluster/conditions';
import type { HostFile, BootJob } from '../../model/cluster/host-files';
import type { Machine, NodeRef } from '../../model/cluster/node';
import type { OwnerMark } from '../../model/cluster/owner';
import type { Catalogue } from '../../model/cluster/pool-records';
import type { Amendment, ClusterRecord } from '../../model/cluster/record';
import type { Checks } from '../../model/common/checks';
import type { HostOnlyEndpoint } from '../../model/kubernetes/node-defaults';
import type { BackendPool } from '../../model/kubernetes/service-balancers';
import type { Deletion } from '../../model/operation/progress';
import type { Capacity } from '../../model/preflight/clamp';
import type { PreflightScope } from '../../model/preflight/scope';
import type { Checkup } from '../../model/providers/checkup';
import type { SizeOffers } from '../../model/providers/size-offers';
import type { Addon } from '../../model/spec/addons-schema';
import type { ClusterSpec } from '../../model/spec/cluster-spec';
import type { ProviderRecord } from '../../model/spec/provider-section';
import type { WrittenSpec } from '../../model/spec/schema';
import type { ResourceIds } from '../../model/status/status';

/** The infrastructure provider of one cluster. Every call reads before it writes, so each is safe to repeat. */
export interface Provider extends Machines, Infrastructure, OwnerMarks {
  /** The sizes, zones and images that are available for new machines under this spec. */
  catalogue(spec: ClusterSpec): Promise<Catalogue>;
  /** The available versions of the spec's image. */
  imageVersions(): Promise<string[]>;
  /** `present` is the record before the operation. The checks change nothing. */
  preflight(scope: PreflightScope, present: ClusterRecord): { checks: Checks; capacity?: Promise<Capacity> };
  /** Finds the cluster that the spec describes. Throws if the spec does not match it. */
  recognise(): Promise<Pick<ClusterRecord, 'id' | 'claims'>>;
  /** Reads the facts that only the provider knows about a cluster whose record is lost. */
  readForAdoption(): Promise<{ facts: Amendment; allowedCidrs?: string[] }>;
  /** What a new machine of this pool would have. Absent if the provider makes no machines. */
  shapeOf?(pool: string): Promise<MachineShape | undefined>;
  hostOnlyEndpoints: HostOnlyEndpoint[];
  power: { start(node: string): Promise<void>; stop(node: string): Promise<void> };
  /** Set if `power` only halts a node's software, which is enough for a restore but is no stop of a cluster. */
  whyCannotStop?: string;
  /** Takes a person's word that a silent machine is off for good. Absent if the provider can see that itself. */
  confirmDead?(node: string): Promise<void>;
  /** Absent if the provider makes its machines, which then have no life without Slipway. */
  custody?: {
    /** Set if the spec lists the nodes of a cluster that runs without Slipway. An earlier takeover may have given some an ID. */
    findUnmanaged(): Promise<{ id?: string } | undefined>;
    /** Makes a running node's machine the cluster's, and restarts nothing. */
    takeOver(node: string): Promise<void>;
    /** Lets go of a machine, whose node runs on. Resolves to entries of `left`. */
    letGo(node: string): Promise<string[]>;
  };
  /** Absent if the provider has no load balancer in front of the API servers. */
  apiBalancer?: { setServing(master: string, isServing: boolean): Promise<void> };
  /** The load balancers that Kubernetes has made for Services. Absent if the provider has no such thing. */
  serviceBalancers?: {
    list(): Promise<BackendPool[]>;
    /** Takes an excluded node out of them, if it is one that the cloud controller would leave there. */
    takeOut(node: string): Promise<void>;
  };
  /** Absent if the provider does not route the pods' traffic. */
  podRoutes?: {
    add(node: string, to: { podCidr: string; address: string }): Promise<void>;
    remove(nodes: string[]): Promise<void>;
  };
  /** Absent if the cluster runs no cloud controller. */
  cloudProvider?: CloudProvider;
}

export interface KeptDisk {
  isKept: boolean;
  /** Whether a master's disk for etcd is kept too. */
  withEtcd: boolean;
  /** Completes "the disk, which …". */
  contents: string;
}

/** What is known of a machine before it is made. */
export type PlannedMachine = Pick<Machine, 'pool' | 'etcdDevices'>;

export interface MachineSetup {
  authorizedKeys: string[];
  /** A provider that cannot run this job leaves all to `prepare`. */
  atBoot: (machine: PlannedMachine) => BootJob | undefined;
  prepare: (machine: Machine) => Promise<void>;
}

interface Machines {
  /** Lists every node that has any resource. Lists can lag and lack power states; `readMachine` is authoritative. */
  listMachines(): Promise<Machine[]>;
  /** The same list with each machine's power state, for showing to a person. It spends no single machine's rate limit. */
  listWithPower(): Promise<Machine[]>;
  readMachine(node: NodeRef): Promise<Machine>;
  /** Creates a machine from its pool's template, unless it exists, and pins its host key while `prepare` runs. */
  ensureMachine(node: NodeRef, setup: MachineSetup): Promise<Machine>;
  /** Deletes a node's resources, and resolves to those that it kept. */
  releaseMachine(node: NodeRef, disk: KeptDisk): Promise<string[]>;
  /** Sets or removes one of a machine's annotations. `change` receives the current value. */
  annotate(
    node: string,
    key: 'joinStage' | 'retirement' | 'version' | 'templateId' | 'etcdVersion',
    change: (value?: string) => string | undefined,
  ): Promise<void>;
  /** Reads and pins the SSH host key again, for a machine that has lost its pinned key. */
  pinHostKey(node: string): Promise<void>;
  /** The labels that tell Kubernetes a node's location and size. */
  topologyLabels(node: NodeRef): Record<string, string>;
}

/** The resources that belong to no single node, such as the network. */
interface Infrastructure {
  /** The resource IDs that the cluster's status shows. */
  resourceIds: ResourceIds;
  /** Throws if a new cluster's resource names are already taken by someone else. */
  assertNamesFree(): Promise<void>;
  /**
   * Creates missing resources and corrects drift. `learn` stores facts in the record, and resolves to the result.
   */
  ensureInfrastructure(learn: (facts: Amendment) => Promise<ClusterRecord>): Promise<void>;
  /** Waits for the slow parts that `ensureInfrastructure` has only begun. */
  finishInfrastructure(): Promise<void>;
  /** Reconciles only the resources that control who can reach the cluster. */
  ensureAccess(): Promise<void>;
  /** Replaces the tags of the record's spec with those of `wanted`, on every resource. */
  applyTags(wanted: ClusterSpec): Promise<void>;
  /** Deletes what the record describes and `next` does not. */
  deleteObsolete(next: ClusterRecord): Promise<void>;
  /** Resolves to the resources that it kept. */
  deleteInfrastructure(options: { deleteDisks: boolean }): Promise<string[]>;
  previewDelete(options: { deleteDisks: boolean }): Promise<Deletion>;
  conditions(): Promise<ConditionReading[]>;
  /** The same conditions with unknown status, for when the provider cannot be read. */
  unknownConditions(why: string): ConditionReading[];
}

/** The owner mark records who manages the cluster. See safety rule 10 in docs/architecture.md. */
interface OwnerMarks {
  /** Reads the mark. The result may be up to `maxAgeMs` old. */
  readOwnerMark(maxAgeMs?: number): Promise<OwnerMark | undefined>;
  /** Writes the mark if `isDue` accepts the current one. Does nothing if no resource exists to hold the mark. */
  writeOwnerMark(mark: OwnerMark, isDue: (found?: OwnerMark) => boolean): Promise<void>;
  /** Creates the resource that holds the mark, for a cluster that an earlier release built without one. */
  ensurePlaceForMark(): Promise<void>;
}

/** The configuration that lets Kubernetes create the provider's load balancers and disks. */
interface CloudProvider {
  /** The add-ons for a control plane of this version. */
  addons(version: string): Addon[];
  hostFiles(pool: string): HostFile[];
  /** The label selector of the cloud controller's pods. */
  controllerPods: string;
  /** What keeps a Service's load balancer inside the network. */
  internalBalancerAnnotations: Record<string, string>;
  storageClass: string;
  /** Resources that the cloud controller may have created and a delete cannot find, as entries of `left`. */
  untraceable: string[];
}

/** The provider state that all of a worker's clusters share, such as connections and rate limits. */
export interface ProviderFactory {
  /** How far the provider's lists can lag behind its resources. */
  listLagMs: number;
  /** The provider's own part of a new record. */
  placeOf(spec: ClusterSpec): ProviderRecord;
  forCluster(record: ClusterRecord): Provider;
  /** For `slipway sizes` and `slipway init`: what a cluster like this one could be made of. */
  sizeOffers(record: ClusterRecord): Promise<SizeOffers>;
  /** For `slipway doctor`: checks the worker's access for a spec, or for any cluster. */
  checkAccess(
    spec: WrittenSpec | undefined,
    recordOf: (spec: WrittenSpec) => ClusterRecord,
  ): Promise<Checkup[]>;
}
