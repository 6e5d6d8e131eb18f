import type { ClusterRecord } from '../../model/cluster/record';
import { failed, passed } from '../../model/common/checks';
import type { Finding } from '../../model/common/checks';
import type { Checkup } from '../../model/providers/checkup';
import { hasInventory, inventoryOf } from '../../model/spec/inventory';
import type { WrittenSpec } from '../../model/spec/schema';
import type { Services } from '../reconcile/cluster';
import { temporalNow } from '../runtime/temporal-clock';
import { fingerprintOf } from '../ssh/host-keys';
import { bareRecord } from './create';

/** The length of a 2048-bit RSA public key in base64. */
const LEAST_RSA_LENGTH = 372;
/** More than the time that the check may spend in its queue. */
const MOST_SKEW_MS = 120_000;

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
