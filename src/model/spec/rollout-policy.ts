import { z } from 'zod';
import { numeric } from '../common/parse';
import { choice, duration, flag } from '../common/schema-fields';

const AMOUNT = 'must be a number of nodes, or a percentage such as 33%';
export const amount = z.union([numeric(z.int().min(0)), z.string().regex(/^(100|\d{1,2})%$/, AMOUNT)], {
  error: AMOUNT,
});
export type Amount = z.output<typeof amount>;

const masterSurge = numeric(z.literal([0, 1], 'must be 0 or 1: masters are replaced one at a time'));
const podPolicy = choice('delete', 'block');

const HEALTH_GATE =
  /^(?:([a-z0-9-]{1,63})\/)?(deployment|statefulset|daemonset)\/([a-z0-9][a-z0-9.-]{0,252})$/;
const healthGate = z
  .string()
  .trim()
  .toLowerCase()
  .regex(HEALTH_GATE, 'must be [NAMESPACE/]KIND/NAME, where KIND is deployment, statefulset or daemonset');

export interface WorkloadRef {
  namespace: string;
  kind: 'deployment' | 'statefulset' | 'daemonset';
  name: string;
}

export function workloadOf(gate: string): WorkloadRef {
  const [, namespace = 'default', kind, name = ''] = HEALTH_GATE.exec(gate) ?? [];
  return { namespace, kind: kind as WorkloadRef['kind'], name };
}

const DEFAULTS = {
  maxSurge: 1 as const,
  drainTimeout: '20m',
  // Kubernetes itself gives up on a clean detach from an unhealthy node after six minutes.
  // https://kubernetes.io/docs/concepts/cluster-administration/node-shutdown/#storage-force-detach-on-timeout
  volumeTimeout: '6m',
  readyTimeout: '10m',
  soak: '30s',
  emptyDir: 'delete' as const,
  barePods: 'block' as const,
  canary: 0,
  healthGates: [],
};

/** As long as AWS's load balancers wait for a target's connections by default. */
export const CONNECTION_TIMEOUT = '5m';

const about = (field: keyof typeof DEFAULTS, description: string): z.GlobalMeta => ({
  description,
  default: DEFAULTS[field],
});

/** The fields that the rollout policies of masters and agents share. */
const common = z.strictObject({
  strategy: choice('replace', 'inPlace').describe(
    'Whether an outdated node is replaced by a new one, or drained and updated where it is. Default: `replace` on Azure, and `inPlace` for Kubernetes on your own hosts',
  ),
  drainTimeout: duration.meta(about('drainTimeout', 'After this, a drain blocks')),
  volumeTimeout: duration.meta(
    about('volumeTimeout', "How long to wait for a drained node's volumes to detach"),
  ),
  readyTimeout: duration.meta(
    about(
      'readyTimeout',
      'After this, a node that is not valid blocks, and so does a health gate or a moved workload',
    ),
  ),
  connectionTimeout: duration.meta({
    description: 'How long a node that has left the load balancers waits for its open connections to end',
    default: CONNECTION_TIMEOUT,
  }),
  protectWorkloads: flag.meta({
    description:
      "Whether drains keep a workload's last ready replica, and wait for moved workloads to recover",
    default: true,
  }),
  soak: duration.meta(about('soak', 'How long a new node must stay healthy')),
  emptyDir: podPolicy.meta(
    about('emptyDir', 'Whether a drain evicts pods with `emptyDir` data, or waits for a person'),
  ),
  barePods: podPolicy.meta(
    about('barePods', 'Whether a drain evicts pods without a controller, or waits for a person'),
  ),
  localData: podPolicy.meta({
    description:
      'Whether a node is deleted with the local volumes and `hostPath` folders on its disk, or waits for a person',
    default: 'block',
  }),
  canary: numeric(z.int().min(0)).meta(about('canary', 'An upgrade pauses after this many nodes')),
  healthGates: z
    .array(healthGate)
    .max(50)
    .describe(
      'Up to 50 workloads that must be available before an upgrade touches a node, as `[NAMESPACE/]KIND/NAME`. `KIND` is `deployment`, `statefulset` or `daemonset`',
    ),
});

export const poolSettings = common
  .extend({
    maxSurge: amount.meta(about('maxSurge', 'Spare nodes, as a number or a percentage, rounded up')),
    maxUnavailable: amount.describe(
      'Nodes that may be missing, in the same form. Default: 0, or 1 without surge. Both cannot be 0',
    ),
  })
  .partial();
export const masterSettings = common
  .extend({
    maxSurge: masterSurge.meta(
      about('maxSurge', '1 makes a spare before a master is removed, and 0 does not'),
    ),
  })
  .partial();

export type RolloutSettings = z.output<typeof poolSettings>;
/** Stored specs may lack these, so their defaults apply where they are read. */
type AddedLater = 'strategy' | 'localData' | 'connectionTimeout' | 'protectWorkloads';
export type RolloutPolicy = Required<Omit<RolloutSettings, AddedLater>> & Pick<RolloutSettings, AddedLater>;

export function protectsWorkloads({ protectWorkloads = true }: RolloutPolicy): boolean {
  return protectWorkloads;
}

export function isInPlace({ strategy }: Pick<RolloutPolicy, 'strategy'>): boolean {
  return strategy === 'inPlace';
}

/** Percentages round up, so that any percentage above zero allows at least one node. */
export function nodesIn(share: Amount, poolSize: number): number {
  return typeof share === 'number' ? share : Math.ceil((parseInt(share) * poolSize) / 100);
}

function isZero(share: Amount): boolean {
  return nodesIn(share, 1) === 0;
}

function laidOver<T extends object>(base: T, settings: Partial<T>): T {
  return {
    ...base,
    ...Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)),
  };
}

/**
 * Applies overrides to a rollout policy. Without surge, `maxUnavailable` defaults to 1, so that
 * nodes can be replaced.
 */
export function overridden(rollout: RolloutPolicy, settings: RolloutSettings): RolloutPolicy {
  const result = laidOver(rollout, settings);
  return settings.maxUnavailable === undefined && !canReplace(result)
    ? { ...result, maxUnavailable: 1 }
    : result;
}

export function canReplace({ maxSurge, maxUnavailable }: RolloutPolicy): boolean {
  return !isZero(maxSurge) || !isZero(maxUnavailable);
}

export const BOTH_ZERO = 'maxSurge and maxUnavailable cannot both be 0, or no node could ever be replaced';

export const poolRollout = poolSettings
  .transform((settings) => overridden({ ...DEFAULTS, maxUnavailable: 0 }, settings))
  .refine(canReplace, BOTH_ZERO)
  .prefault({});

export const masterRollout = masterSettings
  .transform((settings) =>
    laidOver<Omit<RolloutPolicy, 'maxSurge' | 'maxUnavailable'> & { maxSurge: 0 | 1 }>(DEFAULTS, settings),
  )
  .prefault({});
