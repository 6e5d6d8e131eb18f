import { gunzipSync } from 'node:zlib';
import { parse } from 'yaml';
import type { Host } from '../site/state';
import { startJob } from './jobs';

interface CloudConfig {
  write_files?: { path: string; content: string }[];
  runcmd?: string[];
}

/** The verb of the host script that cloud-init is told to run, with its input as text. */
export function bootCommandIn(customData = ''): { verb: string; input: string } | undefined {
  const { write_files: files = [], runcmd = [] } = (parse(customData) ?? {}) as CloudConfig;
  const [, script, verb, inputPath] = /^bash (\S+) (\S+) <(\S+)/m.exec(runcmd.join('\n')) ?? [];
  const input = files.find(({ path }) => path === inputPath);
  if (!verb || !input || !files.some(({ path }) => path === script)) return undefined;
  return { verb, input: gunzipSync(Buffer.from(input.content, 'base64')).toString() };
}

/** A host that only downloads at its boot gains no time here, as a preparation is simulated as one step. */
export function runCloudInit(host: Host): void {
  const { verb, input = '' } = bootCommandIn(host.customData) ?? {};
  if (verb) host.hasScript = true;
  if (verb === 'prepare-at-boot') startJob(host, 'prepare', JSON.parse(input) as object);
}
