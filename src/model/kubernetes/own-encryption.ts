import { assertHasKubernetes } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { SlipwayError } from '../common/errors';
import { MASTER_POOL, recordId } from '../common/names';
import { ENCRYPTION_FLAG } from '../spec/kubeadm-flags';
import { ENCRYPTION_PATH, encryptionFileFor } from './control-plane-defaults';

/** Masters that were built from a spec with other keys than those `inUse` could read none of the cluster's Secrets. */
export function assertEncryptionFile(record: ClusterRecord, inUse: string | undefined, remedy: string): void {
  const wanted = encryptionFileFor(
    record.pools[MASTER_POOL]?.template.kubernetes ?? assertHasKubernetes(record),
  );
  // Slipway's own file may be added to a master that has none, as that begins with plain text.
  if (inUse === wanted || (inUse === undefined && wanted === ENCRYPTION_PATH)) return;
  const isSlipways = inUse === ENCRYPTION_PATH && wanted !== undefined;
  const setting = inUse && !isSlipways ? `the ${ENCRYPTION_FLAG} ${inUse}` : `no ${ENCRYPTION_FLAG} of yours`;
  throw new SlipwayError(
    'InvalidInput',
    `The spec does not describe cluster ${record.spec.name}, whose API server has ${setting}. ${remedy}`,
  );
}

/** No apply may change that flag, so the record itself must go. */
export function adoptAgainRemedy(cluster: string): string {
  return `New masters could not read its Secrets. Terminate the workflow ${recordId(cluster)}, and adopt the cluster with a corrected spec.`;
}
