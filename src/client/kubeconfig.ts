import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { Name, Pkcs10CertificateRequestGenerator } from '@peculiar/x509';
import { stringify } from 'yaml';
import type { ClusterAccess } from '../model/changes/requests';
import { subjectOf } from '../model/kubernetes/access';
import type { AccessRole } from '../model/kubernetes/access';

export interface KubeconfigOptions {
  /** Whose it is, for the audit log and for revoking it. Default: the caller's login name. */
  user?: string;
  /** Its rights, in the whole cluster. Default: `admin`. */
  role?: AccessRole;
  /** How long the certificate lasts, from `10m` to `7d`. Default: `8h`. */
  ttl?: string;
  /** Points the kubeconfig at `slipway tunnel` on this local port. */
  tunnelPort?: number;
}

/** Generates a key, has `sign` issue its certificate, and builds a kubeconfig. The key is never sent anywhere. */
export async function buildKubeconfig(
  cluster: string,
  user: string,
  sign: (request: string) => Promise<ClusterAccess>,
  tunnelPort?: number,
): Promise<string> {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const { CN, O } = subjectOf({ id: randomBytes(8).toString('hex'), user });
  const request = await Pkcs10CertificateRequestGenerator.create(
    {
      name: new Name([{ O: [O] }, { CN: [{ utf8String: CN }] }]),
      keys,
      signingAlgorithm: algorithm,
    },
    webcrypto,
  );
  const { server, internalAddress, authority, certificate, isServerAMaster } = await sign(
    request.toString('pem'),
  );
  const endpoint =
    tunnelPort === undefined
      ? { server, ...(isServerAMaster && { 'tls-server-name': internalAddress }) }
      : { server: `https://127.0.0.1:${tunnelPort}`, 'tls-server-name': internalAddress };
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' });
  const base64 = (pem: string | Buffer): string => Buffer.from(pem).toString('base64');
  const login = `${CN}@${cluster}`;
  return stringify(
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name: cluster, cluster: { ...endpoint, 'certificate-authority-data': base64(authority) } },
      ],
      users: [
        {
          name: login,
          user: { 'client-certificate-data': base64(certificate), 'client-key-data': base64(key) },
        },
      ],
      contexts: [{ name: cluster, context: { cluster, user: login } }],
      'current-context': cluster,
    },
    { version: '1.1', lineWidth: 0 },
  );
}
