import stableJson from 'fast-json-stable-stringify';
import gt from 'semver/functions/gt';
import type { NodeState } from '../../cluster/node';
import { asSpecified, withHostsAsBuilt } from '../../cluster/current-spec';
import { assertHasKubernetes, kubernetesOf, poolRecord, settledVersion } from '../../cluster/record';
import type { Amendment, ClusterRecord, PoolRecord } from '../../cluster/record';
import { withImageVersion } from '../../cluster/template';
import type { Template } from '../../cluster/template';
import { MASTER_POOL } from '../../common/names';
import { minorOf } from '../../common/versions';
import { imageOf, withImage } from '../../spec/provider-section';
import { upcomingRollout } from './plan';
import type { Rollout, RolloutPlan } from './plan';

/**
 * Gives a rollout's pools their new templates. An upgrade saves the old ones as `previousTemplate`. A rollback
 * clears that field, so that a second rollback does not undo the first.
 */
export function retargeted(record: ClusterRecord, rolloutPlan: RolloutPlan, rollout: Rollout): Amendment {
  const { upgrade, setAside, policies, enforcesPolicies } = rolloutPlan;
  const changed = Object.entries(rollout.templates).map(([name, template]): [string, PoolRecord] => {
    const pool = poolRecord(record, name);
    if (!upgrade) return [name, { ...pool, template, previousTemplate: undefined }];
    if (stableJson(template) === stableJson(pool.template)) return [name, pool];
    // Save no previous template: a rollback cannot restore the cluster's kubeadm settings, or take its identity away.
    if (upgrade.aim.kubeadm ?? template.identity !== pool.template.identity)
      return [name, { zones: pool.zones, narrowedTo: pool.narrowedTo, template }];
    const wasReimaged = upgrade.aim.image !== undefined || undefined;
    return [
      name,
      { ...pool, template, previousTemplate: pool.template, changedIn: upgrade.since, wasReimaged },
    ];
  });
  const current = setAside ?? upgrade;
  // When resuming an unfinished apply, keep its `undo`, so that a cancellation returns to the original settings.
  const undo =
    rolloutPlan.start && rollout.role === 'master'
      ? (record.upgrade?.undo ?? {
          masters: poolRecord(record, MASTER_POOL),
          lastUpgrade: record.lastUpgrade,
        })
      : record.upgrade?.undo;
  return {
    upgrade: current
      ? { ...current, ...(undo && { undo }), ...(enforcesPolicies && { enforcesPolicies }) }
      : null,
    lastUpgrade: current?.since ?? record.lastUpgrade,
    rollouts: policies,
    upcoming: upcomingRollout(rolloutPlan, rollout)?.templates ?? {},
    pools: { ...record.pools, ...Object.fromEntries(changed) },
  };
}

/** Each rollout, paired with the record as it will be during that rollout. */
export function rolloutsAhead(
  record: ClusterRecord,
  rolloutPlan: RolloutPlan,
): { rollout: Rollout; ahead: ClusterRecord }[] {
  let ahead = record;
  return rolloutPlan.rollouts.map((rollout) => {
    ahead = { ...ahead, ...retargeted(ahead, rolloutPlan, rollout) };
    return { rollout, ahead };
  });
}

/**
 * Records that every master runs its template's version. After a rollback, this lowers
 * `reachedVersion` to an older patch.
 */
export function hopFinished(record: ClusterRecord): Amendment {
  const { spec } = record;
  const kubernetes = assertHasKubernetes(record);
  const { version } = kubernetesOf(record);
  const { image } = poolRecord(record, MASTER_POOL).template;
  const imaged = imageOf(spec).version === 'latest' ? spec : withImage(spec, image);
  return {
    reachedVersion: version,
    spec: { ...imaged, kubernetes: { ...kubernetes, version } },
    ...(record.upgrade && { upgrade: { ...record.upgrade, undo: undefined } }),
  };
}

/** Reverts the masters' template if no API server has run its version yet. After that, it cannot be reverted. */
export function mastersTakenBack(record: ClusterRecord): Amendment | undefined {
  const { reachedVersion: version } = record;
  if (version === undefined || !gt(kubernetesOf(record).version, version)) return undefined;
  const { zones, narrowedTo, template, previousTemplate = template } = poolRecord(record, MASTER_POOL);
  const { components } = previousTemplate.kubernetes ?? kubernetesOf(record);
  const restored = { ...previousTemplate, kubernetes: { ...kubernetesOf(record), components, version } };
  return { pools: { ...record.pools, [MASTER_POOL]: { zones, narrowedTo, template: restored } } };
}

/** After a cancelled apply, reverts the masters' template and the spec, unless a master runs the new settings. */
export function settingsTakenBack(
  record: ClusterRecord,
  nodes: NodeState[],
  idOf: (template: Template) => string,
): Amendment | undefined {
  const { upgrade } = record;
  const now = poolRecord(record, MASTER_POOL);
  const { masters: before = now, lastUpgrade = 0 } = upgrade?.undo ?? {};
  const isTried = nodes.some(
    ({ pool, joinStage, templateId, image }) =>
      pool === MASTER_POOL &&
      joinStage === 'valid' &&
      templateId === idOf(withImageVersion(now.template, image?.version)),
  );
  const masters = isTried ? now : before;
  if (!masters.template.kubernetes) return undefined;
  // Keep the version: `mastersTakenBack` reverts that separately.
  const kubernetes = { ...masters.template.kubernetes, version: kubernetesOf(record).version };
  const pools = {
    ...record.pools,
    [MASTER_POOL]: { ...masters, template: { ...masters.template, kubernetes } },
  };
  const spec = {
    ...withHostsAsBuilt({ ...record, pools }),
    kubernetes: { ...asSpecified(record, kubernetes), version: settledVersion(record) },
  };
  const amendment = { spec, pools };
  if (!upgrade || masters === now) return amendment;
  return { ...amendment, lastUpgrade, upgrade: { ...upgrade, undo: undefined } };
}

/**
 * Moves the masters' template up to the minor version that has been reached. A join can outlive its operation, and
 * start an API server of a new minor after the next operation has reverted the template.
 */
export function mastersCaughtUp(record: ClusterRecord): Amendment | undefined {
  const { reachedVersion: version } = record;
  if (version === undefined) return undefined;
  const kubernetes = kubernetesOf(record);
  if (minorOf(version) <= minorOf(kubernetes.version)) return undefined;
  const pool = poolRecord(record, MASTER_POOL);
  const template = { ...pool.template, kubernetes: { ...kubernetes, version }, etcdVersion: undefined };
  return { pools: { ...record.pools, [MASTER_POOL]: { ...pool, template } } };
}
