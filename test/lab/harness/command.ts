import { spawn } from 'node:child_process';

export interface CommandResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end, whatever its exit status. One that a signal ended has the code -1. */
export function attempt([program, ...args]: string[], input = ''): Promise<CommandResult> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args);
    const output = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
    child.on('error', reject);
    child.on('close', (code) => resolve({ code: code ?? -1, ...output }));
    // A program may exit without reading its input; its status tells the rest.
    child.stdin.on('error', () => undefined).end(input);
  });
}

/** Runs a program that must succeed, and returns its output. */
export async function run(command: string[], input?: string): Promise<string> {
  const { code, stdout, stderr } = await attempt(command, input);
  if (code !== 0) {
    throw new Error(`${command.join(' ')} ended with status ${code}:\n${(stderr || stdout).slice(-4000)}`);
  }
  return stdout;
}

export function inNamespace(namespace: string, ...command: string[]): string[] {
  return ['nsenter', `--net=/run/netns/${namespace}`, ...command];
}

export function lines(text: string): string[] {
  return text.split('\n').filter(Boolean);
}
