import { createHash, randomBytes } from 'node:crypto';
import { TOKEN_TTL_MINUTES } from '../../model/kubernetes/kubeadm';
import { clusterTime } from './clock';
import type { Kubernetes } from './connections';
import { unless } from './nodes';

const NAMESPACE = 'kube-system';

/** The token's ID, its public part, is derived from the node's name, so that any cleanup can find the token. */
function tokenId(node: string): string {
  return BigInt(`0x${createHash('sha256').update(node).digest('hex')}`)
    .toString(36)
    .slice(-6);
}

export function newToken(node: string): string {
  return `${tokenId(node)}.${randomBytes(8).toString('hex')}`;
}

/** Creates a new bootstrap token for one attempt of one node to join. */
export async function issueToken(kubernetes: Kubernetes, node: string): Promise<string> {
  await revokeToken(kubernetes, node);
  const token = newToken(node);
  const [id = '', secret = ''] = token.split('.');
  await kubernetes.core.createNamespacedSecret({
    namespace: NAMESPACE,
    body: {
      metadata: { name: `bootstrap-token-${id}` },
      type: 'bootstrap.kubernetes.io/token',
      stringData: {
        description: `Lets ${node} join`,
        'token-id': id,
        'token-secret': secret,
        expiration: new Date((await clusterTime(kubernetes)) + TOKEN_TTL_MINUTES * 60_000).toISOString(),
        'usage-bootstrap-authentication': 'true',
        'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
      },
    },
  });
  return token;
}

export async function revokeToken({ core }: Kubernetes, node: string): Promise<void> {
  await unless(
    404,
    core.deleteNamespacedSecret({ namespace: NAMESPACE, name: `bootstrap-token-${tokenId(node)}` }),
  );
}
