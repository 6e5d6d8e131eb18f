import { describeExpiry, expiresSoon } from '../model/certificates';
import { MASTER_POOL } from '../model/names';
import { passed, resultsOf, warning } from '../model/preflight/checks';
import type { CheckResult } from '../model/preflight/checks';
import { assertCreated, assertHasKubernetes, assertNotBeingRestored, clusterStopped } from '../model/record';
import { listMachines } from './azure/machines';
import { earliestOn } from './certificates';
import type { HeldCluster } from './cluster';
import { observeAzure } from './observe';

/** A start that found them expired has left its masters running, and the cluster marked as stopped. */
export async function beginRenewal(cluster: HeldCluster): Promise<void> {
  const { record, resources } = cluster;
  assertHasKubernetes(record);
  assertCreated(record);
  assertNotBeingRestored(record);
  const listed = (await listMachines(resources)).filter(({ pool }) => pool === MASTER_POOL);
  const masters = (await observeAzure(cluster, listed)).nodes.filter(({ pool }) => pool === MASTER_POOL);
  if (!masters.some(({ vm }) => vm === 'running')) throw clusterStopped(cluster.name);
}

/** While agents are off, the record keeps its date, by which a start knows to renew theirs. */
export async function finishRenewal(cluster: HeldCluster): Promise<CheckResult[]> {
  const { record, resources, name } = cluster;
  const masters = (await listMachines(resources)).filter(({ pool }) => pool === MASTER_POOL);
  const certificates = await earliestOn(cluster, masters);
  if (!certificates) throw new Error('No master could be asked for its certificates.');
  if (!record.stopped) await cluster.amend({ certificates });
  const finding = expiresSoon(certificates, Date.now())
    ? warning(
        `${certificates.file} on ${certificates.node} still expires at ${certificates.expiresAt}.`,
        "Slipway renews no authority, and other certificates last for kubeadm's certificateValidityPeriod.",
      )
    : passed(describeExpiry(name, certificates, Date.now()));
  return resultsOf([{ ...finding, name: 'certificates' }], []);
}
