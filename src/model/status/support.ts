import { poolRecord } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { warning } from '../common/checks';
import type { Finding } from '../common/checks';
import { minorOf, NEWEST_MINOR, seriesOf, traitsOf } from '../common/versions';

/** One warning for each minor of Kubernetes that a pool runs, and that gets no security fixes now, or after `noticeMs`. */
export function endedSupport(record: ClusterRecord, now: number, noticeMs = 0): Finding[] {
  const minors = Object.keys(record.pools).flatMap((pool) => {
    const { kubernetes } = poolRecord(record, pool).template;
    return kubernetes && minorOf(kubernetes.version) <= NEWEST_MINOR ? seriesOf(kubernetes.version) : [];
  });
  return [...new Set(minors)].sort().flatMap((minor) => {
    const { supportEnds } = traitsOf(minor);
    const hasEnded = Date.parse(supportEnds) < now;
    return Date.parse(supportEnds) < now + noticeMs
      ? warning(
          hasEnded
            ? `Support for Kubernetes ${minor} ended on ${supportEnds}, so it gets no security fixes.`
            : `Support for Kubernetes ${minor} ends on ${supportEnds}.`,
          'Upgrade to a newer minor.',
        )
      : [];
  });
}
