import type { Caller } from '../changes';
import type { Call } from './call';

/** A token bucket. */
export interface Limit {
  /** As Azure's headers and errors give it. */
  name: string;
  /** Who or what has a bucket of its own. */
  owner: string;
  size: number;
  perSecond: number;
}

type Rate = readonly [size: number, perMinute: number];

const ARM_RATES: Record<Call['access'], Rate> = { read: [250, 1500], write: [200, 600], delete: [200, 600] };
const ALL_PRINCIPALS = 15;

const CHANGE = { vm: [12, 4], subscription: [1500, 500] } as const;
const COMPUTE_RATES = {
  PutVM: CHANGE,
  UpdateVM: CHANGE,
  DeleteVM: CHANGE,
  LowCostGet: { vm: [36, 12], subscription: [24_000, 8000] },
  GetOperation: { vm: [45, 15], subscription: [15_000, 5000] },
  // Its name is unverified.
  HighCostGet: { vm: undefined, subscription: [900, 300] },
} as const;

const COMPUTE_POLICIES: Record<string, keyof typeof COMPUTE_RATES> = {
  'PUT virtualMachines': 'PutVM',
  'PATCH virtualMachines': 'UpdateVM',
  'POST virtualMachines/start': 'UpdateVM',
  'POST virtualMachines/powerOff': 'UpdateVM',
  'POST virtualMachines/runCommand': 'UpdateVM',
  'POST virtualMachines/deallocate': 'DeleteVM',
  'DELETE virtualMachines': 'DeleteVM',
  'GET virtualMachines': 'LowCostGet',
  'GET virtualMachines/instanceView': 'LowCostGet',
  'GET locations/operations': 'GetOperation',
};

/** ARM's own, which every request meets first. Azure keeps them by region; the simulator has one set. */
export function armLimits({ access }: Call, caller: Caller): Limit[] {
  const [size, perMinute] = ARM_RATES[access];
  return [
    limit(`subscription-${access}s`, caller, [size, perMinute]),
    limit(`subscription-global-${access}s`, '', [size * ALL_PRINCIPALS, perMinute * ALL_PRINCIPALS]),
  ];
}

export function providerLimits({ provider, access, kind, target, rootKey }: Call): Limit[] {
  if (provider === 'Microsoft.Network') {
    // Documented as counts in five minutes.
    return [access === 'read' ? limit('Reads', '', [10_000, 2000]) : limit('Writes', '', [1000, 200])];
  }
  const policy = kind === 'GET virtualMachines' && !target ? 'HighCostGet' : COMPUTE_POLICIES[kind];
  if (provider !== 'Microsoft.Compute' || !policy) return [];
  const { vm, subscription } = COMPUTE_RATES[policy];
  return [
    limit(`${policy}SubscriptionMaximum`, '', subscription),
    ...(vm ? [limit(`${policy}Resource`, rootKey, vm)] : []),
  ];
}

function limit(name: string, owner: string, [size, perMinute]: Rate): Limit {
  return { name, owner, size, perSecond: perMinute / 60 };
}
