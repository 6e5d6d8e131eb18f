import { createInterface } from 'node:readline/promises';
import type { ApplyInput, Slipway } from '../client';
import { SlipwayError } from '../model/errors';
import { describeChanges } from './plan';

async function askForName(warning: string): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return (await terminal.question(`${warning} Type its name to go on: `)).trim();
  } finally {
    terminal.close();
  }
}

export function confirmLoss(deed: string, warning: string): Promise<string> {
  if (!process.stdin.isTTY) throw new SlipwayError('InvalidInput', `${deed} needs confirmation. Add --yes.`);
  return askForName(warning);
}

/** With nobody to ask, the apply itself refuses what needs confirmation, and says why. */
export async function confirmApply(slipway: Slipway, input: ApplyInput): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  const { changes = [], plan } = await (await slipway.apply({ ...input, dryRun: true })).result();
  if (!plan?.hazards?.length) return undefined;
  console.error(describeChanges(changes));
  return askForName(`${plan.hazards.join(' ')} This is cluster ${input.spec.name}.`);
}
