// Runs at build time. Bundling takes seconds, which would delay a worker that replaces a dead one.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { WORKFLOW_BUNDLE } from './bundle-path';

const DIST = path.join(__dirname, '..');

// tsc keeps the output of a source file that has moved, and an old `nodes.js` would be loaded in place of
// `nodes/index.js`. Emptying `dist` instead would break a worker that runs from it during a build.
for (const file of readdirSync(DIST, { recursive: true, encoding: 'utf8' })) {
  const source = path.join(DIST, '../src', file.replace(/\.(js|js\.map|d\.ts)$/, '.ts'));
  if (source.endsWith('.ts') && !existsSync(source) && path.join(DIST, file) !== WORKFLOW_BUNDLE)
    rmSync(path.join(DIST, file));
}

void bundleWorkflowCode({
  workflowsPath: require.resolve('../workflows'),
  payloadConverterPath: require.resolve('./payload-converter'),
  logger: new DefaultLogger('ERROR'),
}).then(({ code }) => writeFile(WORKFLOW_BUNDLE, code));
