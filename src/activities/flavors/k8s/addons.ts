import { createHash } from 'node:crypto';
import stableJson from 'fast-json-stable-stringify';
import { addonNames, addonsOf, belongsTo, installationOf, missingSecrets } from '../../../model/addons';
import type { Addon } from '../../../model/addons/schema';
import { ADDONS_READY, notReady, ready } from '../../../model/conditions';
import type { Reading } from '../../../model/conditions';
import { Blocked } from '../../../model/errors';
import { closed, firstClosed } from '../../../model/gate';
import type { Verdict } from '../../../model/gate';
import { addonReady } from '../../../model/kubernetes/workloads';
import { someOf } from '../../../model/lists';
import type { Machine } from '../../../model/node';
import { settledVersion } from '../../../model/record';
import type { Cluster, HeldCluster } from '../../cluster';
import { withholding } from '../../hosts/redact';
import { dropReceipt, listReceipts, saveReceipt } from '../../kubernetes/receipts';
import { listWorkloads, readWorkload } from '../../kubernetes/workloads';
import { kubernetesApi } from './control-plane';

const digestOf = (value: unknown): string => createHash('sha256').update(stableJson(value)).digest('hex');

/** Applies those of the wanted add-ons that differ from what was last applied. `master` is asked only if one does. */
export async function applyAddons(
  cluster: HeldCluster,
  isWanted: (addon: Addon) => boolean,
  master: () => Promise<Machine> | Machine,
  version = settledVersion(cluster.record),
): Promise<void> {
  const { record, hosts, services } = cluster;
  for (const addon of addonsOf(record, version).filter(isWanted)) {
    const { name, secretValues = {} } = addon;
    const [missing] = missingSecrets(addon, services.secrets);
    if (missing)
      throw new Blocked(
        closed(`Add-on ${name} needs a secret that this worker lacks.`, `Set ${missing} on every worker.`),
      );

    const kubernetes = await kubernetesApi(cluster);
    const installation = installationOf(record.spec, addon, services.secrets);
    const digest = digestOf({ ...installation, chart: { ...installation.chart, helm: undefined } });
    const receipt = (await listReceipts(kubernetes)).get(name);
    if (receipt?.digest === digest) continue;

    // If this fails half-way, going back to the earlier spec must apply that again.
    if (receipt?.digest) await saveReceipt(kubernetes, name, { ...receipt, digest: undefined });
    const secrets = Object.values(secretValues).flatMap((secret) => services.secrets.get(secret) ?? []);
    // A job of the same name is attached to. That name shows in the host's journal, so no secret goes into it.
    const job = `${name}-${digestOf(addon).slice(0, 8)}`;
    await hosts.runJob(
      await master(),
      'apply-addon',
      { ...installation, job },
      `Add-on ${name}`,
      withholding(secrets),
    );
    const workloads = await listWorkloads(kubernetes, (metadata) => belongsTo(installation, metadata));
    await saveReceipt(kubernetes, name, { digest, version: addon.chart?.version, workloads });
  }
}

/** What an add-on has installed may hold data or carry the network, so only a person removes it. */
export async function forgetAddons(cluster: HeldCluster): Promise<string[]> {
  const kubernetes = await kubernetesApi(cluster);
  const wanted = addonNames(cluster.record.spec);
  const dropped = [...(await listReceipts(kubernetes)).keys()].filter((name) => !wanted.includes(name));
  for (const name of dropped) await dropReceipt(kubernetes, name);
  return dropped.map((name) => `add-on ${name}, which is still installed. Remove it with helm or kubectl.`);
}

/** Whether the workloads that the add-ons brought are available. */
export async function addonHealth(
  cluster: Cluster,
  names = addonNames(cluster.record.spec),
): Promise<Verdict> {
  if (names.length === 0) return 'open';
  const kubernetes = await kubernetesApi(cluster);
  const receipts = await listReceipts(kubernetes);
  const verdicts = names.flatMap((name) =>
    (receipts.get(name)?.workloads ?? []).map(async (workload) =>
      addonReady(name, workload, await readWorkload(kubernetes, workload)),
    ),
  );
  return firstClosed(await Promise.all(verdicts));
}

export async function addonCondition(cluster: Cluster): Promise<Reading> {
  const receipts = await listReceipts(await kubernetesApi(cluster));
  const missing = addonNames(cluster.record.spec).filter((name) => !receipts.get(name)?.digest);
  if (missing.length > 0)
    return notReady(ADDONS_READY, 'NotApplied', `Add-on ${someOf(missing)} has not been applied.`);
  const verdict = await addonHealth(cluster);
  return verdict === 'open' ? ready(ADDONS_READY) : notReady(ADDONS_READY, 'Unavailable', verdict.reason);
}

export async function chartVersions(cluster: Cluster): Promise<Map<string, string | undefined>> {
  const receipts = await listReceipts(await kubernetesApi(cluster));
  return new Map([...receipts].map(([name, { version }]) => [name, version]));
}
