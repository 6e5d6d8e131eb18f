import isEqual from 'lodash/isEqual';
import { contains } from '../common/cidr';
import type { Problem } from '../common/parse';
import { repeats, unless } from '../common/schema-fields';
import { hasInventory, inventoryOf, isIpv4 } from './inventory';
import type { InventoryHost } from './inventory';
import { hostName, MAX_HOSTS } from './inventory-schema';
import { hasExistingPodNetwork, lacksEndpoint, podCidrOf } from './network';
import { kubernetesRanges } from './network-rules';
import { network as networkSchema } from './network-schema';
import type { WrittenSpec } from './schema';

const FOR_AZURE = 'is only for a cluster on Azure';
const NETWORK_FIELDS = ['podCidr', 'serviceCidr', 'podNetwork', 'policy', 'controlPlaneEndpoint'];

export const WHY_ONE_MASTER =
  "The cluster has no controlPlaneEndpoint, so every kubelet, kube-proxy and kubeconfig knows only this master's address, and kubeadm can neither add an endpoint nor join a second master.";

type Path = Problem['path'];

function sectionsOf({
  masters,
  pools = [],
}: WrittenSpec): { section: typeof masters | (typeof pools)[0]; path: Path }[] {
  return [
    { section: masters, path: ['masters'] },
    ...pools.map((section, index) => ({ section, path: ['pools', index] })),
  ];
}

/** A spec is for one provider, and has none of the other's fields. */
export function providerProblems(spec: WrittenSpec): Problem[] {
  const inherited = inheritedFieldProblems(spec);
  if (inherited.length > 0) return inherited;
  const lists = sectionsOf(spec).filter(({ section }) => section.hosts);
  if (!hasInventory(spec))
    return [...(spec.hosts ? [[]] : []), ...lists.map(({ path }) => path)].map((path) => ({
      path: [...path, 'hosts'],
      message: 'give either azure or hosts, not both',
    }));
  return spec.hosts || lists.length > 0
    ? [...cloudFieldProblems(spec), ...listProblems(spec)]
    : [{ path: ['azure'], message: 'is required, unless masters.hosts lists machines of your own' }];
}

/** Some values only describe what a cluster on hosts had when it was taken over. */
function inheritedFieldProblems(spec: WrittenSpec): Problem[] {
  const { kubernetes, masters } = spec;
  const [isOnHosts, isInherited] = [hasInventory(spec), hasExistingPodNetwork(spec)];
  const withExisting = 'is only for a cluster that was taken over, with podNetwork: existing';
  return [
    ...unless(isOnHosts || !isInherited, 'cannot be existing on Azure', 'network', 'podNetwork'),
    ...unless(
      isOnHosts || kubernetes?.secureDefaults !== false,
      'cannot be false on Azure',
      'kubernetes',
      'secureDefaults',
    ),
    ...unless(isOnHosts || !masters.sharedFiles, 'is only for hosts of your own', 'masters', 'sharedFiles'),
    ...unless(isInherited || podCidrOf(spec), `none ${withExisting}`, 'network', 'podCidr'),
    ...unless(
      isInherited || !lacksEndpoint(spec),
      `false ${withExisting}`,
      'network',
      'controlPlaneEndpoint',
    ),
    ...unless(
      !lacksEndpoint(spec) || (masters.hosts?.length ?? 0) <= 1,
      `must list one host. ${WHY_ONE_MASTER}`,
      'masters',
      'hosts',
    ),
  ];
}

function cloudFieldProblems(spec: WrittenSpec): Problem[] {
  const defaults: Record<string, unknown> = networkSchema.parse({});
  const refuse = (section: object, fields: string[], path: Path): Problem[] =>
    Object.entries(section).flatMap(([field, value]) =>
      unless(
        !fields.includes(field) || (field === 'etcdDiskGb' ? value === undefined : !value),
        FOR_AZURE,
        ...path,
        field,
      ),
    );
  return [
    ...refuse(spec, ['complexity', 'cloudProvider'], []),
    ...refuse(spec.gateways, ['count', 'size', 'diskGb', 'zones'], ['gateways']),
    ...sectionsOf(spec).flatMap(({ section, path }) =>
      refuse(section, ['size', 'diskGb', 'zones', 'etcdDiskGb', 'spot', 'subnet'], path),
    ),
    ...Object.entries(spec.network).flatMap(([field, value]) =>
      unless(NETWORK_FIELDS.includes(field) || isEqual(value, defaults[field]), FOR_AZURE, 'network', field),
    ),
    ...unless(
      spec.network.podNetwork !== 'routes' || !spec.kubernetes,
      "must be vxlan or addon, as Slipway cannot change your network's routes",
      'network',
      'podNetwork',
    ),
    ...unless(!spec.autoRepair, `${FOR_AZURE}, as Slipway cannot switch a host of yours off`, 'autoRepair'),
    ...unless(
      spec.ssh.authorizedKeys.length === 0,
      `${FOR_AZURE}, as Slipway leaves the logins of your hosts alone`,
      'ssh',
      'authorizedKeys',
    ),
  ];
}

function listProblems(spec: WrittenSpec): Problem[] {
  const sections = sectionsOf(spec);
  const hosts = inventoryOf(spec);
  if (hosts.length > MAX_HOSTS)
    return [
      { path: ['pools'], message: `make ${hosts.length} hosts, which is over the limit of ${MAX_HOSTS}` },
    ];
  const paths = sections.flatMap(({ section, path }) =>
    (section.hosts ?? []).map((_host, index) => [...path, 'hosts', index]),
  );
  const unique = (what: (host: InventoryHost) => string): Problem[] =>
    repeats(hosts, what, (host, index) => ({
      path: paths[index] ?? [],
      message: `another host has the ${what(host)}`,
    }));
  return [
    ...sections.flatMap(({ section: { hosts: list, count = list?.length }, path }) =>
      list
        ? unless(
            count === list.length,
            `must be left out, or be ${list.length} as in hosts`,
            ...path,
            'count',
          )
        : [{ path: [...path, 'hosts'], message: 'is required' }],
    ),
    ...hosts.flatMap((host, index) => addressProblems(spec, host, paths[index] ?? [])),
    ...unique(({ address }) => `address ${address}`),
    ...unique(({ name }) => `name ${name}`),
  ];
}

function addressProblems(spec: WrittenSpec, host: InventoryHost, path: Path): Problem[] {
  const { address, name } = host;
  if (!isIpv4(address))
    return [{ path: [...path, 'privateAddress'], message: 'is required if address is a name' }];

  return [
    ...unless(
      hostName.safeParse(name).success,
      `is required, as ${name} cannot name a node`,
      ...path,
      'name',
    ),
    ...unless(
      !address.startsWith('127.'),
      'is required, and must be an address at which the other hosts reach this one',
      ...path,
      'privateAddress',
    ),
    ...(hasExistingPodNetwork(spec) ? [] : kubernetesRanges(spec)).flatMap(({ cidr, path: field }) =>
      unless(
        !contains(cidr, `${address}/32`),
        `${cidr} holds the address of host ${name}; choose another range`,
        ...field,
      ),
    ),
  ];
}
