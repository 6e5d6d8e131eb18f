import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';

const folder = process.env.SLIPWAY_TEST_AZURE_DATA;
if (!folder) throw new Error('Run this suite with: npm run test:conformance -- FOLDER');

/** The example files of other tools. */
export const INPUTS = path.join(folder, '../inputs');

export const readData = (file) => JSON.parse(readFileSync(path.join(folder, file), 'utf8'));

export const dataFiles = (subfolder) =>
  readdirSync(path.join(folder, subfolder), { recursive: true })
    .filter((file) => file.endsWith('.json'))
    .map((file) => path.join(subfolder, file))
    .sort();

/** Prints past Jest's console, which would bury the lines in stack traces. */
export const report = (...lines) => process.stderr.write(`\n${lines.join('\n')}\n\n`);

export function tally(items) {
  const counts = new Map();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return [...counts].map(([item, count]) => `  ${String(count).padStart(4)}  ${item}`);
}

/** The type that a path is about, such as `Microsoft.Network/routeTables/routes`. An action counts as a child. */
export function typeAt(pathname) {
  const [, provider, rest] = /.*\/providers\/([^/]+)\/(.*)/i.exec(pathname) ?? [];
  if (!provider) return /\/resourceGroups\//i.test(pathname) ? 'Microsoft.Resources/resourceGroups' : '';
  return [provider, ...rest.split('/').filter((_, index) => index % 2 === 0)].join('/');
}
