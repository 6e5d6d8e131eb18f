import type { HostFile } from '../../../model/cluster/host-files';
import { withAddress } from '../../../model/cluster/node';
import type { Machine } from '../../../model/cluster/node';
import { kubernetesOf } from '../../../model/cluster/record';
import { MASTER_POOL } from '../../../model/common/names';
import { hasSecureDefaults, signsKubelets } from '../../../model/kubernetes/control-plane-defaults';
import { apiUrl } from '../../../model/kubernetes/kubeadm';
import { LABELS } from '../../../model/kubernetes/nodes';
import type { ClusterContext } from '../../context/cluster';
import { readHostFile } from '../../ssh/verbs';
import { FAILED_HOST_LIMIT_MS, kubernetesApi } from './control-plane';

// A kubelet asks the cluster for its serving certificate, and again before that expires. A service on each master
// approves the requests, so that renewals need no worker.

const APPROVER = '/usr/local/lib/slipway/approve-kubelets.sh';

export const APPROVER_FILES: HostFile[] = [
  { path: APPROVER, content: readHostFile('approve-kubelets.sh'), mode: '0700' },
  {
    path: '/etc/systemd/system/slipway-approve-kubelets.service',
    content: `[Service]\nExecStart=${APPROVER}\nRestart=always\nRestartSec=5\n[Install]\nWantedBy=multi-user.target\n`,
  },
];

/** A master of an earlier release approves nothing, and a kubelet that waits for a certificate serves nothing. */
export async function canRotateServingCertificate(
  cluster: ClusterContext,
  { pool }: Machine,
): Promise<boolean> {
  const { record } = cluster;
  if (!signsKubelets(kubernetesOf(record)) || !hasSecureDefaults(kubernetesOf(record, pool))) return false;
  return (
    pool === MASTER_POOL ||
    hasNode(cluster, `${LABELS.pool}=${MASTER_POOL},${LABELS.protections},${LABELS.protections}!=0`)
  );
}

/** An API server that verifies kubelets could not reach one that has signed its own certificate. */
export async function canVerifyKubelets(cluster: ClusterContext): Promise<boolean> {
  return (
    signsKubelets(kubernetesOf(cluster.record)) && !(await hasNode(cluster, `!${LABELS.servingCertificate}`))
  );
}

async function hasNode(cluster: ClusterContext, labelSelector: string): Promise<boolean> {
  const { core } = await kubernetesApi(cluster);
  return (await core.listNode({ labelSelector, limit: 1 })).items.length > 0;
}

/** Those of these masters whose API servers are ready, and accept any certificate from a kubelet. */
export async function mastersNotVerifyingKubelets(
  { hosts, record }: ClusterContext,
  masters: Machine[],
): Promise<string[]> {
  if (!record.spec.kubernetes || !signsKubelets(kubernetesOf(record))) return [];
  const answers = masters.map(async (master) => {
    const url = apiUrl(withAddress(master).address);
    const server = await hosts.tryCall(master, 'api-server', { url }, FAILED_HOST_LIMIT_MS);
    return server?.ready && !server.verifiesKubelets ? master.name : [];
  });
  return (await Promise.all(answers)).flat();
}
