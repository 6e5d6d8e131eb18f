import type { FlavorName } from '../../model/flavor';
import { roleOf } from '../../model/names';
import type { NodeRef } from '../../model/node';
import type { ClusterSpec } from '../../model/spec';
import type { Flavor, NodeHooks } from './flavor';
import { gateway } from './gateway';
import { k8s } from './k8s';

const FLAVORS: Record<FlavorName, Flavor> = { k8s };

export function flavorOf(spec: ClusterSpec): Flavor {
  return FLAVORS[spec.flavor];
}

export function hooksFor(spec: ClusterSpec, node: NodeRef): NodeHooks {
  return roleOf(node.pool) === 'gateway' ? gateway : flavorOf(spec).nodes;
}
