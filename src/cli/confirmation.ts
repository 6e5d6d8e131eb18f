import { createInterface } from 'node:readline/promises';
import type { ApplyInput, Slipway } from '../client';
import { NEEDS_CONFIRMATION } from '../model/cluster/guards';
import { messageOf, SlipwayError } from '../model/common/errors';
import { describeChanges } from './plan';

export async function ask(question: string): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return (await terminal.question(question)).trim();
  } finally {
    terminal.close();
  }
}

function askForName(warning: string): Promise<string> {
  return ask(`${warning} Type its name to go on: `);
}

export function confirmLoss(deed: string, warning: string): Promise<string> {
  if (!process.stdin.isTTY) throw new SlipwayError('InvalidInput', `${deed} needs confirmation. Add --yes.`);
  return askForName(warning);
}

/** Runs an operation. If it is refused for lack of confirmation, asks in the terminal and runs it again. */
export async function confirmingIfAsked(
  { yes, id }: { yes?: boolean; id?: string },
  cluster: string,
  run: (confirm?: string) => Promise<void>,
): Promise<void> {
  try {
    await run(yes ? cluster : undefined);
  } catch (error) {
    const [, hazards] =
      new RegExp(`${NEEDS_CONFIRMATION}\\. (.*) Nothing was changed`).exec(messageOf(error)) ?? [];
    // With `--id` there can be no second run, because the refused run has used that workflow ID.
    if (hazards === undefined || !process.stdin.isTTY || id !== undefined) throw error;
    await run(await askForName(`${hazards} This is cluster ${cluster}.`));
  }
}

/** Shows an apply's hazards and asks to confirm them. Without a terminal, the apply itself refuses and says why. */
export async function confirmApply(slipway: Slipway, input: ApplyInput): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  const { changes = [], plan } = await (await slipway.apply({ ...input, dryRun: true })).result();
  if (!plan?.hazards?.length) return undefined;
  console.error(describeChanges(changes));
  return askForName(`${plan.hazards.join(' ')} This is cluster ${input.spec.name}.`);
}
