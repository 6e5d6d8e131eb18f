import { SlipwayError } from './errors';
import type { ScaleRequest } from './messages';
import type { ClusterRecord } from './record';

/** `command` is what goes on all the same, without its `--yes`. */
export function assertConfirmed(
  { spec: { name } }: ClusterRecord,
  { deed, command }: { deed: string; command: string },
  hazards: string[],
  confirm?: string,
): void {
  if (hazards.length === 0 || confirm === name) return;
  throw new SlipwayError(
    'InvalidInput',
    `${deed} cluster ${name} ${NEEDS_CONFIRMATION}. ${hazards.join(' ')} Nothing was changed. To go on, give the cluster's name as confirm, or run: ${command} --yes`,
  );
}

export const NEEDS_CONFIRMATION = 'needs confirmation';

export function scaleCommand({ name, pool, count, by, remove }: ScaleRequest): string {
  const flags = Object.entries({ pool, count, by, remove: remove?.join() }).filter(
    ([, value]) => value !== undefined,
  );
  return ['slipway scale', name, ...flags.map(([flag, value]) => `--${flag} ${value}`)].join(' ');
}
