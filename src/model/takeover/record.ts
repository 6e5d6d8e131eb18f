import isEqual from 'lodash/isEqual';
import type { HostClaim } from '../cluster/claims';
import { poolRecordFor } from '../cluster/pool-records';
import type { ClusterRecord } from '../cluster/record';
import type { Template } from '../cluster/template';
import { someOf } from '../common/errors';
import { MASTER_POOL } from '../common/names';
import { HOST_CATALOGUE, newClaim } from '../providers/hosts/machines';
import { poolNamed, poolsOf, withoutPoolVersions } from '../spec/cluster-spec';
import type { ClusterSpec } from '../spec/cluster-spec';
import { inventoryOf } from '../spec/inventory';
import { hasExistingPodNetwork, tunnelsPods } from '../spec/network';
import { refuse } from './refusals';
import type { Refusal } from './refusals';
import { endpointIn, rangesIn } from './spec';
import { addressOf, kubeletVersionOf, mastersOf, nameOf } from './survey';
import type { Survey } from './survey';

/** The record of a cluster that is about to be taken over. `bare` has only its ID and its spec. */
export function takeoverRecord(bare: ClusterRecord, idOf: (template: Template) => string): ClusterRecord {
  const { spec } = bare;
  const record: ClusterRecord = {
    ...bare,
    spec: withoutPoolVersions(spec),
    lifecycle: 'created',
    wasTakenOver: true,
    unfinished: 'takeover',
    // With this set, no master will ever bootstrap the cluster again.
    reachedVersion: spec.kubernetes?.version,
    pools: Object.fromEntries(
      poolsOf(spec).map((pool) => [pool.name, poolRecordFor(spec, pool, HOST_CATALOGUE)]),
    ),
  };
  const claims = inventoryOf(spec).map((host): [string, HostClaim] => {
    const claim = newClaim(record, host, undefined, idOf);
    // The stage is on the host until the takeover has ended, so that one whose record was lost is begun again.
    return [host.name, { ...claim, isInherited: true, marks: { ...claim.marks, joinStage: 'joined' } }];
  });
  return { ...record, claims: Object.fromEntries(claims) };
}

/** Where a spec says something else than its cluster, in a field that Slipway acts on without rendering it. */
export function misdescriptionsIn(spec: ClusterSpec, survey: Survey): Refusal[] {
  const { nodes, stored = {} } = survey.cluster;
  const wrong = (isWrong: unknown, reason: string): Refusal[] =>
    refuse('spec', isWrong, reason, 'Correct the spec, or write it again with slipway discover.');
  const listed = new Map(inventoryOf(spec).map((host) => [host.name, host]));
  const [names, masters] = [new Set(nodes.map(nameOf)), mastersOf(survey)];
  const unlisted = [...names].filter((name) => !listed.has(name));
  const strangers = [...listed.keys()].filter((name) => !names.has(name));
  const { controlPlaneEndpoint, podCidr, serviceCidr } = spec.network;
  const running = { controlPlaneEndpoint: endpointIn(stored), ...rangesIn(stored) };
  const hasTunnel = masters.every((master) => master.hasTunnel);
  return [
    ...wrong(unlisted.length > 0, `The spec does not list node ${someOf(unlisted)}.`),
    ...wrong(
      strangers.length > 0,
      `Host ${someOf(strangers)} is no node of the cluster. An apply can add it after the takeover.`,
    ),
    ...nodes.flatMap((node) => {
      const host = listed.get(nameOf(node));
      if (!host || survey.silent.some(({ name }) => name === host.name)) return [];
      const { name, pool, address } = host;
      const { version = spec.kubernetes?.version } = poolNamed(spec, pool);
      const isMaster = masters.some((master) => master.name === name);
      return [
        ...wrong(
          isMaster !== (pool === MASTER_POOL),
          `Node ${name} is ${isMaster ? 'a master' : 'an agent'}, and the spec lists it in pool ${pool}.`,
        ),
        ...wrong(
          address !== addressOf(node),
          `Node ${name} has the address ${addressOf(node)}, and not ${address}.`,
        ),
        ...wrong(
          version !== kubeletVersionOf(node),
          `Node ${name} runs ${kubeletVersionOf(node)}, and not ${version}.`,
        ),
      ];
    }),
    ...Object.entries({ controlPlaneEndpoint, podCidr, serviceCidr }).flatMap(([field, given]) => {
      const value = running[field as keyof typeof running];
      return wrong(
        !isEqual(given, value),
        `network.${field} must be ${JSON.stringify(value) ?? 'left out'}.`,
      );
    }),
    ...wrong(
      !hasExistingPodNetwork(spec) && tunnelsPods(spec) !== hasTunnel,
      `network.podNetwork must be ${hasTunnel ? 'vxlan' : 'existing'}, or the cluster would get a second pod network.`,
    ),
  ];
}
