import { parse } from '../model/parse';
import { givenSpec } from '../model/spec';
import type { WrittenSpec } from '../model/spec';
import { isPassedOn } from '../model/spec-schema';
import { readDocument } from './document';

/** Reads and checks a spec in YAML or JSON. What it leaves open stays so: for an apply, that means "as it is". */
export async function readSpecFile(path: string): Promise<WrittenSpec> {
  const { data, locate } = await readDocument(path, { isPassedOn });
  return parse(givenSpec, data, path, locate);
}
