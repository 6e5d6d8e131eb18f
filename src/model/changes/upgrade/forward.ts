import omit from 'lodash/omit';
import lt from 'semver/functions/lt';
import { refusal } from '../../cluster/guards';
import { kubernetesOf, poolRecord, rolloutPolicyOf, settledVersion } from '../../cluster/record';
import type { ClusterRecord, Upgrade } from '../../cluster/record';
import type { Template } from '../../cluster/template';
import { refused } from '../../common/checks';
import { raised } from '../../common/components';
import { GATEWAY_POOL, MASTER_POOL, roleOf } from '../../common/names';
import { isExact, MAX_KUBELET_LAG, minorOf, seriesOf } from '../../common/versions';
import { hasInventory } from '../../spec/inventory';
import { isInPlace } from '../../spec/rollout-policy';
import type { Image } from '../../spec/schema';
import { hopsThrough } from './etcd-hops';
import type { Hop } from './etcd-hops';
import { rolloutOf, rolloutsIn } from './plan';
import type { Rollout, RolloutPlan } from './plan';
import { assertWithinSkew } from './skew';
import type { Running } from './skew';

/** The versions that an upgrade passes through, in order. An entry such as `1.33` still needs its patch resolved. */
export function versionsOnTheWay(
  record: ClusterRecord,
  { aim: { version: target, via = [] }, patches }: Upgrade,
  scope: string[],
  { oldestApiServer }: Running,
): string[] {
  const masters = kubernetesOf(record).version;
  if (!scope.includes(MASTER_POOL) && (target === undefined || isExact(target)))
    return [target ?? oldestApiServer];
  if (target === undefined) return [masters];
  const patchOf = (series: string, known: string[]): string =>
    [...via, ...patches, ...known].find((version) => seriesOf(version) === series) ?? series;
  if (!scope.includes(MASTER_POOL)) return [patchOf(target, [oldestApiServer])];

  // The spec's version changes only when a hop has finished, including its add-ons.
  const first = Math.max(minorOf(oldestApiServer), minorOf(settledVersion(record)) + 1);
  const between = Array.from(
    { length: Math.max(0, minorOf(target) - first) },
    (_, index) => `1.${first + index}`,
  );
  return [
    ...between.map((series) => patchOf(series, [masters, oldestApiServer])),
    isExact(target) ? target : patchOf(target, []),
  ];
}

export interface Choices {
  scope: string[];
  /** The result of `versionsOnTheWay`, with every patch resolved. */
  versions: string[];
  /** The image for the pools whose version changes, or for all pools if the request names an image. */
  image: Image;
  /** The highest version that each of these pools may move to. */
  pins?: Record<string, string>;
}

/** The rollout plan for a cluster without Kubernetes, whose hosts have no version skew to respect. */
export function plainHostsPlan(
  record: ClusterRecord,
  upgrade: Upgrade,
  { scope, image }: Omit<Choices, 'versions'>,
): RolloutPlan {
  const { aim } = upgrade;
  if (aim.version ?? aim.via ?? aim.etcd)
    throw refusal(
      record,
      `flavor ${record.spec.flavor} has no Kubernetes. ${hasInventory(record.spec) ? 'slipway patch updates its hosts.' : 'Give its hosts a new image with --image.'}`,
    );
  const templateOf = (pool: string): Template => ({
    ...poolRecord(record, pool).template,
    ...(aim.image !== undefined && { image }),
  });
  return {
    rollouts: rolloutsIn(['gateway', 'master', 'agent'], scope, templateOf),
    setAside: setAsideBy(record, upgrade),
    upgrade: { ...upgrade, imageVersion: image.version },
  };
}

function setAsideBy({ upgrade: unfinished }: ClusterRecord, { aim }: Upgrade): Upgrade | undefined {
  return aim.nodes && unfinished && !unfinished.aim.nodes ? unfinished : undefined;
}

/** A pool's template at the wanted version, or at its pinned one if that is older. */
function upgradedTemplate(
  record: ClusterRecord,
  upgrade: Upgrade,
  { image, pins = {} }: Choices,
  pool: string,
  wanted?: string,
): Template {
  const { aim } = upgrade;
  const pinned = Object.hasOwn(pins, pool) ? pins[pool] : undefined;
  const version = pinned && wanted && lt(pinned, wanted) ? pinned : wanted;
  const { template } = poolRecord(record, pool);
  const { kubernetes } = template;
  const moves = kubernetes && version !== undefined && version !== kubernetes.version;
  // A node that is updated in place keeps its image, and gets the system's fixes from a patch.
  const takesImage =
    aim.image !== undefined || (moves && !upgrade.isUnattended && !isInPlace(rolloutPolicyOf(record, pool)));
  const imaged = { ...template, ...(takesImage && { image }) };
  // A newer default is no reason by itself to replace a node, so components rise only with another change.
  const isReplaced =
    moves || imaged.image.version !== template.image.version || (aim.replaceAll && !aim.nodes);
  if (!kubernetes || !isReplaced) return imaged;
  const { components: present } = kubernetes;
  const components = raised(present, record.spec.kubernetes?.components ?? {}, upgrade.components ?? present);
  return { ...imaged, kubernetes: { ...kubernetes, components, ...(moves && { version }) } };
}

/**
 * Masters go through every minor version. A pool of agents moves to an intermediate version only if the next hop
 * would leave it too far behind. In place, a kubelet takes every minor, as kubeadm migrates its files one at a time.
 * @see https://kubernetes.io/releases/version-skew-policy/
 */
export function kubernetesUpgradePlan(
  record: ClusterRecord,
  upgrade: Upgrade,
  running: Running,
  choices: Choices,
): RolloutPlan {
  const { aim } = upgrade;
  const { scope, versions, image } = choices;
  const target = versions.at(-1) ?? running.oldestApiServer;
  const templateAt = (pool: string, version?: string): Template =>
    upgradedTemplate(record, upgrade, choices, pool, version);
  const agentsAt = (pools: string[], version?: string): Rollout[] =>
    rolloutOf('agent', Object.fromEntries(pools.map((pool) => [pool, templateAt(pool, version)])));
  const mastersAt = ({ version, etcdVersion }: Hop): Rollout[] => {
    const template = omit(templateAt(MASTER_POOL, version), 'etcdVersion');
    return rolloutOf('master', { [MASTER_POOL]: { ...template, ...(etcdVersion && { etcdVersion }) } });
  };

  const agents = scope.filter((pool) => roleOf(pool) === 'agent');
  const hops = scope.includes(MASTER_POOL) ? hopsThrough(record, upgrade, running, versions) : [];
  const kubelets = { ...running.kubelets };
  const climb = hops.flatMap((hop, index) => {
    const { version } = hop;
    const before = hops[index - 1]?.version ?? running.oldestApiServer;
    const lagging = agents.filter((pool) => {
      const own = minorOf(kubelets[pool] ?? version);
      const wouldSkip = minorOf(version) > minorOf(before) && own < minorOf(before);
      return (
        minorOf(version) - own > MAX_KUBELET_LAG || (wouldSkip && isInPlace(rolloutPolicyOf(record, pool)))
      );
    });
    for (const pool of lagging) kubelets[pool] = before;
    return [...agentsAt(lagging, before), ...mastersAt(hop)];
  });
  // A request for a new image, or to replace nodes, must not change the agents' Kubernetes version.
  const keepsVersions = !aim.version && Boolean(aim.image ?? aim.nodes ?? aim.replaceAll ?? aim.etcd);
  const last = agentsAt(agents, keepsVersions ? undefined : target);
  const goesBack = hops.length > 0 && lt(target, running.reached);
  const gateways = scope.includes(GATEWAY_POOL)
    ? rolloutOf('gateway', { [GATEWAY_POOL]: templateAt(GATEWAY_POOL) })
    : [];
  const rollouts = [...gateways, ...(goesBack ? [...last, ...climb] : [...climb, ...last])];
  assertWithinSkew(record, running, rollouts);

  const current = [
    ...(goesBack ? [running.reached] : []),
    ...agents.map((pool) => kubernetesOf(record, pool).version),
  ];
  const ahead = aim.version === undefined ? undefined : current.find((version) => lt(target, version));
  return {
    rollouts,
    setAside: setAsideBy(record, upgrade),
    ...(aim.image !== undefined && { reimages: scope }),
    upgrade: { ...upgrade, patches: versions, imageVersion: image.version },
    remarks: ahead
      ? [refused(`It has already run ${ahead}, and ${target} is older.`, 'To undo an upgrade, use rollback.')]
      : [],
  };
}
