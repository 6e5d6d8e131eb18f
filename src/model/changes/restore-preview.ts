import type { Backup } from '../cluster/backups';
import type { Machine } from '../cluster/node';
import { isBeingRestored } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { when } from '../common/checks';
import type { CheckResult } from '../common/checks';
import { Blocked, SlipwayError, someOf } from '../common/errors';
import { MASTER_POOL } from '../common/names';
import { hasInventory } from '../spec/inventory';
import { assertLost, assertNotMerelyOff, versionToRestoreAt } from './restore';
import type { EtcdProbe } from './restore';

/** What a dry run of a restore finds. */
export interface RestorePreview {
  /** The backup that it would use, which has been read whole and verified. Null if the store has none. */
  backup: Backup | null;
  /** `unknown` means that the masters cannot say: they are switched off, or silent, or their certificates expired. */
  etcd: 'serving' | 'lost' | 'unknown';
  /** What a restore would do, in order, once nothing stands in its way. */
  steps: string[];
  checks: CheckResult[];
  /** Why a restore would be refused or would block, apart from an etcd that serves. */
  obstacles: string[];
}

export interface RestoreFacts extends Pick<RestorePreview, 'backup' | 'checks'> {
  isNamed: boolean;
  machines: Machine[];
  probes: EtcdProbe[];
}

/** Judges the facts by the rules of a real restore. `record` has the masters' hosts that the restore would use. */
export function restorePreview(record: ClusterRecord, facts: RestoreFacts): RestorePreview {
  const { backup, checks, machines, probes } = facts;
  const isServing = probes.some(({ etcd }) => etcd === 'serves');
  const doubt = isServing
    ? undefined
    : objectionOf(() => {
        assertNotMerelyOff(record, machines);
        assertLost(record, probes);
      });
  const failures = checks.flatMap(({ name, status }) => (status === 'failed' ? `Check ${name} fails.` : []));
  return {
    backup,
    etcd: isServing ? 'serving' : doubt ? 'unknown' : 'lost',
    steps: stepsOf(record, facts, isServing),
    checks,
    obstacles: [
      ...(backup ? [] : ["The store has no backup, so a restore depends on a master's own database."]),
      ...(doubt ? [doubt] : []),
      ...failures,
    ],
  };
}

function objectionOf(assert: () => void): string | undefined {
  try {
    assert();
    return undefined;
  } catch (error) {
    if (error instanceof Blocked) return `${error.obstacle.reason} ${error.obstacle.remedy}`;
    if (error instanceof SlipwayError) return error.message;
    throw error;
  }
}

function stepsOf(record: ClusterRecord, facts: RestoreFacts, isServing: boolean): string[] {
  const { backup, isNamed, machines, probes } = facts;
  const { spec } = record;
  const agents =
    record.stopped || record.partlyOff
      ? 'Leave the agents as they are, because some are switched off.'
      : 'Replace the agents that are dead, or that joined after the backup.';
  if (isServing && isBeingRestored(record) && backup?.id === record.restore?.backup)
    return [`Finish the restore that has begun, until there are ${spec.masters.count} masters.`, agents];

  const old = machines.flatMap(({ name, pool, vm }) => (pool === MASTER_POOL && vm !== 'absent' ? name : []));
  const readable = probes.flatMap(({ master, etcd }) => (etcd === 'unasked' ? [] : master));
  const [stop, remove] = hasInventory(spec) ? ['Stop Kubernetes on', 'Reset'] : ['Deallocate', 'Delete'];
  return [
    ...when(
      readable.length > 0,
      `Store the newest database of ${someOf(readable)} if it is newer than every backup${isNamed ? '' : ', and restore that instead'}.`,
    ),
    ...when(old.length > 0, `${stop} the old masters: ${someOf(old)}.`),
    `Build a master at Kubernetes ${versionToRestoreAt(record)}${backup ? ` from the backup, which lacks what has changed since ${backup.takenAt}` : ''}.`,
    ...when(old.length > 0, `${remove} the old masters, and keep any data that no backup holds.`),
    ...when(spec.masters.count > 1, `Add masters until there are ${spec.masters.count}.`),
    agents,
  ];
}
