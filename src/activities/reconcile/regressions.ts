import { cancellationSignal } from '@temporalio/activity';
import { MASTER_POOL } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import type { Baseline, Regression } from '../../model/kubernetes/displacement';
import { untilOpen } from '../runtime/wait';
import type { HeldCluster } from './cluster';

/** How long a shortfall that no pod explains is taken for a status that lags. */
const UNCLEAR_LIMIT_MS = 15_000;

/** Notes which workloads are broken already. A cluster that cannot be asked is the preflight checks' concern. */
export async function takeBaseline(cluster: HeldCluster): Promise<Baseline | undefined> {
  try {
    return await cluster.flavor.workloads?.baseline(cluster);
  } catch {
    cancellationSignal().throwIfAborted();
    return undefined;
  }
}

/**
 * Lists the workloads that were healthy at the baseline and are not now, once no moved pod is still starting. A busy
 * cluster always has some pod starting, so a workload that falls short after the first look counts only if it fails.
 */
export async function listRegressions(cluster: HeldCluster, baseline: Baseline): Promise<Regression[]> {
  const { timeoutMs, ...options } = cluster.readyTimeout(MASTER_POOL);
  const limits = {
    starting: timeoutMs,
    unclear: UNCLEAR_LIMIT_MS / cluster.services.intervals.timeScale,
    failing: 0,
  };
  const began = Date.now();
  let regressions: Regression[] | undefined;
  await untilOpen(
    async () => {
      const short = (await cluster.flavor.workloads?.regressions(cluster, baseline)) ?? [];
      const before = new Set((regressions ?? short).map(({ workload }) => workload));
      const found = short.filter(({ workload, outlook }) => before.has(workload) || outlook === 'failing');
      regressions = found.map(({ workload, reason }) => ({ workload, reason }));
      const awaited = found.find(({ outlook }) => Date.now() - began < limits[outlook]);
      return awaited
        ? closed(`Workload ${awaited.workload} is starting: ${awaited.reason}.`, 'Wait, or send force.', {
            forcible: true,
          })
        : 'open';
    },
    { ...options, timeoutMs: Infinity },
  );
  return regressions ?? [];
}

export const regressionSteps = { takeBaseline, listRegressions };
