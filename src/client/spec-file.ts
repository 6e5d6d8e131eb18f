import { readFile } from 'node:fs/promises';
import { parse } from 'yaml';
import { messageOf, SlipwayError } from '../model/errors';
import { validateSpec } from '../model/spec';
import type { ClusterSpec } from '../model/spec';

/** Reads and checks a spec in YAML or JSON. */
export async function readSpecFile(path: string): Promise<ClusterSpec> {
  let document: unknown;
  try {
    document = parse(new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path)), { merge: true });
  } catch (error) {
    throw new SlipwayError(
      'InvalidInput',
      `${path} cannot be read as YAML or JSON in UTF-8: ${messageOf(error)}`,
      { cause: error },
    );
  }
  return validateSpec(document, path);
}
