import { adopted, adoptionFinding } from '../model/adoption';
import { changesTo } from '../model/apply/changes';
import type { SpecChange } from '../model/apply/changes';
import { Blocked, SlipwayError } from '../model/errors';
import { securityGroupOf, vnetOf } from '../model/network/parts';
import { admittedBy } from '../model/network/security-rules';
import { isInService } from '../model/node';
import type { Observation } from '../model/node';
import { assertMayAdopt, unknownOwner } from '../model/owner';
import { resultsOf } from '../model/preflight/checks';
import type { CheckResult } from '../model/preflight/checks';
import { assertDescribed, idToAdopt } from '../model/recognition';
import { currentSpec } from '../model/record';
import type { ClusterRecord } from '../model/record';
import { unrecognised } from '../model/removal';
import { completeSpec } from '../model/spec';
import type { WrittenSpec } from '../model/spec';
import { publicKey } from '../model/spec-schema';
import { readCatalogue } from './azure/catalogue';
import { listMachines } from './azure/machines';
import { readAddresses, readRanges } from './azure/network';
import { Cluster } from './cluster';
import { observeWithPower } from './observe';
import { bareRecord } from './registration';
import type { Services } from './services';
import { templateId } from './template-id';

export interface Adoption {
  record: ClusterRecord;
  checks: CheckResult[];
  /** What applying the spec would change. */
  changes: SpecChange[];
}

/** The record to start for a cluster, or nothing if it has one here. It changes nothing. */
export async function draftAdoption(
  services: Services,
  written: WrittenSpec,
  takeOver: boolean,
): Promise<Adoption | undefined> {
  const { record, resources, name } = await recognise(services, written);
  const existing = await services.records.find(name);
  if (existing && existing.id !== record.id)
    throw new SlipwayError(
      'ClusterExists',
      `Another cluster named ${name} has a record here. Adopt this one in another Temporal namespace.`,
    );
  const mark = await services.azure.marks.read(resources);
  assertMayAdopt(name, await services.records.owner(), mark, takeOver);
  if (existing) return undefined;
  if (!mark && !takeOver) throw unknownOwner(name);
  const adoption = await readAdoption(services, written);
  return { ...adoption, record: { ...adoption.record, generation: (mark?.generation ?? 0) + 1 } };
}

/** Finds the cluster that a spec describes. Its record has only the ID and the spec. */
async function recognise(services: Services, written: WrittenSpec): Promise<Cluster> {
  const bare = bareRecord(services, written, '');
  const { spec } = bare;
  const listed = await new Cluster(services, bare).resources.listGroup();
  const cluster = new Cluster(services, { ...bare, id: idToAdopt(spec, listed) });
  const { resources } = cluster;
  const [vnet, securityGroup, machines] = await Promise.all([
    resources.get(vnetOf(spec)),
    resources.get(securityGroupOf(spec)),
    listMachines(resources),
  ]);
  assertDescribed(cluster.record, { listed, vnet, securityGroup, machines });
  return cluster;
}

/** Rebuilds a cluster's record from its spec, its tags and what it says of itself. It changes nothing. */
export async function readAdoption(services: Services, written: WrittenSpec): Promise<Adoption> {
  const { record: bare, resources } = await recognise(services, written);
  const { spec } = bare;
  const rules = await resources.get(securityGroupOf(spec));
  // With a version reached, no master will ever initialise it again.
  const cluster = new Cluster(services, {
    ...bare,
    lifecycle: 'created',
    reachedVersion: spec.kubernetes?.version,
    ...(await readRanges(resources)),
    ...(await readAddresses(resources)),
  });
  const observation = await observeWithPower(cluster);
  const stranger = observation.nodes.find(({ vm }) => vm === 'unrecognised');
  if (stranger) throw new Blocked(unrecognised(bare, [stranger]));
  const catalogue = await readCatalogue(resources.clients, spec);
  const addons = observation.unreachable ? undefined : await cluster.flavor.settledVersion?.(cluster);
  const access = {
    allowedCidrs: admittedBy(cluster.record, rules) ?? spec.network.allowedCidrs,
    authorizedKeys: await peoplesKeys(cluster, observation),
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

async function peoplesKeys(
  { hosts, services }: Cluster,
  { nodes, unreachable }: Observation,
): Promise<string[] | undefined> {
  const host = unreachable ? undefined : nodes.find((node) => isInService(node) && node.ready);
  if (!host) return undefined;
  const { content } = await hosts.call(host, 'read-keys', {});
  const lines = Buffer.from(content, 'base64').toString().split('\n');
  return lines
    .flatMap((line) => publicKey.safeParse(line).data ?? [])
    .filter((key) => key !== services.ssh.publicKey);
}

export function changesFrom(record: ClusterRecord, written: WrittenSpec): SpecChange[] {
  return changesTo(record, completeSpec(written, record.profile, currentSpec(record)));
}
