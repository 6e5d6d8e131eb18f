import { idOf, titleOf } from '../../model/graph';
import type { Ref } from '../../model/graph';
import { hasTags, retagging } from '../../model/ownership';
import type { Resources } from './resources';

/** The Tags API changes single tags, so those that others set meanwhile stay. */
export async function retagResource(
  resources: Resources,
  ref: Ref,
  before: Record<string, string>,
  after: Record<string, string>,
): Promise<void> {
  if (ref.borrowed || ref.kind === 'A' || !hasTags(ref)) return;
  const found = await resources.settled(ref);
  if (!found || !(await resources.owns(ref, found))) return;
  const scope = idOf(resources.record, ref).slice(1);
  for (const [operation, entries] of Object.entries(retagging(found, before, after))) {
    if (entries.length === 0) continue;
    const patch = { operation, properties: { tags: Object.fromEntries(entries) } };
    await resources.operate(`tag ${titleOf(ref)}`, (options) =>
      resources.clients.resources.tagsOperations.beginUpdateAtScopeAndWait(scope, patch, options),
    );
  }
}
