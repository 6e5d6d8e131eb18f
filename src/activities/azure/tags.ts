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
  const { Merge, Delete } = retagging(found, before, after);
  await patchTags(resources, ref, 'Merge', Object.fromEntries(Merge));
  await patchTags(resources, ref, 'Delete', Object.fromEntries(Delete));
}

export async function patchTags(
  resources: Resources,
  ref: Ref,
  operation: 'Merge' | 'Delete',
  tags: Record<string, string>,
): Promise<void> {
  if (Object.keys(tags).length === 0) return;
  const scope = idOf(resources.record, ref).slice(1);
  await resources.operate(`tag ${titleOf(ref)}`, (options) =>
    resources.clients.resources.tagsOperations.beginUpdateAtScopeAndWait(
      scope,
      { operation, properties: { tags } },
      options,
    ),
  );
}
