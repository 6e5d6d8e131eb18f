import { assertPoolsExist, refusal } from '../../cluster/guards';
import { poolRecord } from '../../cluster/record';
import type { ClusterRecord } from '../../cluster/record';
import type { Template } from '../../cluster/template';
import { warning } from '../../common/checks';
import { GATEWAY_POOL, MASTER_POOL } from '../../common/names';
import type { Role } from '../../common/names';
import { minorOf } from '../../common/versions';
import { rolloutsIn } from './plan';
import type { RolloutPlan } from './plan';
import { assertWithinSkew } from './skew';
import type { Running } from './skew';

/**
 * Agents are rolled back before masters, so that no kubelet is ever newer than an API server.
 * @see https://kubernetes.io/releases/version-skew-policy/
 */
const ORDER: Role[] = ['gateway', 'agent', 'master'];

/**
 * Without `named`, rolls back only the pools that the last upgrade changed. The previous template of any other
 * pool dates from an older upgrade.
 */
export function rollbackPlan(
  record: ClusterRecord,
  running: Running | undefined,
  named?: string[],
): RolloutPlan {
  const { lastUpgrade = 0 } = record;
  const asked =
    named ?? Object.keys(record.pools).filter((pool) => poolRecord(record, pool).changedIn === lastUpgrade);
  assertPoolsExist(record, asked);
  const unchanged = asked.find((pool) => poolRecord(record, pool).changedIn === undefined);
  if (unchanged)
    throw refusal(record, `no upgrade has changed pool ${unchanged}, so there is nothing to roll back.`);
  if (asked.length === 0)
    throw refusal(
      record,
      'its last upgrade, if any, left nothing to roll back. To undo an earlier one, name the pools.',
    );

  // A pool without a previous template has been reverted already, but may still have nodes to replace.
  const templateOf = (pool: string): Template => {
    const { template, previousTemplate = template } = poolRecord(record, pool);
    return previousTemplate;
  };
  if (!running) return { rollouts: rolloutsIn(ORDER, asked, templateOf), isRollback: true };

  const { version = running.reached } = templateOf(MASTER_POOL).kubernetes ?? {};
  const mastersStay = !named && asked.includes(MASTER_POOL) && minorOf(version) < minorOf(running.reached);
  const pools = asked.filter((pool) => pool !== MASTER_POOL || !mastersStay);
  const rollouts = rolloutsIn(ORDER, pools, templateOf);

  const why = `The masters cannot go back to ${version}: they have run ${running.reached}, and an older minor may not read what a newer one has stored in etcd.`;
  if (mastersStay && pools.every((pool) => pool === GATEWAY_POOL))
    throw refusal(record, `its last upgrade changed no agents. ${why}`);
  assertWithinSkew(record, running, rollouts);
  const reimages = pools.filter((pool) => poolRecord(record, pool).wasReimaged);
  return {
    rollouts,
    isRollback: true,
    ...(reimages.length > 0 && { reimages }),
    remarks: mastersStay ? [warning(why, 'They stay as they are.')] : [],
  };
}
