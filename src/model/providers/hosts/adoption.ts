import type { Claims } from '../../cluster/claims';
import { refusal } from '../../cluster/guards';
import type { ClusterRecord } from '../../cluster/record';
import { SlipwayError, someOf } from '../../common/errors';
import type { InventoryHost } from '../../spec/inventory';
import { runsKubelet } from './report';
import type { HostReport } from './report';

/** A listed host, with its report or the reason why it gave none. */
export interface Asked {
  host: InventoryHost;
  report: HostReport | string;
}

function silencesOf(asked: Asked[]): string[] {
  return asked.flatMap(({ report }) => (typeof report === 'string' ? report : []));
}

/**
 * Set if these hosts are the nodes of a cluster that Slipway has yet to take over. Some may have claims, with an ID,
 * from a takeover whose record was lost.
 */
export function unmanagedIn({ spec }: ClusterRecord, asked: Asked[]): { id?: string } | undefined {
  const reports = asked.flatMap(({ report }) => (typeof report === 'string' ? [] : report));
  const claims = reports.flatMap(({ claim }) => (claim?.cluster === spec.name ? claim : []));
  const isUnfinished = reports.some(runsKubelet) || claims.some(({ marks }) => marks.joinStage);
  const isUnmanaged = spec.kubernetes && isUnfinished && claims.every(({ isInherited }) => isInherited);
  return isUnmanaged ? { id: claims[0]?.clusterId } : undefined;
}

export function idToAdopt(record: ClusterRecord, asked: Asked[]): string {
  const { name } = record.spec;
  const ids = asked.flatMap(({ report }) =>
    typeof report !== 'string' && report.claim?.cluster === name ? report.claim.clusterId : [],
  );
  const [id, other] = new Set(ids);
  if (other)
    throw refusal(record, `its spec lists hosts of two clusters of that name. List only those of one.`);
  if (id) return id;
  throw new SlipwayError(
    'ClusterNotFound',
    `No host that answers belongs to a cluster ${name}. Check name and the hosts. ${someOf(silencesOf(asked), '; ')}`.trim(),
  );
}

/** A silent host counts as claimed. If it is not, it says so once it answers, and nothing on it is touched. */
export function claimsFound(record: ClusterRecord, asked: Asked[]): Claims {
  const silent = silencesOf(asked);
  // Without Kubernetes, only a host itself knows how far it has come, and it would pass for half made.
  if (silent.length > 0 && !record.spec.kubernetes)
    throw refusal(
      record,
      `every host must answer: ${someOf(silent, '; ')}. Fix that, or take a dead host out of the spec.`,
    );
  const claims: Claims = {};
  for (const { host, report } of asked) {
    const { name, pool, listed } = host;
    if (typeof report === 'string') claims[name] = { pool, listed, epoch: 0, serial: 0, marks: {} };
    else if (report.claim?.clusterId === record.id) {
      const { node, pool: joined, epoch, serial, replaces, marks, condition, isInherited } = report.claim;
      if (node !== name || joined !== pool)
        throw refusal(
          record,
          `the host at ${host.address} is its node ${node}, in pool ${joined}. List it so.`,
        );
      claims[name] = {
        pool,
        listed,
        epoch,
        serial,
        replaces,
        marks,
        isInherited,
        isHalted: condition === 'halted',
      };
    }
  }
  return claims;
}
