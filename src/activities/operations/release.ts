import uniq from 'lodash/uniq';
import { assertCreated, assertNotBeingRestored } from '../../model/cluster/guards';
import { Blocked, messageOf, SlipwayError } from '../../model/common/errors';
import { MASTER_POOL } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import { unmarkNodes } from '../flavors/k8s/inherited';
import type { HeldCluster } from '../reconcile/cluster';
import { custodyOf, onEveryHost } from './custody';

export async function beginRelease(cluster: HeldCluster): Promise<void> {
  const { record } = cluster;
  custodyOf(cluster);
  if (!record.unfinished) assertCreated(record);
  assertNotBeingRestored(record);
  await cluster.amend({ unfinished: 'release' });
}

/** The way to the API leads through the masters' claims, so this cannot be repeated once one of those has ended. */
export async function releaseNodes(cluster: HeldCluster): Promise<string[]> {
  const { record, provider } = cluster;
  const masters = (await provider.listMachines()).filter(({ pool }) => pool === MASTER_POOL);
  const states = await Promise.all(masters.map((master) => provider.readMachine(master)));
  const hasAllMasters =
    masters.length >= record.spec.masters.count && states.every(({ vm }) => vm !== 'unrecognised');
  if (!record.spec.kubernetes || !hasAllMasters) return [];
  return unmarkNodes(cluster).catch((error: unknown) => {
    if (error instanceof SlipwayError) throw error;
    const remedy =
      "Fix that, or send force to leave Slipway's annotations on the Nodes, where they do no harm.";
    throw new Blocked(closed(`The Nodes cannot be changed: ${messageOf(error)}`, remedy, { forcible: true }));
  });
}

export async function releaseHosts(cluster: HeldCluster): Promise<string[]> {
  return uniq((await onEveryHost(cluster, ({ name }) => custodyOf(cluster).letGo(name))).flat());
}

export async function finishRelease(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ lifecycle: 'deleted' });
}

export const releaseSteps = { beginRelease, releaseNodes, releaseHosts, finishRelease };
