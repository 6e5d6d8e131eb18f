import { withLackingMarked } from '../cluster/added-identity';
import { claimedHosts, withListsFitted } from '../cluster/claims';
import { refusal } from '../cluster/guards';
import { absentMachine, isKeptOff, slotCount } from '../cluster/node';
import type { NodeState, Observation } from '../cluster/node';
import type { OwnerMark } from '../cluster/owner';
import { poolRecordFor } from '../cluster/pool-records';
import type { Catalogue } from '../cluster/pool-records';
import { generationOf, poolRecord } from '../cluster/record';
import type { Amendment, ClusterRecord, PoolRecord } from '../cluster/record';
import { templateFor } from '../cluster/template';
import type { Template } from '../cluster/template';
import { passed, warning, worstOf } from '../common/checks';
import type { Finding } from '../common/checks';
import { COMPONENTS, EARLIER_COMPONENTS } from '../common/components';
import type { Components } from '../common/components';
import { someOf } from '../common/errors';
import { MASTER_POOL, oldestFirst } from '../common/names';
import { minorOf, newest, oldest } from '../common/versions';
import { poolsOf, withEachPool, withoutPoolVersions } from '../spec/cluster-spec';
import type { ClusterSpec, Pool } from '../spec/cluster-spec';
import { newPool } from '../spec/defaults';
import { hasInventory, inventoryOf } from '../spec/inventory';
import { hasExistingPodNetwork, POLICY_ADDONS } from '../spec/network';
import { allowedZones, imageOf, isSameImage } from '../spec/provider-section';
import { sizingOf } from '../spec/sizing';

export interface ObservedCluster extends Observation {
  catalogue: Catalogue;
  /** The Kubernetes version of the add-ons, which lags behind the masters while a hop is unfinished. */
  addons?: string;
  /** The versions of the charts that were last applied, by add-on. */
  charts?: Map<string, string | undefined>;
  /** The address ranges that the cluster's security group admits. */
  allowedCidrs: string[];
  /** Users' SSH keys, read from one of the hosts. Absent if no host could be reached. */
  authorizedKeys?: string[];
}

/**
 * Builds a record from the observed cluster. Counts, sizes, images, versions and access come from the cluster and
 * not from the spec file, which may be out of date.
 */
export function adopted(
  draft: ClusterRecord,
  evidence: ObservedCluster,
  idOf: (template: Template) => string,
): ClusterRecord {
  const {
    nodes,
    vacancies = [],
    unreachable,
    allowedCidrs,
    authorizedKeys = draft.spec.ssh.authorizedKeys,
  } = evidence;
  const unknown = hasInventory(draft.spec) ? nodes.filter(({ login }) => !login).map(({ name }) => name) : [];
  if (unknown.length > 0)
    throw refusal(
      draft,
      `it has the node ${someOf(unknown)}, which is on no host that the spec lists. Add that host or, if it is gone, delete its Node.`,
    );
  const listed = new Set(poolsOf(draft.spec).map(({ name }) => name));
  const unlisted = [...new Set(nodes.map(({ pool }) => pool))].filter((name) => !listed.has(name));
  const whole = {
    ...draft.spec,
    network: { ...draft.spec.network, allowedCidrs, policy: policyIn(draft.spec, evidence) },
    ssh: { authorizedKeys },
    addons: draft.spec.addons.map((addon) => {
      const version = evidence.charts?.get(addon.name);
      return addon.chart && version ? { ...addon, chart: { ...addon.chart, version } } : addon;
    }),
    pools: [...draft.spec.pools, ...unlisted.map((name) => newPool({ name }, draft.profile))],
  };
  const counted = withListsFitted(
    withEachPool(whole, (pool) => ({ count: countOf(draft, pool, evidence) })),
    [...claimedHosts(draft), ...inventoryOf(whole)],
  );

  const masters = nodes.filter(({ pool, member }) => pool === MASTER_POOL && (unreachable ?? member?.voting));
  const versions = masters.flatMap(({ version }) => version ?? []);
  const { kubernetes } = counted;
  const version = oldest([...versions, ...(evidence.addons ? [evidence.addons] : [])]) ?? kubernetes?.version;
  const spec = { ...counted, ...(kubernetes && version && { kubernetes: { ...kubernetes, version } }) };

  const vms = nodes.filter(({ vm }) => vm !== 'absent');
  const mastersOff = vms.filter(({ pool }) => pool === MASTER_POOL).map(({ vm }) => vm === 'stopped');
  const record: ClusterRecord = {
    ...draft,
    spec: withoutPoolVersions(spec),
    reachedVersion: newest(versions) ?? version,
    stopped: mastersOff.length > 0 && mastersOff.every(Boolean),
    partlyOff: vms.some(isKeptOff),
    ...((hasExistingPodNetwork(spec) || nodes.some(({ isInherited }) => isInherited)) && {
      wasTakenOver: true,
    }),
    // Node names contain the epoch, so continuing from the highest one means that no name is reused.
    epoch: Math.max(0, ...[...nodes, ...vacancies.map(absentMachine)].map(({ epoch }) => epoch)),
    pools: {},
  };
  for (const pool of poolsOf(spec))
    record.pools[pool.name] = poolAsBuilt(record, spec, pool, vms, evidence.catalogue, idOf);
  record.pools = withLackingMarked(record.pools, vms);

  // If nodes differ from their pool's template, record a cancelled upgrade, so that the next apply replaces them.
  const aim = { kubeadm: kubernetes?.kubeadm };
  return unlikeTheirPool(record, nodes, idOf).length > 0
    ? { ...record, upgrade: { aim, since: record.epoch, patches: [], cancelled: true } }
    : record;
}

/**
 * Overwrites an outdated record with the rebuilt one. The new generation is higher than the owner mark's, so no
 * other copy of the record can change the cluster.
 */
export function broughtUpToDate(old: ClusterRecord, rebuilt: ClusterRecord, mark?: OwnerMark): Amendment {
  const { pools, lifecycle, reachedVersion, stopped, partlyOff, upgrade = null } = rebuilt;
  const { network } = rebuilt.spec;
  const spec = {
    ...rebuilt.spec,
    network: { ...network, policy: network.policy ?? old.spec.network.policy },
  };
  const { publicApiAddress, privateApiAddress, borrowedRanges, claims } = rebuilt;
  return {
    ...{ spec, pools, lifecycle, reachedVersion, stopped, partlyOff, upgrade },
    ...{ publicApiAddress, privateApiAddress, borrowedRanges, claims },
    scaling: null,
    restore: null,
    isBehind: false,
    epoch: Math.max(old.epoch, rebuilt.epoch),
    generation: Math.max(generationOf(old), mark?.generation ?? 0) + 1,
  };
}

/** Taken from the add-on that the cluster has. `built-in` is never assumed, as it may not have been confirmed. */
function policyIn(
  { network: { policy } }: ClusterSpec,
  { charts }: ObservedCluster,
): ClusterSpec['network']['policy'] {
  const found = (['built-in', 'none'] as const).find((each) => charts?.has(POLICY_ADDONS[each]));
  return found ?? (policy === 'addon' || (policy === 'none' && !charts) ? policy : undefined);
}

function countOf({ profile }: ClusterRecord, { name, role, count }: Pool, observation: Observation): number {
  // Ignore the leftovers of a spare that never got a VM: they do not say which node it was to replace.
  const hasServed = ({ vm, joinStage }: NodeState): boolean =>
    vm !== 'absent' ||
    (role !== 'gateway' && (joinStage !== 'unjoined' || observation.unreachable !== undefined));
  const places = slotCount(name, { ...observation, nodes: observation.nodes.filter(hasServed) });
  if (role === 'gateway') return Math.max(count, Math.min(2, places));
  if (role === 'agent') return places;
  // With no master left, only the spec file says how many a restore should create.
  if (places === 0) return count;
  // Round an even count up, so that a lost master is recreated and no other master is removed.
  return profile.quorum && places % 2 === 0 ? Math.min(5, places + 1) : places;
}

function poolAsBuilt(
  record: ClusterRecord,
  spec: ClusterSpec,
  pool: Pool,
  vms: NodeState[],
  catalogue: Catalogue,
  idOf: (template: Template) => string,
): PoolRecord {
  const own = vms.filter((vm) => vm.pool === pool.name).sort(oldestFirst);
  // A master that never became a voter may have a version that the cluster has since abandoned.
  const model = own.findLast((vm) =>
    pool.role === 'master' ? vm.version === record.reachedVersion : !isEarly(vm, spec),
  );
  if (!model?.size || !model.image) {
    const version = pool.role === 'master' ? record.reachedVersion : spec.kubernetes?.version;
    return poolRecordFor(spec, pool, catalogue, { version });
  }

  const offered = catalogue.sizeNamed(model.size);
  const written = imageOf(spec);
  const image = isSameImage(written, model.image)
    ? { ...written, version: model.image.version }
    : model.image;
  const built = { ...pool, diskGb: model.diskGb ?? pool.diskGb, spot: model.spot };
  const sizing = hasInventory(spec) || sizingOf(pool.size).template ? undefined : pool.size;
  const { version, etcdVersion, templateId } = model;
  const size = offered?.name ?? model.size;
  const templateWith = (components?: Components): Template => ({
    ...templateFor(spec, built, { size, sizing, image, version, components }),
    ...(etcdVersion && { etcdVersion }),
  });
  // The components that the spec does not pin are the defaults of whichever release last raised them.
  const possible = [COMPONENTS, ...EARLIER_COMPONENTS]
    .map(templateWith)
    .flatMap((each): Template[] => [each, { ...each, identity: 'added' }]);
  const template = possible.find((each) => idOf(each) === templateId) ?? templateWith();
  return {
    narrowedTo: allowedZones(spec, pool),
    zones: offered
      ? offered.zones.filter((zone) => allowedZones(spec, pool)?.includes(zone) ?? true)
      : [...new Set(own.flatMap(({ zone }) => zone ?? []))].sort(),
    template,
  };
}

/**
 * Whether an agent was provisioned early, for a minor version that the masters have not finished moving to. No
 * agent of that version may join yet.
 */
function isEarly({ joinStage, version }: NodeState, { kubernetes }: ClusterSpec): boolean {
  return (
    joinStage === 'unjoined' &&
    version !== undefined &&
    minorOf(version) > minorOf(kubernetes?.version ?? version)
  );
}

function unlikeTheirPool(
  record: ClusterRecord,
  nodes: NodeState[],
  idOf: (template: Template) => string,
): string[] {
  const ids = new Map(
    Object.keys(record.pools).map((pool) => [pool, idOf(poolRecord(record, pool).template)]),
  );
  return nodes
    .filter(({ pool, templateId }) => templateId && templateId !== ids.get(pool))
    .map(({ name }) => name);
}

export function adoptionFinding(
  record: ClusterRecord,
  { nodes, unreachable }: Observation,
  idOf: (template: Template) => string,
): Finding {
  const unlike = unlikeTheirPool(record, nodes, idOf);
  return worstOf(
    [
      ...(unreachable
        ? [
            warning(
              `Only the provider could be read. ${unreachable.reason}`,
              'Check the counts and the SSH keys with slipway get.',
            ),
          ]
        : []),
      ...(unlike.length > 0
        ? [
            warning(
              `Node ${someOf(unlike)} was built with other settings than the spec's, or than its pool's newest node.`,
              'The next apply or upgrade replaces it, so first make sure that the spec is right.',
            ),
          ]
        : []),
    ],
    passed(`All ${nodes.length} nodes are as the record describes them.`),
  );
}
