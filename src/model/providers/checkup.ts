import type { CheckResult } from '../common/checks';
import { hasInventory } from '../spec/inventory';
import type { WrittenSpec } from '../spec/schema';

export const CHECKUPS = [
  'temporal',
  'worker',
  'clock',
  'ssh-key',
  'backups',
  'azure-credential',
  'azure-permissions',
  'azure-providers',
  'spec',
] as const;

/** One finding of `slipway doctor`. `skipped` means that an earlier failure kept the check from running. */
export type Checkup = Omit<CheckResult, 'name'> & { name: (typeof CHECKUPS)[number] };

/** Returns every check that applies to the spec in order, including those that were not run. */
export function completed(found: Checkup[], spec?: WrittenSpec): Checkup[] {
  return CHECKUPS.filter((name) => !(spec && hasInventory(spec) && name.startsWith('azure-'))).map(
    (name) =>
      found.find((each) => each.name === name) ?? {
        name,
        status: 'skipped',
        evidence: 'It was not checked.',
        remedy: 'Fix what has failed, and run this again.',
      },
  );
}
