import { assertRunning, refusal } from '../../model/cluster/guards';
import { isFitMaster } from '../../model/cluster/node';
import { assertHasKubernetes, kubernetesOf } from '../../model/cluster/record';
import { someOf } from '../../model/common/errors';
import { hasOwnEncryption, hasSecureDefaults } from '../../model/kubernetes/control-plane-defaults';
import { ENCRYPTION_FLAG } from '../../model/spec/kubeadm-flags';
import { encryptsSecrets, Keyring, rewriteSecrets } from '../flavors/k8s/encryption';
import type { HeldCluster } from '../reconcile/cluster';
import { observeReachable } from '../reconcile/observe';

// The steps of a key rotation. Each reads the masters' files and repeats the steps before it, which then change
// nothing. So it does not matter where an earlier run stopped, or whether a master has joined since.

export async function checkRotation(cluster: HeldCluster): Promise<void> {
  const { record } = cluster;
  assertHasKubernetes(record);
  assertRunning(record);
  if (hasOwnEncryption(kubernetesOf(record)))
    throw refusal(
      record,
      `its spec sets ${ENCRYPTION_FLAG}, so its encryption keys are not Slipway's to rotate.`,
    );
  if (!hasSecureDefaults(kubernetesOf(record)))
    throw refusal(
      record,
      'its Secrets are not encrypted. Apply its spec with kubernetes.secureDefaults: true, which turns that on.',
    );
  await openKeyring(cluster);
}

async function openKeyring(cluster: HeldCluster): Promise<Keyring> {
  const { record, name } = cluster;
  const keyring = await Keyring.read(cluster, await observeReachable(cluster));
  if (keyring.mastersWithoutKeys.length === 0) return keyring;
  throw refusal(
    record,
    `an earlier release made master ${someOf(keyring.mastersWithoutKeys)}, which cannot read encrypted Secrets. Upgrade the cluster, or run slipway upgrade ${name} --control-plane-only --replace-all.`,
  );
}

/** Whether Secrets are stored in plain text although every master could read encrypted ones. */
export async function canBeginEncrypting(cluster: HeldCluster): Promise<boolean> {
  const kubernetes = cluster.record.spec.kubernetes && kubernetesOf(cluster.record);
  if (!kubernetes || hasOwnEncryption(kubernetes) || !hasSecureDefaults(kubernetes)) return false;
  const nodes = await observeReachable(cluster);
  if (await encryptsSecrets(cluster, nodes.filter(isFitMaster))) return false;
  const keyring = await Keyring.read(cluster, nodes);
  return keyring.mastersWithoutKeys.length === 0 && keyring.hasPlainText;
}

export async function addEncryptionKey(cluster: HeldCluster): Promise<void> {
  const keyring = await openKeyring(cluster);
  await keyring.makeKey(cluster.lease.runId);
  await keyring.advance('share');
}

export async function promoteEncryptionKey(cluster: HeldCluster): Promise<void> {
  const keyring = await openKeyring(cluster);
  await keyring.advance('share');
  await keyring.advance('promote');
}

export async function dropOldEncryptionKeys(cluster: HeldCluster): Promise<void> {
  const keyring = await openKeyring(cluster);
  await keyring.advance('share');
  await keyring.advance('promote');
  await rewriteSecrets(cluster);
  await keyring.assertRewritten();
  await keyring.advance('drop');
}

export const encryptionSteps = {
  checkRotation,
  canBeginEncrypting,
  addEncryptionKey,
  promoteEncryptionKey,
  dropOldEncryptionKeys,
};
