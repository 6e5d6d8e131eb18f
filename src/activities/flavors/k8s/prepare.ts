import { log } from '@temporalio/activity';
import { stringify as toml } from 'smol-toml';
import type { HostFile, BootJob } from '../../../model/cluster/host-files';
import type { Machine } from '../../../model/cluster/node';
import { messageOf } from '../../../model/common/errors';
import { MASTER_POOL } from '../../../model/common/names';
import {
  containerdConfiguration,
  POD_NETWORK,
  downloadsFor,
  daemonImages,
} from '../../../model/kubernetes/host-setup';
import { yamlDocuments, etcdDataDir, imageDocuments } from '../../../model/kubernetes/kubeadm';
import { hasOwnPodNetwork, hasExistingPodNetwork } from '../../../model/spec/network';
import type { ClusterContext, LeasedContext } from '../../context/cluster';
import { hostSetup, setupWithoutSecrets } from '../../context/host-configuration';
import { podsOn } from '../../kubernetes/nodes';
import type { PlannedMachine } from '../../providers/provider';
import { withoutSecrets } from '../../runtime/redact';
import { bootJob } from '../../ssh/boot-job';
import type { HostSetup, Verbs } from '../../ssh/verbs';
import { apiProxyFiles } from './api-proxy';
import { kubernetesApi } from './control-plane';
import { assertKernelEnforcesPolicies } from './network-policy';

// Makes a host ready to join.

/** The files that containerd and the cloud provider read on a pool's nodes. */
export function runtimeFiles({ record, provider }: ClusterContext, pool: string): HostFile[] {
  return [
    { path: '/etc/containerd/config.toml', content: toml(containerdConfiguration(record, pool)) },
    ...(hasOwnPodNetwork(record.spec)
      ? [{ path: POD_NETWORK.path, content: JSON.stringify(POD_NETWORK.template) }]
      : []),
    ...(provider.cloudProvider?.hostFiles(pool) ?? []),
  ];
}

function preparation(
  { record }: ClusterContext,
  { pool, etcdDevices }: PlannedMachine,
  setup: HostSetup,
): Verbs['prepare']['input'] {
  return {
    ...setup,
    downloads: downloadsFor(record, pool),
    kubeadmConfig: yamlDocuments(imageDocuments(record)),
    podCidr: hasExistingPodNetwork(record.spec) ? undefined : record.spec.network.podCidr,
    controlPlane: pool === MASTER_POOL,
    etcdDataDir: pool === MASTER_POOL ? etcdDataDir(record) : undefined,
    etcdDisk: etcdDevices && { devices: etcdDevices, folder: etcdDataDir(record) },
  };
}

/** This attaches to the job that the host has begun at its boot. A job that has already failed is run again. */
export async function prepareHost(cluster: LeasedContext, machine: Machine): Promise<void> {
  await assertKernelEnforcesPolicies(cluster, machine);
  const own = [...runtimeFiles(cluster, machine.pool), ...apiProxyFiles(cluster, machine)];
  const setup = hostSetup(cluster, machine.pool, own);
  await cluster.hosts.runJob(machine, 'prepare', preparation(cluster, machine, setup));
}

/** A host that needs a secret can only install its programs, and not even that if apt needs the secret. */
export function prepareAtBoot(cluster: ClusterContext, machine: PlannedMachine): BootJob | undefined {
  const { setup, withheld } = setupWithoutSecrets(cluster, machine.pool, runtimeFiles(cluster, machine.pool));
  if (withheld.length === 0) return bootJob('prepare-at-boot', preparation(cluster, machine, setup));
  if (withheld.some((path) => path.startsWith('/etc/apt/'))) return undefined;
  const downloads = downloadsFor(cluster.record, machine.pool);
  return bootJob('download-at-boot', { files: setup.files, packages: [], downloads });
}

/** The node that a host replaces shows which DaemonSets it will run. */
export async function pullDaemonImages(cluster: ClusterContext, machine: Machine): Promise<void> {
  if (machine.replaces === undefined) return;
  try {
    const images = daemonImages(await podsOn(await kubernetesApi(cluster), machine.replaces));
    if (images.length > 0) await cluster.hosts.call(machine, 'pull-images', { images });
  } catch (error) {
    log.warn('No images are pulled ahead', { reason: withoutSecrets(messageOf(error)) });
  }
}
