import { parse } from '../model/parse';
import type { WorkloadSpec } from '../model/workload/schema';
import { workloadSpec } from '../model/workload/spec';
import { readDocument } from './document';

/** Reads and checks a workload in YAML or JSON. Values are read as text, so that `True` and `007` stay as typed. */
export async function readWorkloadFile(path: string): Promise<WorkloadSpec> {
  const { data, locate } = await readDocument(path, { schema: 'failsafe', customTags: ['null'] });
  return parse(workloadSpec, data, path, locate);
}
