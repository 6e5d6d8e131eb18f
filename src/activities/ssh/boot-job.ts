import { gzipSync } from 'node:zlib';
import once from 'lodash/once';
import type { BootJob } from '../../model/cluster/host-files';
import { type Verbs, type HostSetup, SCRIPT, SCRIPT_PATH } from './verbs';

const INPUT_PATH = '/run/slipway-boot.json';

/** The verbs that a new machine runs by itself. Each starts a job, and does not wait for it. */
export interface BootVerbs {
  /** Starts the job of `prepare`. */
  'prepare-at-boot': Verbs['prepare']['input'];
  /** Starts the part of that job that installs programs. */
  'download-at-boot': HostSetup & Pick<Verbs['prepare']['input'], 'downloads'>;
}

function packed(text: string): string {
  return gzipSync(text).toString('base64');
}

const packedScript = once(() => packed(SCRIPT));

/** The script is put where the worker looks for it, which spares its upload. */
export function bootJob<Verb extends keyof BootVerbs>(verb: Verb, input: BootVerbs[Verb]): BootJob {
  return {
    files: [
      { path: SCRIPT_PATH, gzipBase64: packedScript() },
      { path: INPUT_PATH, gzipBase64: packed(JSON.stringify(input)) },
    ],
    command: `bash ${SCRIPT_PATH} ${verb} <${INPUT_PATH}`,
  };
}
