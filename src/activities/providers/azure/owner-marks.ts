import type { OwnerMark } from '../../../model/cluster/owner';
import { markBearerOf, markOn, markTags } from '../../../model/providers/azure/owner-mark';
import { isOwned } from '../../../model/providers/azure/tags';
import { RecentReads } from '../../runtime/concurrency';
import type { Resources } from './resources';
import { patchTags } from './tags';

const READ_LIMIT_MS = 60_000;

/** Reads and writes the clusters' owner marks. A worker's concurrent calls share one read. */
export class OwnerMarks {
  private readonly reads = new RecentReads<OwnerMark | undefined>();

  /** Reads the mark. The result may be up to `maxAgeMs` old. */
  read(resources: Resources, maxAgeMs = 0): Promise<OwnerMark | undefined> {
    const { record } = resources;
    return this.reads.get(record.id, maxAgeMs, async () => {
      // Other activities may share this read, so it must not be cancelled with this one.
      const options = { ...resources.options, abortSignal: AbortSignal.timeout(READ_LIMIT_MS) };
      return markOn(record, await resources.get(markBearerOf(record.spec), options));
    });
  }

  /** Writes the mark if `check` accepts the current one. Does nothing if no resource exists to hold the mark. */
  async write(resources: Resources, mark: OwnerMark, check: (found?: OwnerMark) => boolean): Promise<void> {
    const { record } = resources;
    const bearer = markBearerOf(record.spec);
    const found = await resources.settled(bearer);
    if (!found || !isOwned(record, found) || !check(markOn(record, found))) return;
    await patchTags(resources, bearer, 'Merge', markTags(mark));
    this.reads.forget(record.id);
  }
}
