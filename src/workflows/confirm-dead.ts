import { confirmDeadInput } from '../model/changes/requests';
import type { ConfirmDeadInput } from '../model/changes/requests';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/** Gives a person's word that a silent host is off for good, after which operations may remove its node. */
export async function confirmDead(input: ConfirmDeadInput): Promise<void> {
  const { name, node } = checked(confirmDeadInput, input);
  await lookUp(name, ({ confirmHostDead }) => confirmHostDead(name, node));
}
