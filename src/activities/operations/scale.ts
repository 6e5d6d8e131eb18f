import type { ScaleRequest } from '../../model/changes/requests';
import {
  scaleCommand,
  scaledSpec,
  scaleHazards,
  scalingFor,
  settled,
  withdrawn,
} from '../../model/changes/scale';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import { assertConfirmed, assertRunning } from '../../model/cluster/guards';
import { addedPool, withoutPools } from '../../model/cluster/pool-records';
import { ownScaling } from '../../model/cluster/record';
import type { Scaling } from '../../model/cluster/record';
import { poolNamed } from '../../model/spec/cluster-spec';
import type { HeldCluster } from '../reconcile/cluster';
import { observe, observeReachable, observeEachMachine } from '../reconcile/observe';

/** Plans a scale. Changes nothing. */
export async function planScale(cluster: HeldCluster, request: ScaleRequest): Promise<RolloutPlan> {
  const { record, provider } = cluster;
  assertRunning(record);
  const scaling = scalingFor(record, request, await observe(cluster));
  const spec = scaledSpec(record, scaling, request.size);
  const asked = { deed: 'This scale of', command: scaleCommand(request) };
  assertConfirmed(record, asked, scaleHazards(record, scaling), request.confirm);

  const pools = { ...record.pools };
  for (const name of scaling.added?.filter((each) => !Object.hasOwn(pools, each)) ?? [])
    pools[name] = addedPool(record, spec, poolNamed(spec, name), await provider.catalogue(spec));
  return { rollouts: [], start: { spec, pools, scaling }, needs: Object.keys(scaling.counts) };
}

/** Resolves to this operation's request to change the pools' counts, if it has recorded one. */
export function readScaling({ record }: HeldCluster): Promise<Scaling | undefined> {
  return Promise.resolve(ownScaling(record));
}

export async function withdrawScaling(cluster: HeldCluster, scaling: Scaling): Promise<void> {
  await cluster.amendOffline(withdrawn(cluster.record, scaling));
}

/** Sets the pools' counts to those actually reached. Resolves to the new pools that ended up with no nodes. */
export async function settleCounts(cluster: HeldCluster, scaling: Scaling): Promise<string[]> {
  await cluster.amend(settled(cluster.record, scaling, await observeEachMachine(cluster)));
  return scaling.added?.filter((name) => poolNamed(cluster.record.spec, name).count === 0) ?? [];
}

/** Drops these pools from the record, except any that still has a node, which nothing would then remove. */
export async function dropEmptyPools(cluster: HeldCluster, names: string[]): Promise<void> {
  const nodes = await observeReachable(cluster);
  const empty = names.filter((name) => !nodes.some(({ pool }) => pool === name));
  await cluster.respecify(withoutPools(cluster.record, empty));
}

export const scaleSteps = { planScale, readScaling, withdrawScaling, settleCounts, dropEmptyPools };
