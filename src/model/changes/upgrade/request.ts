import stableJson from 'fast-json-stable-stringify';
import { poolOfNode } from '../../cluster/claims';
import { assertPoolsExist, noSuchNode, refusal } from '../../cluster/guards';
import type { NodeState } from '../../cluster/node';
import type { ClusterRecord, Upgrade, UpgradeTarget } from '../../cluster/record';
import { COMPONENTS } from '../../common/components';
import { GATEWAY_POOL, MASTER_POOL } from '../../common/names';
import { hasInventory } from '../../spec/inventory';
import type { UpgradeRequest } from '../requests';

/** Extracts what a request changes, without the options for how to carry it out. */
export function targetOf({
  version,
  via,
  image,
  etcd,
  pools,
  controlPlaneOnly,
  nodes,
  replaceAll,
  force,
}: UpgradeRequest): UpgradeTarget {
  return {
    version,
    via,
    image,
    etcd,
    pools: controlPlaneOnly ? [MASTER_POOL] : pools?.toSorted(),
    nodes: nodes?.toSorted(),
    replaceAll: replaceAll || force || undefined,
  };
}

/**
 * Returns the unfinished upgrade that a request repeats, with the versions that it had chosen, or else a new
 * upgrade. A request with no target and no scope resumes an unfinished upgrade, unless that was cancelled.
 */
export function upgradeFor(
  { upgrade: earlier }: ClusterRecord,
  asked: UpgradeTarget,
  epoch: number,
  wasHandedOver = false,
): Upgrade {
  const isBare = stableJson({ ...asked, replaceAll: undefined }) === '{}';
  const isTakenUp = isBare && earlier && !earlier.cancelled && !earlier.aim.nodes;
  const aim = isTakenUp ? { ...earlier.aim, replaceAll: earlier.aim.replaceAll ?? asked.replaceAll } : asked;
  const hasSame = (...keys: (keyof UpgradeTarget)[]): boolean =>
    keys.every((key) => stableJson(earlier?.aim[key]) === stableJson(aim[key]));

  const continued = hasSame('pools', 'nodes') ? earlier : undefined;
  // Do not reuse a cancelled run's patches and image: they may be why it was cancelled.
  const picked = !continued?.cancelled && hasSame('version', 'via', 'image') ? continued : undefined;
  return {
    aim,
    since: continued && (isBare || hasSame('version', 'image')) ? continued.since : epoch,
    replaceBefore: aim.replaceAll ? (continued?.replaceBefore ?? epoch) : undefined,
    patches: picked?.patches ?? [],
    imageVersion: picked?.imageVersion,
    components: picked || wasHandedOver ? picked?.components : COMPONENTS,
  };
}

/** The pools that an upgrade covers. Gateways run no Kubernetes, so they count only if named, or for a new image. */
export function scopeOf(record: ClusterRecord, { aim }: Upgrade, observed: NodeState[]): string[] {
  if (aim.image !== undefined && hasInventory(record.spec))
    throw refusal(record, 'a host of your own has no image. slipway patch updates its system.');
  const known = new Set([...observed.map(({ name }) => name), ...(record.upgrade?.aim.nodes ?? [])]);
  const unknown = aim.nodes?.find((node) => !known.has(node));
  if (unknown) throw noSuchNode(record, unknown);
  const pools =
    aim.pools ??
    aim.nodes?.flatMap((node) => poolOfNode(record, node) ?? []) ??
    Object.keys(record.pools).filter(
      (pool) => pool !== GATEWAY_POOL || (aim.image !== undefined && record.spec.gateways.count > 0),
    );
  assertPoolsExist(record, pools);
  if (aim.nodes && pools.includes(MASTER_POOL) && aim.version !== undefined)
    throw refusal(
      record,
      'masters change their version together. Name the pool master, not one of its nodes.',
    );
  return [...new Set(pools)];
}
