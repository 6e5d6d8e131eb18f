import maxBy from 'lodash/maxBy';
import partition from 'lodash/partition';
import { SlipwayError, someOf } from '../common/errors';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import type { EtcdMember } from './etcd';

/** The database of one etcd member. */
export interface EtcdSpace {
  member: string;
  /** The size of its file, which counts against the quota. */
  databaseBytes: number;
  /** The part of the file that holds data or history. A defragmentation frees the rest. */
  usedBytes: number;
  quotaBytes: number;
}

export interface EtcdStatus {
  /** Such as `NOSPACE`. */
  alarms: string[];
  members: EtcdSpace[];
}

const NEARLY_FULL = 0.8;

function shareOf({ databaseBytes, quotaBytes }: EtcdSpace): number {
  return databaseBytes / quotaBytes;
}

export function fullest(members: EtcdSpace[]): EtcdSpace | undefined {
  return maxBy(members, shareOf);
}

export function isNearlyFull(space: EtcdSpace): boolean {
  return shareOf(space) >= NEARLY_FULL;
}

export function describeSpace({ member, databaseBytes, usedBytes, quotaBytes }: EtcdSpace): string {
  const [size, used, quota] = [databaseBytes, usedBytes, quotaBytes].map((bytes) =>
    (bytes / 2 ** 20).toFixed(1),
  );
  return `etcd's largest database, on ${member}, takes ${size} MiB of its quota of ${quota} MiB, and ${used} MiB of it is in use.`;
}

/**
 * Under an alarm etcd accepts no write, so no node can join or be drained.
 * @see https://etcd.io/docs/v3.6/op-guide/maintenance/#space-quota
 */
export function alarmObstacle(cluster: string, alarms: string[] = []): Obstacle | undefined {
  if (alarms.includes('CORRUPT'))
    return closed(
      'etcd has raised the alarm CORRUPT, because its members hold different data.',
      'Follow https://etcd.io/docs/v3.6/op-guide/data_corruption/, or restore a backup.',
    );
  return alarms.length > 0
    ? closed(
        `etcd has raised the alarm ${alarms.join(', ')}, and accepts no writes.`,
        `Run slipway etcd defrag ${cluster}.`,
      )
    : undefined;
}

/**
 * The members to defragment, with the leader last. A member answers nothing meanwhile, so every voter must be healthy,
 * unless an alarm has stopped all writes anyway.
 */
export function toDefragment(cluster: string, members: EtcdMember[], alarms: string[]): string[] {
  const [healthy, unhealthy] = partition(
    members.filter(({ voting }) => voting),
    (member) => member.healthy,
  );
  if (healthy.length === 0 || (unhealthy.length > 0 && !alarms.includes('NOSPACE')))
    throw new SlipwayError(
      'Failed',
      `The etcd member ${someOf(unhealthy.map(({ name }) => name))} of cluster ${cluster} is not healthy, so pausing another for a defragmentation could cost the quorum. Fix or replace that master first.`,
    );
  return healthy.sort((a, b) => Number(a.leader) - Number(b.leader)).map(({ name }) => name);
}

export function assertHasRoom(cluster: string, members: EtcdSpace[]): void {
  const space = fullest(members);
  if (space && shareOf(space) >= 1)
    throw new SlipwayError(
      'Failed',
      `The data of cluster ${cluster} does not fit, so an alarm is not cleared. ${describeSpace(space)} Delete objects, which works under the alarm, and run this again. Then raise quota-backend-bytes in etcd's extraArgs.`,
    );
}
