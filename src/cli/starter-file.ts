import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { parseDocument } from 'yaml';
import type { Document } from 'yaml';
import { messageOf, SlipwayError } from '../model/common/errors';

const PACKAGE = path.join(__dirname, '../..');

export function notWritten(file: string, why: string): SlipwayError {
  return new SlipwayError('InvalidInput', `${file} was not written: ${why}`);
}

/** Reads one of the examples, once it is clear that `file` can take it. */
export async function openStarter(file: string, example: string): Promise<Document> {
  if (/\.json$/i.test(file))
    throw notWritten(file, 'the starter is YAML, for its comments. Name a .yaml file.');
  if (existsSync(file)) throw notWritten(file, 'it exists. Name a new file.');
  return parseDocument(await readFile(path.join(PACKAGE, 'examples', example), 'utf8'));
}

export async function saveStarter(file: string, starter: Document): Promise<void> {
  const schema = path.relative(path.dirname(file), path.join(PACKAGE, 'schemas/cluster.json'));
  const body = starter.toString({ flowCollectionPadding: false, lineWidth: 0 });
  await writeFile(file, `# yaml-language-server: $schema=${encodeURI(schema)}\n${body}`, {
    flag: 'wx',
  }).catch((error: unknown) => {
    throw notWritten(file, `${messageOf(error)}. Name a new file.`);
  });
}
