import { X509Certificate } from 'node:crypto';
import sortBy from 'lodash/sortBy';
import type { CertificateRequest, ClusterAccess } from '../../model/changes/requests';
import { controlPlaneEndpoint, internalEndpoint } from '../../model/cluster/api-endpoint';
import { clusterStopped } from '../../model/cluster/guards';
import { assertHasKubernetes } from '../../model/cluster/record';
import { isLongPast } from '../../model/cluster/revocations';
import { SlipwayError } from '../../model/common/errors';
import { milliseconds } from '../../model/common/schema-fields';
import { holderOf, revocationOf } from '../../model/kubernetes/access';
import type { Grant } from '../../model/kubernetes/access';
import { apiUrl } from '../../model/kubernetes/kubeadm';
import { usesApiProxy } from '../../model/spec/inventory';
import { kubernetesApi } from '../flavors/k8s/control-plane';
import { addGrant, deleteGrants, listGrants } from '../kubernetes/access';
import { signRequest } from '../kubernetes/certificates';
import type { Kubernetes } from '../kubernetes/connections';
import type { Cluster } from '../reconcile/cluster';

// These take no lease: access must be given and taken back in the middle of any operation.

function openApi(cluster: Cluster): Promise<Kubernetes> {
  assertHasKubernetes(cluster.record);
  return kubernetesApi(cluster);
}

export async function grantAccess(
  cluster: Cluster,
  { request, ttl, role }: CertificateRequest,
): Promise<ClusterAccess> {
  const { record, name } = cluster;
  const kubernetes = await openApi(cluster);
  const certificate = await signRequest(kubernetes, request, Math.round(milliseconds(ttl) / 1000));
  const { subject, valid_to: validTo } = new X509Certificate(certificate).toLegacyObject();
  const holder = holderOf(subject);
  if (!holder)
    throw new SlipwayError(
      'InvalidInput',
      `Cluster ${name} hands out no certificate whose rights could not be revoked. Use the CLI or the library of the workers' release.`,
    );
  await addGrant(kubernetes, {
    ...holder,
    role,
    issuedAt: new Date().toISOString(),
    expiresAt: new Date(validTo).toISOString(),
  });
  const grants = await listGrants(kubernetes);
  await deleteGrants(
    kubernetes,
    grants.filter(({ expiresAt }) => isLongPast(expiresAt, Date.now())),
  );

  const internalAddress = internalEndpoint(record).host;
  const { host = internalAddress, port } = controlPlaneEndpoint(record) ?? {};
  return {
    internalAddress,
    server: apiUrl(host, port),
    authority: kubernetes.authority,
    certificate,
    ...(usesApiProxy(record.spec) && { isServerAMaster: true }),
  };
}

export async function listAccess(cluster: Cluster): Promise<Grant[]> {
  if (cluster.record.stopped) throw clusterStopped(cluster.name);
  const grants = await listGrants(await openApi(cluster));
  return sortBy(
    grants.filter(({ expiresAt }) => Date.parse(expiresAt) > Date.now()),
    ['user', 'expiresAt'],
  );
}

/** Resolves to the grants that it has ended. */
export async function revokeUser(cluster: Cluster, user: string): Promise<Grant[]> {
  const { record, services, name } = cluster;
  if (record.stopped) throw clusterStopped(name);
  const kubernetes = await openApi(cluster);
  const grants = (await listGrants(kubernetes)).filter((grant) => grant.user === user);
  const revocation = revocationOf(user, grants, new Date().toISOString());
  if (grants.length > 0) await services.records.note(record, { revocations: [revocation] });
  // A misspelt name must not look like a success.
  else if (!record.revocations?.some((each) => each.user === user))
    throw new SlipwayError(
      'InvalidInput',
      `Cluster ${name} has given no kubeconfig to ${user}. slipway access list ${name} shows who has one.`,
    );
  await deleteGrants(kubernetes, grants);
  return grants;
}
