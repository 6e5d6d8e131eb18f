import type { NodeRef } from '../../cluster/node';
import { poolRecord } from '../../cluster/record';
import type { ClusterRecord } from '../../cluster/record';
import type { Diagnosis } from '../../common/errors';
import { closed } from '../../common/obstacle';
import type { Obstacle } from '../../common/obstacle';
import { azureOf } from '../../spec/provider-section';

export interface AzureFault {
  /** Absent when a long-running operation failed, or when no answer came. */
  status?: number;
  code?: string;
  message: string;
}

const TRANSIENT = new Set([
  'AnotherOperationInProgress',
  'CanceledAndSupersededDueToAnotherOperation',
  'Conflict',
  'InternalExecutionError',
  'InternalOperationError',
  'InvalidResourceReference',
  'NicInUse',
  'NicReservedForAnotherVm',
  'OperationPreempted',
  'PreconditionFailed',
  'PrincipalNotFound',
  'ReferencedResourceNotProvisioned',
  'RetryableError',
]);

const NO_CAPACITY = /Allocation(Failed|Request)$|^SkuNotAvailable$/;

/** Errors that only a different spec can fix. They fail the operation, and so undo a create. */
const INVALID =
  /^(InvalidParameter|InvalidRequestFormat|InvalidResource(Group|Name)|LocationNotAvailableFor\w+|PropertyChangeNotAllowed|(Platform)?Image(NotFound|VersionDeprecated))$/;

const NO_RESOURCE = ['NotFound', 'ResourceNotFound', 'ParentResourceNotFound', 'ResourceGroupNotFound'];

/** A 404 can also be about the subscription, the API's version, or a proxy on the way. */
export function meansAbsent({ status, code = '' }: AzureFault): boolean {
  return status === 404 && NO_RESOURCE.includes(code);
}

const REMEDIES: [RegExp, string][] = [
  [/Quota|LimitReached/, 'Raise the quota in Azure, or free some of it. slipway sizes lists what has quota.'],
  [NO_CAPACITY, 'Wait for capacity, or cancel and choose another size.'],
  [
    /AuthorizationFailed$|^InvalidAuthenticationToken/,
    "Give the worker's identity the role that slipway doctor checks for.",
  ],
  [
    /^SubscriptionNotFound$/,
    "Check that the subscription exists in the worker's tenant, and that it has a role there.",
  ],
  [/^ScopeLocked$/, 'Remove the management lock.'],
  [/^RequestDisallowedByPolicy$/, 'Exempt the cluster from that Azure Policy.'],
  [/^MissingSubscriptionRegistration$/, 'Register that resource provider in the subscription.'],
  [/^ResourceGroupBeingDeleted$/, 'Wait until the group is gone.'],
  [/^SubnetIsFull$/, 'Free addresses in the subnet.'],
  [/InUse|CannotBeDeleted$/, 'Remove or detach what still uses it.'],
  [
    /^OSProvisioningTimedOut$/,
    'Slipway makes the VM again. If that fails too, cancel and check azure.image.',
  ],
  [
    /PurchaseValidationFailed$|PurchaseEligibilityFailed$/,
    "Accept the image's terms in this subscription, with az vm image terms accept.",
  ],
  [
    /^NetworkInterfaceUsesMultipleLoadBalancersOfSameType$/,
    "Take the NIC out of the load balancer that is not Slipway's.",
  ],
];

export const MFA_REMEDY = "Run az logout, and then az login with MFA, on the worker's machine.";

/** For refusals that only their message tells apart. A policy is known by its name. */
const REMEDIES_BY_MESSAGE: [RegExp, string][] = [
  [/through MFA|claims.challenge/i, MFA_REMEDY],
  [
    /EncryptionAtHost' feature is not enabled/i,
    'Run: az feature register --namespace Microsoft.Compute --name EncryptionAtHost',
  ],
  [
    /disallowed by policy.*IP.?forwarding/is,
    'Exempt the cluster from that Azure Policy, or create it with network.podNetwork: vxlan and without network.ipForwarding.',
  ],
  [
    /disallowed by policy.*public.?IP/is,
    'Exempt the cluster from that Azure Policy, or create it with gateways.count: 0 and a worker inside its network.',
  ],
  [
    /disallowed by policy.*\btags?\b/is,
    'Cancel, and add the tag to azure.tags. Or exempt the cluster from that Azure Policy.',
  ],
  [
    /NatGateway.*StandardV2|StandardV2.*not (available|supported)/is,
    'Cancel, and set network.natGateway.sku: Standard.',
  ],
];

/** Whether the guest has failed to start or to answer, so that its boot log may say why. */
export function isBootFailure({ code = '' }: AzureFault): boolean {
  return /^(OSProvisioning|VMAgent|VMStartTimedOut|VMExtension)/.test(code);
}

/**
 * The HTTP status is not enough to classify an error. Some 400s and 409s are transient, and `OperationNotAllowed`
 * can mean either throttling or an exhausted quota.
 */
export function diagnose({ status, code = '', message }: AzureFault): Diagnosis {
  if (status === 429 || status === 408 || (status ?? 0) >= 500 || TRANSIENT.has(code))
    return { action: 'retry' };
  const subject = code === 'OperationNotAllowed' && /quota|LowPriorityCores/i.test(message) ? 'Quota' : code;
  const [, remedy] =
    REMEDIES_BY_MESSAGE.find(([pattern]) => pattern.test(message)) ??
    REMEDIES.find(([pattern]) => pattern.test(subject)) ??
    [];
  if (remedy) return { action: 'operator', remedy };
  if (status === 401 || status === 403)
    return { action: 'operator', remedy: "Check the worker's Azure credential and role." };
  if (INVALID.test(code)) return { action: 'invalid' };
  // An unknown 400 may not be permanent, so it blocks the operation instead of undoing anything.
  if (status === 400) return { action: 'operator', remedy: 'Fix what Azure names, or cancel the operation.' };
  // If a resource has vanished or is in the wrong state, a retry reads it again and sorts that out.
  return { action: 'retry' };
}

export function isCapacityError({ code = '' }: AzureFault): boolean {
  return NO_CAPACITY.test(code);
}

/** No other zone is tried, because that would unbalance the pool's zones without anyone having asked for it. */
export function noCapacity(record: ClusterRecord, { name, pool, zone }: NodeRef, message: string): Obstacle {
  const { size } = poolRecord(record, pool).template;
  return closed(
    `${zone ? `Zone ${zone} of ` : ''}${azureOf(record.spec).location} has no capacity for ${name}, a ${size}. ${message}`,
    `Wait for capacity, or cancel and give pool ${pool} another size${zone ? ' or other zones' : ''}. slipway sizes lists those that this subscription can have.`,
  );
}
