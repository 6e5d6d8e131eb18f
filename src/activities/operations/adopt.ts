import { adopted, adoptionFinding, broughtUpToDate } from '../../model/changes/adopt';
import { changesTo } from '../../model/changes/apply/hazards';
import { isInService } from '../../model/cluster/node';
import type { Observation } from '../../model/cluster/node';
import { assertMayAdopt, hasNodesAfter, unknownOwner, whyNotWriter } from '../../model/cluster/owner';
import { currentSpec } from '../../model/cluster/current-spec';
import { generationOf } from '../../model/cluster/record';
import type { ClusterRecord } from '../../model/cluster/record';
import { allRecognised } from '../../model/cluster/removal';
import { resultsOf } from '../../model/common/checks';
import type { CheckResult, SkippedChecks } from '../../model/common/checks';
import { SlipwayError } from '../../model/common/errors';
import type { SpecChange } from '../../model/spec/changes';
import { completeSpec } from '../../model/spec/defaults';
import { publicKey } from '../../model/spec/schema';
import type { WrittenSpec } from '../../model/spec/schema';
import { Cluster } from '../reconcile/cluster';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { observeEachMachine } from '../reconcile/observe';
import { templateId } from '../runtime/template-id';
import { assertOpen } from '../runtime/wait';
import { bareRecord } from './create';
import { claimCluster } from './lease';
import { draftTakeover } from './takeover';

export interface Adoption {
  record: ClusterRecord;
  checks: CheckResult[];
  /** What applying the spec would change. */
  changes: SpecChange[];
}

/** Drafts the record for an existing cluster, or returns undefined if this namespace has one. Changes nothing. */
export async function draftAdoption(
  services: Services,
  written: WrittenSpec,
  takeOver: boolean,
  skipped: SkippedChecks,
): Promise<Adoption | undefined> {
  const existing = await services.records.find(written.name);
  if (existing?.unfinished) return undefined;
  const bare = bareRecord(services, written, '');
  const unmanaged = existing ? undefined : await services.provider.forCluster(bare).custody?.findUnmanaged();
  if (unmanaged) {
    const draft = await draftTakeover(services, bare, unmanaged.id, skipped);
    // Another namespace may be in the middle of its own takeover.
    const mark = await services.provider.forCluster(draft.record).readOwnerMark();
    assertMayAdopt(written.name, await services.records.owner(), mark, takeOver);
    return { ...draft, record: { ...draft.record, generation: mark?.generation }, changes: [] };
  }
  const cluster = await recognise(services, written);
  const { record, provider, name } = cluster;
  if (existing && existing.id !== record.id)
    throw new SlipwayError(
      'ClusterExists',
      `Another cluster named ${name} has a record here. Adopt this one in another Temporal namespace.`,
    );
  const mark = await provider.readOwnerMark();
  assertMayAdopt(name, await services.records.owner(), mark, takeOver);
  if (existing) return undefined;
  if (!mark && !takeOver) throw unknownOwner(name);
  const adoption = await readAdoption(cluster, written);
  return { ...adoption, record: { ...adoption.record, generation: (mark?.generation ?? 0) + 1 } };
}

/** Finds the cluster that a spec describes. The returned record has only the ID, the spec and any claims. */
export async function recognise(services: Services, written: WrittenSpec): Promise<Cluster> {
  const bare = bareRecord(services, written, '');
  return new Cluster(services, { ...bare, ...(await services.provider.forCluster(bare).recognise()) });
}

/** Rebuilds a cluster's record from its spec, the provider and the cluster's own state. Changes nothing. */
export async function readAdoption(recognised: Cluster, written: WrittenSpec): Promise<Adoption> {
  const { provider } = recognised;
  const { spec } = recognised.record;
  const { facts, allowedCidrs = spec.network.allowedCidrs } = await provider.readForAdoption();
  // Setting `reachedVersion` ensures that no master will ever bootstrap this cluster again.
  const cluster = recognised.with({
    lifecycle: 'created',
    reachedVersion: spec.kubernetes?.version,
    ...facts,
  });
  const observation = await observeEachMachine(cluster);
  assertOpen(allRecognised(observation.nodes));
  if (!observation.unreachable) await cluster.flavor.assertAdoptable?.(cluster);
  const catalogue = await provider.catalogue(spec);
  const addons = observation.unreachable ? undefined : await cluster.flavor.settledVersion?.(cluster);
  const access = {
    allowedCidrs,
    authorizedKeys: await readUserKeys(cluster, observation),
  };
  const charts = observation.unreachable ? undefined : await cluster.flavor.addons?.versions(cluster);
  const record = adopted(
    cluster.record,
    { ...observation, ...access, charts, catalogue, addons },
    templateId,
  );
  const checks = resultsOf([{ ...adoptionFinding(record, observation, templateId), name: 'adoption' }], []);
  return { record, checks, changes: changesFrom(record, written) };
}

async function readUserKeys(
  { hosts, services }: Cluster,
  { nodes, unreachable }: Observation,
): Promise<string[] | undefined> {
  const host = unreachable ? undefined : nodes.find((node) => isInService(node) && node.ready);
  if (!host || host.login) return undefined;
  const { content } = await hosts.call(host, 'read-keys', {});
  const lines = Buffer.from(content, 'base64').toString().split('\n');
  return lines
    .flatMap((line) => publicKey.safeParse(line).data ?? [])
    .filter((key) => key !== services.ssh.publicKey);
}

export function changesFrom(record: ClusterRecord, written: WrittenSpec): SpecChange[] {
  return changesTo(record, completeSpec(written, record.profile, currentSpec(record)));
}

/** Makes this namespace the cluster's owner. A record that may be out of date is rebuilt from the cluster first. */
export async function takeOwnership(
  cluster: HeldCluster,
  written: WrittenSpec,
  takeOver: boolean,
): Promise<Omit<Adoption, 'record'>> {
  const { services, provider, record, name } = cluster;
  const mark = await provider.readOwnerMark();
  const owner = await services.records.owner();
  assertMayAdopt(name, owner, mark, takeOver);
  if (record.unfinished) {
    await cluster.takeOver({ generation: Math.max(generationOf(record), mark?.generation ?? 0) + 1 });
    return { checks: [], changes: changesFrom(record, written) };
  }
  const isBehind = !mark && hasNodesAfter(cluster.lease.epoch - 1, await provider.listMachines());
  if (!isBehind && !whyNotWriter(record, owner, mark)) {
    await claimCluster(cluster, false);
    return { checks: [], changes: changesFrom(record, written) };
  }
  const { record: rebuilt, ...found } = await readAdoption(await recognise(services, written), written);
  await cluster.takeOver(broughtUpToDate(record, rebuilt, mark));
  return found;
}
