import stableJson from 'fast-json-stable-stringify';
import omit from 'lodash/omit';
import { COMPONENTS } from '../common/components';
import type { Components } from '../common/components';
import { isSame } from '../common/names';
import { traitsOf } from '../common/versions';
import type { ClusterSpec, KubernetesSpec, Pool } from '../spec/cluster-spec';
import { hostConfigurationOf } from '../spec/host-layers';
import type { HostConfiguration } from '../spec/host-schema';
import { isSameImage, machineOptionsOf } from '../spec/provider-section';
import type { MachineOptions } from '../spec/provider-section';
import { ETCD_DISK_GB } from '../spec/schema';
import type { Image, Spot } from '../spec/schema';
import type { Machine } from './node';

/**
 * Everything that is built into a node. A node is stale if its template differs from its pool's. The two parts are
 * stored and hashed as one flat object, so moving a field between them makes no node stale.
 */
export type Template = MachineTemplate & SoftwareTemplate;

/** The part that the provider creates. Changing it needs a new machine. */
export interface MachineTemplate {
  size: string;
  /** The sizing that `size` was chosen for. It is not part of the template's ID. */
  sizing?: string;
  diskGb: number;
  image: Image;
  spot?: Spot;
  /** Those of the spec's options for machines that differ from their defaults. */
  options?: MachineOptions;
  /** For masters, if it is not the default. */
  etcdDiskGb?: number;
  /** Set only if the cluster got its identity after its create. `lacking` is not part of the template's ID. */
  identity?: 'lacking' | 'added';
}

/** The part of a machine that cannot be read from it later, as text. Undefined if all of that is at its default. */
export function builtOptionsOf({ options, etcdDiskGb, identity }: MachineTemplate): string | undefined {
  const text = stableJson({ options, etcdDiskGb, identity: identity === 'added' ? identity : undefined });
  return text === '{}' ? undefined : text;
}

/** Whether a machine can take a template's software, as it differs from its machine part in the image's version at most. */
export function fitsMachine(template: MachineTemplate, machine: Machine): boolean {
  const { size, diskGb = template.diskGb, image, spot, builtOptions } = machine;
  return (
    isSame(size, template.size) &&
    diskGb === template.diskGb &&
    image !== undefined &&
    isSameImage(image, template.image) &&
    stableJson(spot) === stableJson(template.spot) &&
    builtOptions === builtOptionsOf(template)
  );
}

/** The template of a node that got this software in place, and so has kept the image that it was made from. */
export function withImageVersion(template: Template, version = template.image.version): Template {
  return { ...template, image: { ...template.image, version } };
}

export type InstalledKubernetes = KubernetesSpec & { components: Components };

/** `unpinned` has the versions of the components that the spec leaves open. */
export function installed(kubernetes: KubernetesSpec, unpinned = COMPONENTS): InstalledKubernetes {
  return { ...kubernetes, components: { ...unpinned, ...kubernetes.components } };
}

/** What the flavor installs on a machine. */
export interface SoftwareTemplate {
  kubernetes?: InstalledKubernetes;
  hostConfiguration?: HostConfiguration;
  /** For masters: the etcd to run in place of kubeadm's own choice. */
  etcdVersion?: string;
  /** What the spec adds to the cloud provider's configuration. */
  cloudConfig?: object;
  /** The spec's configure script. */
  script?: string;
  settings?: ClusterSpec['settings'];
}

/** The series of etcd, such as `3.5`, that masters get at a Kubernetes version: the spec's, or else kubeadm's. */
export function etcdSeriesAt({ kubeadm }: KubernetesSpec, version: string): string {
  const { etcd } = kubeadm.clusterConfiguration as { etcd?: { local?: { imageTag?: string } } };
  return /\d+\.\d+/.exec(etcd?.local?.imageTag ?? '')?.[0] ?? traitsOf(version).etcd;
}

interface Versions {
  /** The Kubernetes to run, if not the spec's. */
  version?: string;
  /** The components to run where the spec pins none, if not the defaults. */
  components?: Components;
}

export function templateFor(
  spec: ClusterSpec,
  pool: Pool,
  { size, sizing, image, ...versions }: Pick<MachineTemplate, 'size' | 'sizing' | 'image'> & Versions,
): Template {
  const { diskGb, spot } = pool;
  const options = machineOptionsOf(spec);
  const { etcdDiskGb = ETCD_DISK_GB } = pool.role === 'master' ? spec.masters : {};
  const machine: MachineTemplate = {
    size,
    ...(sizing && { sizing }),
    diskGb,
    image,
    ...(spot && { spot }),
    ...(options && { options }),
    // Writing the default down replaces no master.
    ...(etcdDiskGb !== ETCD_DISK_GB && { etcdDiskGb }),
  };
  if (pool.role === 'gateway') return machine;
  const hostConfiguration = hostConfigurationOf(spec.hostConfiguration, pool.hostConfiguration);
  return {
    ...machine,
    ...softwareFor(spec, pool, versions),
    ...(hostConfiguration && { hostConfiguration }),
  };
}

function softwareFor(
  { kubernetes, cloudProvider, scripts, settings }: ClusterSpec,
  { role, version: pinned }: Pool,
  { version, components }: Versions,
): SoftwareTemplate {
  if (!kubernetes)
    return {
      ...(scripts?.configure && { script: scripts.configure }),
      ...(settings && { settings }),
    };
  const config = cloudProvider?.config ?? {};
  // A change to the control plane's settings is no reason to replace an agent.
  const kubeadm =
    role === 'agent'
      ? { ...omit(kubernetes.kubeadm, 'patches'), clusterConfiguration: {} }
      : kubernetes.kubeadm;
  return {
    ...(Object.keys(config).length > 0 && { cloudConfig: config }),
    kubernetes: {
      ...installed(kubernetes, components),
      kubeadm,
      version: version ?? pinned ?? kubernetes.version,
    },
  };
}
