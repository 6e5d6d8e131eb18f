import { ClusterSpecInput } from '../src/client';
import { Orders } from '../src/simulator/checker';

export const OLD = '1.32.3';
export const NEW = '1.33.4';
const SURGE_PERCENT = 33;

export interface Shape {
  masters: number;
  /** Each pool's count. */
  pools: number[];
  /** Beyond 400 nodes, an add-on must bring the pod network. */
  podNetwork?: 'addon';
}

export function surgeOf(count: number): number {
  return Math.ceil((count * SURGE_PERCENT) / 100);
}

export function specOf(name: string, { masters, pools, podNetwork }: Shape): ClusterSpecInput {
  const calico = { repository: 'https://charts.example.com', name: 'calico', version: '3.30.0' };
  return {
    apiVersion: 'slipway/v1',
    name,
    kubernetes: { version: OLD },
    azure: { location: 'eastus' },
    network: { allowedCidrs: ['203.0.113.0/24'], podNetwork, podCidr: '10.128.0.0/11' },
    masters: { count: masters, rollout: { barePods: 'delete' } },
    pools: pools.map((count, index) => ({
      name: `pool${index}`,
      count,
      rollout: { maxSurge: `${SURGE_PERCENT}%` },
    })),
    ...(podNetwork && { addons: [{ name: 'calico', early: true, chart: calico }] }),
  };
}

/** What the checker is to allow. */
export function ordersOf({ masters, pools }: Shape, { isNew = false } = {}): Orders {
  const limits = (count: number, maxSurge: number): Orders['pools'][string] => ({
    least: isNew ? 0 : count,
    most: count,
    maxSurge,
    maxUnavailable: 0,
  });
  const agents = pools.map((count, index) => [`pool${index}`, limits(count, surgeOf(count))] as const);
  return {
    pools: { gateway: limits(1, 1), master: limits(masters, 1), ...Object.fromEntries(agents) },
    causes: { replaced: isNew ? [] : 'all', lowered: {}, named: [] },
  };
}
