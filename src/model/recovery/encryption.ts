import { kubernetesOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { SlipwayError } from '../common/errors';
import { ENCRYPTION_FILE, encryptionFileFor, unlessSlipways } from '../kubernetes/control-plane-defaults';
import { ENCRYPTION_FLAG } from '../spec/kubeadm-flags';

/** The EncryptionConfiguration that opens a backup's Secrets: its text, or the new API server's own file, or none. */
export interface BackupEncryption {
  configuration?: string;
  file?: string;
}

interface BackupKeys {
  id: string;
  pki: Record<string, string>;
  encryptionFile?: string | null;
}

/** A backup holds Slipway's keys, and those of the user only if their file was among the `sharedFiles`. */
export function encryptionOf(record: ClusterRecord, { pki, encryptionFile }: BackupKeys): BackupEncryption {
  const file = unlessSlipways(encryptionFileFor(kubernetesOf(record)));
  // A backup of an early release does not say whether its cluster had a file of the user's.
  if (encryptionFile === undefined && !pki[ENCRYPTION_FILE]) return { file };
  if (!encryptionFile) return { configuration: pki[ENCRYPTION_FILE] };
  const [, base64] = pki[encryptionFile]?.split(' ') ?? [];
  if (base64 === undefined) return { file };
  return {
    configuration: new TextDecoder().decode(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))),
  };
}

export function assertCanDecrypt(draft: ClusterRecord, cluster: string, backup: BackupKeys): void {
  const { configuration, file } = encryptionOf(draft, backup);
  if (!backup.encryptionFile || configuration !== undefined || file !== undefined) return;
  throw new SlipwayError(
    'InvalidInput',
    `The Secrets in backup ${backup.id} of cluster ${cluster} are encrypted with your file ${backup.encryptionFile}, which the backup does not hold. Give cluster ${draft.spec.name} an ${ENCRYPTION_FLAG} with the same keys.`,
  );
}
