import { claimedHosts } from '../../../model/cluster/claims';
import type { OwnerMark } from '../../../model/cluster/owner';
import { messageOf } from '../../../model/common/errors';
import { latestMark, markBearers } from '../../../model/providers/hosts/machines';
import { toBase64 } from './answers';
import type { OwnHosts } from './own-hosts';

// The owner mark is written to more than half of a few hosts, and read from at least half. So a read meets the last
// write, and a dead host does not delay it.

/** Resolves once `enough` have a result, or else when all have ended. */
function firstResults<T>(attempts: Promise<T | undefined>[], enough: number): Promise<T[]> {
  const results: T[] = [];
  return new Promise((resolve) => {
    const noted = attempts.map(async (attempt) => {
      const result = await attempt;
      if (result !== undefined && results.push(result) >= enough) resolve([...results]);
    });
    void Promise.allSettled(noted).then(() => resolve(results));
  });
}

export async function readOwnerMark(hosts: OwnHosts): Promise<OwnerMark | undefined> {
  const record = await hosts.latest();
  // Other activities may share this read, so it must not be cancelled with this one.
  const { signal } = new AbortController();
  const marks = markBearers(record).map(async (host) => {
    const report = await hosts.report(host, signal);
    return typeof report !== 'string' && report.claim?.clusterId === record.id
      ? report.claim.mark
      : undefined;
  });
  return latestMark(await firstResults(marks, marks.length / 2));
}

/** A new owner writes to every host, as the former one may know other hosts as the bearers. */
export async function writeOwnerMark(hosts: OwnHosts, mark: OwnerMark, found?: OwnerMark): Promise<void> {
  const record = await hosts.latest();
  const isTakeOver = found !== undefined && found.owner !== mark.owner;
  const failures: string[] = [];
  const writes = (isTakeOver ? claimedHosts(record) : markBearers(record)).map((host) =>
    hosts
      .change(host, 'mark', toBase64(mark.owner), String(mark.generation))
      .catch((error: unknown) => void failures.push(messageOf(error))),
  );
  const written = await firstResults(writes, (writes.length + 1) / 2);
  if (!isTakeOver) return;
  await Promise.all(writes);
  if (written.length === 0) throw new Error(`No host has taken the new owner's mark: ${failures[0]}`);
}
