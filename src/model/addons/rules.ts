import { repeats, unless } from '../fields';
import type { Problem } from '../parse';
import type { ClusterSpec } from '../spec';
import { CLOUD_ADDONS } from './cloud-provider';

export function addonProblems({ addons, azure, cloudProvider, network }: ClusterSpec): Problem[] {
  const reserved: string[] = azure.identity ? Object.values(CLOUD_ADDONS) : [];
  return [
    ...repeats(
      addons,
      ({ name }) => name,
      ({ name }, index) => ({ path: ['addons', index, 'name'], message: `another add-on is named ${name}` }),
    ),
    ...addons.flatMap(({ name, early }, index) => [
      ...unless(
        !reserved.includes(name),
        'is installed by Slipway; see cloudProvider',
        'addons',
        index,
        'name',
      ),
      ...unless(
        !early || addons[index - 1]?.early !== false,
        'early add-ons must be listed first',
        'addons',
        index,
        'early',
      ),
    ]),
    ...unless(
      network.podNetwork === 'routes' || addons.some(({ early }) => early),
      'is addon, so an add-on with early: true must bring the pod network',
      'network',
      'podNetwork',
    ),
    ...unless(!cloudProvider || azure.identity, 'needs azure.identity', 'cloudProvider'),
  ];
}
