import mapValues from 'lodash/mapValues';
import { MASTER_POOL } from '../common/names';
import type { ClusterSpec, Pool } from '../spec/cluster-spec';
import { hasCloudProvider, hasIdentity } from '../spec/provider-section';
import type { NodeRef } from './node';
import { poolRecord } from './record';
import type { ClusterRecord, PoolRecord } from './record';
import type { Template } from './template';

// A cluster can get its identity after its create. Only new nodes have it, so the pools are rolled, and their
// templates say how far that has come.

function marked(pool: PoolRecord, identity: Template['identity']): PoolRecord {
  return { ...pool, template: { ...pool.template, identity }, previousTemplate: undefined };
}

/** A pool's record, marked as lacking the identity if `wanted` adds one that its nodes need. */
export function beforeIdentity(record: ClusterRecord, wanted: ClusterSpec, pool: Pool): PoolRecord {
  const present = poolRecord(record, pool.name);
  const needsIt = pool.role === 'master' || present.template.kubernetes !== undefined;
  return needsIt && !hasIdentity(record.spec) && hasIdentity(wanted) ? marked(present, 'lacking') : present;
}

/**
 * A new pool's record. Where the identity came after the create, its nodes are marked as all others are, so that an
 * adoption can take an unmarked agent for one that lacks it.
 */
export function withIdentityMark(record: ClusterRecord, wanted: ClusterSpec, pool: PoolRecord): PoolRecord {
  if (!pool.template.kubernetes || !hasIdentity(wanted)) return pool;
  const { identity } = poolRecord(record, MASTER_POOL).template;
  if (!hasIdentity(record.spec)) return marked(pool, 'added');
  return identity ? marked(pool, identity) : pool;
}

/** An adopted cluster's pools. If its masters got the identity later, agents without the mark have yet to get it. */
export function withLackingMarked(pools: ClusterRecord['pools'], vms: NodeRef[]): ClusterRecord['pools'] {
  if (pools[MASTER_POOL]?.template.identity !== 'added') return pools;
  return mapValues(pools, (pool, name) => {
    if (!pool.template.kubernetes || pool.template.identity) return pool;
    return marked(pool, vms.some((vm) => vm.pool === name) ? 'lacking' : 'added');
  });
}

/** Whether a pool's new nodes leave their initialisation to the cloud provider. */
export function runsCloudProvider(record: ClusterRecord, pool: string): boolean {
  return hasCloudProvider(record.spec) && poolRecord(record, pool).template.identity !== 'lacking';
}

/** Whether an apply that adds the identity has yet to replace some masters. */
export function mastersLackIdentity(record: ClusterRecord): boolean {
  const masters = [record.pools[MASTER_POOL], record.upgrade?.undo?.masters];
  return masters.some((each) => each?.template.identity === 'lacking');
}
