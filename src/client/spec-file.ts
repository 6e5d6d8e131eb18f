import { readFile } from 'node:fs/promises';
import { parse as parseYaml } from 'yaml';
import { messageOf, SlipwayError } from '../model/errors';
import { parse } from '../model/parse';
import { givenSpec } from '../model/spec';
import type { WrittenSpec } from '../model/spec';

/** Reads and checks a spec in YAML or JSON. What it leaves open stays so: for an apply, that means "as it is". */
export async function readSpecFile(path: string): Promise<WrittenSpec> {
  let document: unknown;
  try {
    document = parseYaml(new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path)), {
      merge: true,
    });
  } catch (error) {
    throw new SlipwayError(
      'InvalidInput',
      `${path} cannot be read as YAML or JSON in UTF-8: ${messageOf(error).trimEnd()}\nIf that looks right, look for what cannot be seen: a no-break space, or lines that end in a carriage return alone.`,
      { cause: error },
    );
  }
  if (document === null)
    throw new SlipwayError(
      'InvalidInput',
      `${path} holds no spec: it is empty or all comments. Lines that end in a carriage return alone count as one.`,
    );
  return parse(givenSpec, document, path);
}
