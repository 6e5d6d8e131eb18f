import { idOf, titleOf } from '../../../model/providers/azure/graph';
import type { Ref } from '../../../model/providers/azure/graph';
import { vmOf } from '../../../model/providers/azure/node-graph';
import { hasTags, retagging, tagOf } from '../../../model/providers/azure/tags';
import type { Resources } from './resources';

/** Sets or removes one of a VM's tags. `change` receives the current value. */
export async function retag(
  resources: Resources,
  name: string,
  tag: string,
  change: (value?: string) => string | undefined,
): Promise<void> {
  const vm = await resources.settled(vmOf(name));
  const before = vm && tagOf(vm, tag);
  const value = vm && change(before);
  if (!vm || value === before) return;
  await resources.assertOwned(vmOf(name), vm);
  await patchTags(resources, vmOf(name), value ? 'Merge' : 'Delete', { [tag]: value || (before ?? '') });
}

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

/**
 * Uses the Tags API, which changes individual tags, so tags that others set concurrently are kept.
 * @see https://learn.microsoft.com/en-us/rest/api/resources/tags/update-at-scope
 */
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
