import { readFileSync } from 'node:fs';
import path from 'node:path';
import { parseEnv } from 'node:util';
import { runCli, startCli } from './processes';

/** `slipway dev`, once it is ready. */
export async function runDev(dir, { port, uiPort }, program = undefined) {
  const ports = ['--port', String(port), '--ui-port', String(uiPort)];
  const dev = startCli(['dev', '--dir', dir, '--time-scale', '200', ...ports], {}, program);
  await dev.prints('Ctrl-C stops it');
  const settings = parseEnv(readFileSync(path.join(dir, 'env'), 'utf8'));
  const cli = (...words) => runCli(words, settings, program);
  return {
    output: dev.output(),
    cli,
    json: async (...words) => JSON.parse((await cli(...words, '-o', 'json')).stdout),
    stop: dev.stop,
  };
}
