import { SlipwayError } from '../../model/errors';
import { roleOf } from '../../model/names';
import type { NodeRef } from '../../model/node';
import type { Cluster } from '../cluster';
import type { Services } from '../services';
import type { Flavor, NodeHooks } from './flavor';
import { gateway } from './gateway';

export function flavorNamed(
  { flavors }: Pick<Services, 'flavors'>,
  { name, flavor }: { name: string; flavor: string },
): Flavor {
  const found = flavors.get(flavor);
  if (found) return found;
  throw new SlipwayError(
    'InvalidInput',
    `Cluster ${name} is of flavor ${flavor}, which this worker does not have. It has ${[...flavors.keys()].join(', ')}. Correct the spec's flavor, or set its taskQueue to that of the workers that register ${flavor}.`,
  );
}

export function hooksFor(cluster: Cluster, node: NodeRef): NodeHooks {
  return roleOf(node.pool) === 'gateway' ? gateway : cluster.flavor.nodes;
}
