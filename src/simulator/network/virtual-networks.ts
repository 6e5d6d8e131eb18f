import { z } from 'zod';
import { ArmError } from '../arm/errors';
import { backReferences, defineType, reference } from '../arm/resource-type';
import { cidrSchema, holds, rangeOf } from './addresses';
import { natGateways } from './nat-gateways';
import { routeTables } from './route-tables';
import { securityGroups } from './security-groups';

export const subnets = defineType({
  name: 'Microsoft.Network/virtualNetworks/subnets',
  schema: z.looseObject({
    addressPrefix: cidrSchema,
    networkSecurityGroup: reference.optional(),
    routeTable: reference.optional(),
    natGateway: reference.optional(),
    delegations: z.array(z.unknown()).default([]),
    privateEndpointNetworkPolicies: z.string().default('Disabled'),
    privateLinkServiceNetworkPolicies: z.string().default('Enabled'),
  }),
  inUse: { code: 'InUseSubnetCannotBeDeleted' },
  accept(subnet, write) {
    const { id, cloud, previous } = write;
    if (subnet.networkSecurityGroup) write.use(securityGroups, subnet.networkSecurityGroup);
    if (subnet.routeTable) write.use(routeTables, subnet.routeTable);
    if (subnet.natGateway) write.use(natGateways, subnet.natGateway);
    if (previous?.properties.addressPrefix !== subnet.addressPrefix && cloud.store.usersOf(id).length) {
      throw new ArmError(400, 'InUseSubnetCannotBeUpdated', `Subnet ${id} is in use and cannot be updated.`);
    }
    return subnet;
  },
  derive: ({ id }, store) => ({
    ipConfigurations: backReferences(store, id, 'ipConfigurations', 'frontendIPConfigurations'),
  }),
});

export const virtualNetworks = defineType({
  name: 'Microsoft.Network/virtualNetworks',
  schema: z.looseObject({ addressSpace: z.object({ addressPrefixes: z.array(cidrSchema).min(1) }) }),
  children: [subnets],
  check({ id, properties }, store) {
    const space = properties.addressSpace.addressPrefixes.map(rangeOf);
    const ranges = store
      .list(subnets, id)
      .map((subnet) => ({ id: subnet.id, ...rangeOf(subnet.properties.addressPrefix) }));
    for (const subnet of ranges) {
      if (!space.some((range) => holds(range, subnet.first) && holds(range, subnet.last))) {
        const message = `Subnet ${subnet.id} is outside the address space of its virtual network.`;
        throw new ArmError(400, 'NetcfgSubnetRangeOutsideVnet', message);
      }
      const other = ranges.find((range) => range !== subnet && holds(range, subnet.first));
      if (other)
        throw new ArmError(400, 'NetcfgSubnetRangesOverlap', `Subnet ${subnet.id} overlaps ${other.id}.`);
    }
  },
});
