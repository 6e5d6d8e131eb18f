import lt from 'semver/functions/lt';
import { currentSpec } from '../../cluster/current-spec';
import type { ClusterRecord } from '../../cluster/record';
import { seriesOf } from '../../common/versions';
import { withEachPool } from '../../spec/cluster-spec';
import type { ClusterSpec } from '../../spec/cluster-spec';
import { completeSpec } from '../../spec/defaults';
import type { WrittenSpec } from '../../spec/defaults';

/**
 * The spec that an apply leads to. A file cannot keep up with automatic upgrades, so within their channel its
 * versions are only the least that it wants.
 */
export function wantedSpec(record: ClusterRecord, written: WrittenSpec): ClusterSpec {
  const current = currentSpec(record);
  const spec = completeSpec(written, record.profile, current);
  const { kubernetes, autoUpgrade: { kubernetes: channel = 'none' } = {} } = spec;
  if (!kubernetes || !current.kubernetes || channel === 'none') return spec;
  const running = current.kubernetes.version;
  const raised = (wanted: string, present: string, takesMinors: boolean): string =>
    lt(wanted, present) && (takesMinors || seriesOf(wanted) === seriesOf(present)) ? present : wanted;
  const version = raised(kubernetes.version, running, channel === 'stable');
  return withEachPool({ ...spec, kubernetes: { ...kubernetes, version } }, ({ name, version: pinned }) => {
    const present = current.pools.find((pool) => pool.name === name);
    return pinned && present ? { version: raised(pinned, present.version ?? running, false) } : {};
  });
}
