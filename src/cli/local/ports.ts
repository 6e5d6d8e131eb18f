import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import type { Command } from 'commander';
import { messageOf, SlipwayError } from '../../model/common/errors';
import { wholeNumber } from '../arguments';

export const UI_PORT_OFFSET = 1000;

export interface PortOptions {
  port: number;
  uiPort?: number;
}

export function withPortOptions(command: Command): Command {
  return command
    .option('--port <port>', "Temporal's port", wholeNumber(1, 65_535), 7233)
    .option(
      '--ui-port <port>',
      "the port of Temporal's UI (default: 1000 above Temporal's)",
      wholeNumber(1, 65_535),
    );
}

/** Resolves to the reason why a port cannot be listened on, or to undefined if it can. */
async function problemWith(port: number): Promise<string | undefined> {
  const probe = createServer();
  try {
    await once(probe.listen(port, '127.0.0.1'), 'listening');
  } catch (error) {
    const isTaken = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    return isTaken ? 'is taken' : `cannot be used: ${messageOf(error)}`;
  }
  await once(probe.close(), 'close');
  return undefined;
}

/** Without this check, Temporal would fail with no explanation, or seem to start because another server answers. */
export async function assertFree(port: number, purpose: string, remedy: string): Promise<void> {
  const problem = await problemWith(port);
  if (problem) throw new SlipwayError('Failed', `Port ${port}, for ${purpose}, ${problem}. ${remedy}`);
}

export async function isFree(port: number): Promise<boolean> {
  return (await problemWith(port)) === undefined;
}

export async function assertPortsFree({ port, uiPort }: Required<PortOptions>): Promise<void> {
  await assertFree(port, 'Temporal', 'Stop what uses it, or choose another with --port.');
  await assertFree(uiPort, "Temporal's UI", 'Stop what uses it, or choose another with --ui-port.');
}

/** Picks a free port below the system's ephemeral range, so that it is still free after a restart. */
export async function lastingPort(): Promise<number> {
  const port = randomInt(20_000, 30_000);
  return (await problemWith(port)) === 'is taken' ? lastingPort() : port;
}
