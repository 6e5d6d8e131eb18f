import compact from 'lodash/compact';
import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { backupFault } from '../../model/cluster/backup-health';
import { NO_STORE } from '../../model/cluster/backups';
import type { ClusterRecord } from '../../model/cluster/record';
import { failed, passed, warning, worstOf } from '../../model/common/checks';
import type { Finding } from '../../model/common/checks';
import { messageOf } from '../../model/common/errors';
import type { Checkup } from '../../model/providers/checkup';
import { hasInventory, inventoryOf } from '../../model/spec/inventory';
import type { WrittenSpec } from '../../model/spec/schema';
import type { Store } from '../backups/stores';
import type { Services } from '../reconcile/cluster';
import { withoutSecrets } from '../runtime/redact';
import { temporalNow } from '../runtime/temporal-clock';
import { fingerprintOf } from '../ssh/host-keys';
import { bareRecord } from './create';

/** The length of a 2048-bit RSA public key in base64. */
const LEAST_RSA_LENGTH = 372;
/** More than the time that the check may spend in its queue. */
const MOST_SKEW_MS = 120_000;
const STORE_LIMIT_MS = 20_000;

/** Checks a worker's SSH key and its access to the provider, for a spec or in general. Changes nothing. */
export async function checkWorker(
  services: Pick<Services, 'provider' | 'ssh' | 'flavors'>,
  spec?: WrittenSpec,
): Promise<Checkup[]> {
  const recordOf = (written: WrittenSpec): ClusterRecord => bareRecord(services, written, '');
  const access =
    spec && hasInventory(spec)
      ? [checkInventory(recordOf(spec), services.ssh.publicKey)]
      : await services.provider.checkAccess(spec, recordOf);
  return [{ name: 'ssh-key', ...checkKey(services.ssh.publicKey) }, ...access];
}

function checkInventory({ spec }: ClusterRecord, publicKey: string): Checkup {
  const evidence = `It lists ${inventoryOf(spec).length} hosts, which create and apply examine before they change any. Each must accept this key: ${publicKey}`;
  return { name: 'spec', ...passed(evidence) };
}

/** Checks that the worker can write to its store, and that no cluster's backups are failing. A spec narrows it to one. */
export async function checkBackups(
  { backupStore, records, intervals }: Services,
  spec?: WrittenSpec,
): Promise<Checkup> {
  const clusters = spec ? compact([await records.find(spec.name)]) : await records.all();
  const faults = clusters.flatMap((record) => {
    const fault = backupFault(record, Date.now(), intervals.timeScale);
    return fault ? failed(`Cluster ${record.spec.name}: ${fault.reason}`, fault.remedy) : [];
  });
  const store = backupStore
    ? await checkStore(backupStore.store)
    : warning(NO_STORE.evidence, NO_STORE.remedy);
  const { status, evidence, remedy } = worstOf([store, ...faults], store);
  return { name: 'backups', status, evidence, remedy };
}

async function checkStore(store: Store): Promise<Finding> {
  const file = `.doctor-${randomUUID()}`;
  const signal = AbortSignal.timeout(STORE_LIMIT_MS);
  try {
    await store.write(file, Readable.from([Buffer.from('slipway doctor')]), signal);
    await store.remove(file, signal);
    return passed("The worker can write to its store, and no cluster's backups are failing or overdue.");
  } catch (error) {
    return failed(
      `The worker cannot write to its store: ${withoutSecrets(messageOf(error))}`,
      "Check SLIPWAY_BACKUP_STORE, its free space, and the worker's rights to it.",
    );
  }
}

/** Maintenance windows and the names of backups go by the worker's clock. */
export function checkClock(): Checkup {
  const aheadMs = Date.now() - temporalNow();
  const finding =
    Math.abs(aheadMs) < MOST_SKEW_MS
      ? passed("The worker's clock agrees with Temporal's.")
      : failed(
          `The worker's clock is ${Math.round(Math.abs(aheadMs) / 60_000)} minutes ${aheadMs > 0 ? 'ahead of' : 'behind'} Temporal's.`,
          'Synchronise the clock of the machine that is wrong.',
        );
  return { name: 'clock', ...finding };
}

function checkKey(publicKey: string): Finding {
  const [type, data = ''] = publicKey.split(' ');
  if (type === 'ssh-rsa' && data.length < LEAST_RSA_LENGTH)
    return failed(
      'It is an RSA key of under 2048 bits, which is too weak for a provider to accept.',
      "Make another: ssh-keygen -t ed25519 -N ''.",
    );
  return passed(
    `It is an ${type} key, ${fingerprintOf(publicKey)}. Every worker of a cluster needs the same.`,
  );
}
