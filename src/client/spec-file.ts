import { readFile } from 'node:fs/promises';
import { parse as parseYaml } from 'yaml';
import type { SchemaOptions } from 'yaml';
import { messageOf, SlipwayError } from '../model/errors';
import { parse } from '../model/parse';
import { givenSpec } from '../model/spec';
import type { WrittenSpec } from '../model/spec';
import type { WorkloadSpec } from '../model/workload/schema';
import { validateWorkload } from '../model/workload/spec';

/** Reads and checks a spec in YAML or JSON. What it leaves open stays so: for an apply, that means "as it is". */
export async function readSpecFile(path: string): Promise<WrittenSpec> {
  return parse(givenSpec, await readDocument(path), path);
}

/** Reads and checks a workload in YAML or JSON. Numbers are read as text, so that `1.10` and `007` stay as typed. */
export async function readWorkloadFile(path: string): Promise<WorkloadSpec> {
  return validateWorkload(await readDocument(path, { schema: 'failsafe', customTags: ['null'] }), path);
}

async function readDocument(path: string, options: SchemaOptions = {}): Promise<unknown> {
  let document: unknown;
  try {
    document = parseYaml(new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path)), {
      merge: true,
      ...options,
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
  return document;
}
