import { existsSync } from 'node:fs';
import path from 'node:path';
import { run } from 'jest';

const PARTS = [
  'arm-schemas',
  'bicep-types',
  'recordings',
  'skus',
  'lro-samples.json',
  'recorded-errors.json',
];

function fail(problem) {
  console.error(`${problem}\nUsage: npm run test:conformance -- FOLDER [jest arguments]`);
  process.exit(2);
}

const [folder, ...jestArguments] = process.argv.slice(2);
if (!folder) fail("Name the folder whose azure/ holds Microsoft's schemas and the recordings.");
const azure = path.resolve(process.env.INIT_CWD ?? '.', folder, 'azure');
const missing = PARTS.filter((part) => !existsSync(path.join(azure, part)));
if (missing.length) fail(`${azure} lacks ${missing.join(', ')}.`);

process.env.SLIPWAY_TEST_AZURE_DATA = azure;
void run(['--config', path.join(__dirname, 'jest.config.js'), ...jestArguments]);
