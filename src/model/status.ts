import { firstClosed, closed } from './gate';
import type { Verdict } from './gate';
import { controlPlaneEndpoint } from './infrastructure';
import { someOf } from './lists';
import { oldestFirst, roleOf } from './names';
import type { Role } from './names';
import type { NodeState, Observation } from './node';
import { poolsOf } from './pools';
import type { Pool } from './pools';
import type { Progress } from './progress';
import type { ClusterRecord } from './record';

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
}

export interface NodeStatus {
  name: string;
  role: Role;
  pool: string;
  zone: string | null;
  size: string | null;
  version: string | null;
  ready: boolean;
  address: string | null;
  publicAddress: string | null;
}

export interface ClusterStatus {
  name: string;
  state: 'Creating' | 'Nominal' | 'Degraded' | 'Removed' | 'Unknown';
  kubernetesVersion: string;
  ready: boolean;
  controlPlaneEndpoint: { host: string; port: number };
  failureDomains: string[];
  conditions: Condition[];
  operation:
    ({ workflowId: string } & Pick<Progress, 'type' | 'phase' | 'waitingFor' | 'stage' | 'nodes'>) | null;
  nodes: NodeStatus[];
}

const CONDITIONS: Record<Role, string> = {
  gateway: 'GatewaysReady',
  master: 'ControlPlaneReady',
  agent: 'AgentsReady',
};

function isServing({ stage, ready, member }: NodeState): boolean {
  return stage !== 'unjoined' && ready && member?.healthy !== false;
}

/** Whether each of these pools has its count of ready nodes. */
export function poolsReady(pools: Pool[], nodes: NodeState[]): Verdict {
  return firstClosed(
    pools.map(({ name, count, role }) => {
      const own = nodes.filter(({ pool }) => pool === name);
      const serving = own.filter(isServing).length;
      if (serving >= count) return 'open';
      const unready = own.filter((node) => !isServing(node)).map((node) => node.name);
      return closed(
        `Pool ${name} has ${serving} of ${count} nodes ready${unready.length > 0 ? `; not ready: ${someOf(unready)}` : ''}.`,
        'Look at them with kubectl describe node.',
        { forcible: role === 'agent' },
      );
    }),
  );
}

export function statusOf(
  record: ClusterRecord,
  { nodes, unreachable }: Observation,
  operation: ClusterStatus['operation'],
): ClusterStatus {
  const conditions = (Object.keys(CONDITIONS) as Role[]).map((role): Condition => {
    const type = CONDITIONS[role];
    if (unreachable) return { type, status: 'Unknown', reason: 'Unreachable', message: unreachable.reason };
    const verdict = poolsReady(
      poolsOf(record.spec).filter((pool) => pool.role === role),
      nodes,
    );
    return verdict === 'open'
      ? { type, status: 'True', reason: 'Ready', message: '' }
      : { type, status: 'False', reason: 'NodesNotReady', message: verdict.reason };
  });
  const healthy = conditions.every(({ status }) => status === 'True');
  const probed = unreachable ? 'Unknown' : healthy ? 'Nominal' : 'Degraded';
  const state = ({ creating: 'Creating', deleting: 'Removed', deleted: 'Removed', created: probed } as const)[
    record.lifecycle
  ];
  return {
    name: record.spec.name,
    state,
    kubernetesVersion: record.reachedVersion ?? record.spec.kubernetes.version,
    ready: state === 'Nominal',
    controlPlaneEndpoint: controlPlaneEndpoint(record),
    failureDomains: [...new Set(Object.values(record.pools).flatMap(({ zones }) => zones))].sort(),
    conditions,
    operation,
    nodes: [...nodes].sort((a, b) => oldestFirst(a.name, b.name)).map(nodeStatus),
  };
}

function nodeStatus(node: NodeState): NodeStatus {
  return {
    name: node.name,
    role: roleOf(node.pool),
    pool: node.pool,
    zone: node.zone ?? null,
    size: node.size ?? null,
    version: node.kubeletVersion ?? node.version ?? null,
    ready: isServing(node),
    address: node.address ?? null,
    publicAddress: node.publicAddress ?? null,
  };
}
