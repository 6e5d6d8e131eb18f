import type { ClusterRecord } from '../../../cluster/record';
import { failed, passed, refused } from '../../../common/checks';
import type { Finding } from '../../../common/checks';
import { azureOf } from '../../../spec/provider-section';
import { idOf } from '../graph';
import { securityGroupOf } from '../network/parts';
import { subnetRef } from '../network/subnets';
import { allows } from '../permissions';
import type { Permission } from '../permissions';

/** A role that the cluster's identity has been given. */
export interface Assignment {
  scope: string;
  permissions: Permission[];
}

/** Without these, no Service gets a load balancer, or no claim a disk. */
const IN_GROUP = [
  'Microsoft.Compute/disks/write',
  'Microsoft.Compute/virtualMachines/read',
  'Microsoft.Compute/virtualMachines/write',
  'Microsoft.Network/loadBalancers/write',
  'Microsoft.Network/networkInterfaces/write',
  'Microsoft.Network/publicIPAddresses/write',
];

/** Azure lists an assignment from outside the subscription, as on a management group, only if it is inherited. */
function reaches({ scope }: Assignment, target: string): boolean {
  return (
    !/^\/subscriptions\//i.test(scope) || `${target}/`.toLowerCase().startsWith(`${scope.toLowerCase()}/`)
  );
}

/** `assignments` is undefined if the identity does not exist. */
export function identityRights(
  record: ClusterRecord,
  assignments: Assignment[] | undefined,
  groupExists: boolean,
): Finding {
  const { spec } = record;
  const { identity, resourceGroup, location } = azureOf(spec);
  if (!assignments)
    return refused(`The identity ${identity} does not exist.`, 'Make it, or correct azure.identity.');
  const group = idOf(record, { kind: 'resourceGroups', name: resourceGroup });
  const agents = subnetRef(record, { ...spec.network.subnets.agents, key: 'agents' });
  const needs = [
    ...IN_GROUP.map((action) => ({ scope: group, action })),
    { scope: idOf(record, securityGroupOf(spec)), action: 'Microsoft.Network/networkSecurityGroups/write' },
    { scope: idOf(record, agents), action: 'Microsoft.Network/virtualNetworks/subnets/join/action' },
  ];
  const [lacking] = needs.filter(
    ({ scope, action }) =>
      !assignments.some((each) => reaches(each, scope) && allows(each.permissions, action)),
  );
  if (!lacking) return passed('The identity may manage load balancers and disks for the cluster.');
  const makeGroup = groupExists
    ? ''
    : `Make the group, which then outlasts the cluster: az group create --name ${resourceGroup} --location ${location}. `;
  return failed(
    `The identity lacks ${lacking.action} on ${lacking.scope}.`,
    `${makeGroup}Give the identity the role in examples/cloud-provider-role.json on group ${resourceGroup}, and on the network and security group that the cluster borrows.`,
  );
}
