import { nameInput } from '../model/changes/requests';
import type { NameInput } from '../model/changes/requests';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { checked } from './runtime/failures';

/** Replaces the key that encrypts Secrets in etcd. It restarts nothing, and every Secret stays readable. */
export async function rotateEncryptionKey(
  input: NameInput,
  carried?: Continuation,
): Promise<OperationResult> {
  return operate({
    type: 'rotate',
    cluster: checked(nameInput, input).name,
    args: [input, carried],

    async run(op) {
      await op.check('plan', "Check the masters' keys", () => op.activities.checkRotation(op.lease));
      await rotateKey(op);
    },

    windDown(op) {
      if (op.state.hasBegun)
        op.leave([
          `perhaps two encryption keys, and every Secret readable. Run slipway rotate-encryption-key ${op.lease.cluster} to finish.`,
        ]);
      return Promise.resolve();
    },
  });
}

/** Turns encryption on, once the last master of an earlier release has gone. */
export async function encryptOldSecrets(op: Operation): Promise<void> {
  const { activities, lease } = op;
  if (
    await op.check('encryption', 'See whether Secrets are encrypted', () =>
      activities.canBeginEncrypting(lease),
    )
  )
    await rotateKey(op);
}

async function rotateKey(op: Operation): Promise<void> {
  const { activities, lease } = op;
  await op.step('key/add', 'Give every master a new encryption key', () =>
    activities.addEncryptionKey(lease),
  );
  await op.step('key/promote', 'Have every master write with the new key', () =>
    activities.promoteEncryptionKey(lease),
  );
  await op.step('key/drop', 'Rewrite every Secret, and drop the old key', () =>
    activities.dropOldEncryptionKeys(lease),
  );
}
