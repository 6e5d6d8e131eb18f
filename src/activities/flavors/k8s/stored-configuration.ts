import { parse } from 'yaml';
import { withAddress } from '../../../model/cluster/node';
import type { Machine } from '../../../model/cluster/node';
import { kubernetesOf, poolRecord } from '../../../model/cluster/record';
import { MASTER_POOL } from '../../../model/common/names';
import { kubernetesVersion } from '../../../model/common/versions';
import { initDocuments, kubeProxyDocument, yamlDocuments } from '../../../model/kubernetes/kubeadm';
import { adoptAgainRemedy, assertEncryptionFile } from '../../../model/kubernetes/own-encryption';
import type { KubernetesSpec } from '../../../model/spec/cluster-spec';
import type { ClusterContext, LeasedContext } from '../../context/cluster';
import { SYSTEM } from '../../kubernetes/nodes';
import { newToken, revokeToken } from '../../kubernetes/tokens';
import { askJoinedMaster, kubernetesApi } from './control-plane';
import { readProxy, writeProxySettings } from './kube-proxy';
import { canVerifyKubelets } from './serving-certificates';

// The configuration that kubeadm keeps in the cluster, from which joining nodes set themselves up.

/**
 * Stores the target version, the settings and that release's RBAC in the cluster, using the given host's kubeadm.
 * `kubeadm join` reads a master's version and settings from the cluster, and does not create the RBAC.
 * @see https://github.com/kubernetes-sigs/cluster-api/issues/13770
 */
export async function storeVersion(cluster: LeasedContext, machine: Machine): Promise<void> {
  // An adoption could not compare these if the cluster was stopped.
  await assertSameEncryption(cluster, adoptAgainRemedy(cluster.name));
  const kubernetes = await kubernetesApi(cluster);
  await cluster.hosts.runJob(machine, 'store-version', {
    config: yamlDocuments(
      initDocuments(
        cluster.record,
        withAddress(machine),
        newToken(machine.name),
        await canVerifyKubelets(cluster),
      ),
    ),
    adminKubeconfig: kubernetes.adminKubeconfig,
  });
  // The kubeadm phase that writes the RBAC also creates a bootstrap token, which is not needed.
  // https://github.com/kubernetes/kubernetes/blob/master/cmd/kubeadm/app/cmd/phases/init/bootstraptoken.go
  await revokeToken(kubernetes, machine.name);
}

/** The ClusterConfiguration that kubeadm keeps in the cluster. */
async function storedConfiguration(cluster: ClusterContext): Promise<{ kubernetesVersion?: string }> {
  const { core } = await kubernetesApi(cluster);
  const { data } = await core.readNamespacedConfigMap({ namespace: SYSTEM, name: 'kubeadm-config' });
  return (parse(data?.ClusterConfiguration ?? '') as object | null) ?? {};
}

/** Asks a master, as the stored configuration lacks a flag that was added to its static pod by hand. */
export async function assertSameEncryption(cluster: ClusterContext, remedy: string): Promise<void> {
  const { file } = await askJoinedMaster(cluster, (master) =>
    cluster.hosts.call(master, 'encryption-flag', {}),
  );
  assertEncryptionFile(cluster.record, file, remedy);
}

export async function storedVersion(cluster: ClusterContext): Promise<string | undefined> {
  return kubernetesVersion.safeParse((await storedConfiguration(cluster)).kubernetesVersion).data;
}

/**
 * Uploads the kubelet and kube-proxy configuration with the master's kubeadm. Joining nodes and kube-proxy read it
 * from the cluster.
 * @see https://kubernetes.io/docs/tasks/administer-cluster/kubeadm/kubeadm-reconfigure/
 */
export async function storeSettings(
  cluster: LeasedContext,
  master: Machine,
  kubeadm: KubernetesSpec['kubeadm'],
): Promise<void> {
  const { record } = cluster;
  const pool = poolRecord(record, MASTER_POOL);
  const current = kubernetesOf(record);
  const template = {
    ...pool.template,
    kubernetes: { ...current, kubeadm, version: master.version ?? current.version },
  };
  const withSettings = { ...record, pools: { ...record.pools, [MASTER_POOL]: { ...pool, template } } };
  const hasProxy = (await readProxy(cluster)) !== undefined;
  await cluster.hosts.runJob(master, 'store-settings', {
    config: yamlDocuments(initDocuments(withSettings, withAddress(master), newToken(master.name))),
    withProxy: hasProxy && !record.wasTakenOver,
  });
  // kubeadm's phase would also reset the owner's DaemonSet.
  if (hasProxy && record.wasTakenOver) await writeProxySettings(cluster, kubeProxyDocument(withSettings));
}
