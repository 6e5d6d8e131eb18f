import type { OpenActivities } from '../activities';
import type { Checkup } from '../model/checkup';
import { certificateInput, doctorInput, nameInput } from '../model/messages';
import type { CertificateInput, ClusterAccess, DoctorInput, NameInput } from '../model/messages';
import type { ClusterStatus } from '../model/status';
import { openActivities } from './activity-proxies';
import { asFailure, checked } from './failures';

/** Probes a cluster. It needs no lease, so it answers during an operation. */
export async function clusterStatus(input: NameInput): Promise<ClusterStatus> {
  const { name } = checked(nameInput, input);
  return lookUp(name, ({ probeStatus }) => probeStatus(name));
}

/** Has a cluster sign a short-lived client certificate. Neither its input nor its result is a secret. */
export async function clusterCertificate(input: CertificateInput): Promise<ClusterAccess> {
  const { name, request, ttl } = checked(certificateInput, input);
  return lookUp(name, ({ signCertificate }) => signCertificate(name, request, ttl));
}

/** Has a worker check its SSH key and its access to Azure. */
export async function workerCheckup(input?: DoctorInput): Promise<Checkup[]> {
  const { spec } = checked(doctorInput, input);
  return openActivities(spec?.taskQueue).checkWorker(spec ?? null);
}

export async function lookUp<T>(
  cluster: string,
  ask: (activities: OpenActivities) => Promise<T>,
): Promise<T> {
  try {
    return await ask(openActivities(await openActivities().taskQueueOf(cluster)));
  } catch (error) {
    throw asFailure(error);
  }
}
