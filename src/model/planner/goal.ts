import memoize from 'lodash/memoize';
import { claimOn, droppedHosts, isLiveClaim } from '../cluster/claims';
import { openRequests, scalingInForce } from '../cluster/desired-state';
import { lookingAhead, poolRecord, rolloutPolicyOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { withImageVersion } from '../cluster/template';
import type { Template } from '../cluster/template';
import { poolsOf } from '../spec/cluster-spec';
import { nameOfHost } from '../spec/inventory';
import { imageOf } from '../spec/provider-section';
import { isInPlace, nodesIn } from '../spec/rollout-policy';
import { namesNodes } from './intent';
import type { Intent } from './intent';
import type { Goal, PoolGoal } from './types';

export function goalOf(record: ClusterRecord, intent: Intent, idOf: (template: Template) => string): Goal {
  const templates = intent.kind === 'reconcile' && intent.ahead ? lookingAhead(record) : record;
  const scaling = scalingInForce(record);
  const counts = new Map(Object.entries(scaling.counts));
  const requests = openRequests(record);
  // The provider retires old images, and a pool's template then moves on. That alone must cost no node its data.
  const keepsImages = (pool: string): boolean =>
    imageOf(record.spec).version === 'latest' &&
    !(intent.kind === 'reconcile' && intent.reimages?.includes(pool));
  const inPlaceGoal = (pool: string, template: Template): PoolGoal['inPlace'] => ({
    machine: template,
    ...(keepsImages(pool) && {
      idWithImage: memoize((version: string) => idOf(withImageVersion(template, version))),
    }),
  });

  const dropped = droppedHosts(record, record.spec);

  // A host that an apply drops stays listed until its pool shrinks. If it is lost meanwhile, nothing takes its place.
  const isLost = (node: string): boolean =>
    Boolean(scaling.removeLater?.includes(node)) && !isLiveClaim(claimOn(record, node));

  const pools = poolsOf(record.spec).map(({ name, role, ...pool }) => {
    const hosts = pool.hosts?.filter((host) => !isLost(nameOfHost(record.spec.name, host)));
    const count = hosts?.length ?? pool.count;
    const asked = counts.get(name);
    const policy = rolloutPolicyOf(record, name);
    const { zones, template } = poolRecord(templates, name);
    const largest = Math.max(count, asked?.from ?? 0);
    const surge = nodesIn(policy.maxSurge, count);
    // An inventory has a host to spare only for each one that it has dropped.
    const maxSurge = hosts ? Math.min(surge, dropped.filter(({ pool }) => pool === name).length) : surge;
    return {
      cluster: record.spec.name,
      name,
      role,
      count,
      zones,
      inventory: hosts?.map((host) => ({ name: nameOfHost(record.spec.name, host), zone: host.zone })),
      templateId: idOf(template),
      version: template.kubernetes?.version,
      ...(isInPlace(policy) && template.kubernetes && { inPlace: inPlaceGoal(name, template) }),
      maxSurge,
      maxUnavailable: Math.max(
        nodesIn(policy.maxUnavailable, count),
        Number(hosts !== undefined && maxSurge === 0),
      ),
      maxRemovals: Math.max(1, nodesIn(policy.maxSurge, largest) + nodesIn(policy.maxUnavailable, largest)),
      canary: namesNodes(intent) ? 0 : policy.canary,
      quorum: role === 'master' && record.profile.quorum,
      epoch: record.holder?.epoch,
      trimFrom: asked && asked.to <= asked.from ? asked.from : undefined,
      wasBeingTrimmed: record.trimming?.includes(name),
      unwanted: scaling.remove,
      crowded: scaling.move,
      growIn: requests.get(name)?.growIn,
      restoredIn: record.restoredIn,
      joining: record.joining,
    };
  });
  return { intent, pools };
}

/** A lone master always gets a spare, because deleting it first would destroy the only copy of etcd's data. */
export function sparesOf({ quorum, count, maxSurge }: PoolGoal): number {
  return quorum && count === 1 ? 1 : maxSurge;
}
