import {
  CLOUD_PROVIDER,
  labelsOf,
  ownNetwork,
  privacyOf,
  rangeOf,
  refusal,
  SCALE_SETS,
  SHARED_SUBNETS,
  taintsOf,
  versionOf,
  withNames,
} from './draft';
import type { Draft } from './draft';
import { Source } from './source';
import type { ImportContext } from './source';

/**
 * Cluster API copies labels of these domains from a Machine to its Node.
 * @see https://cluster-api.sigs.k8s.io/reference/api/metadata-propagation
 */
const NODE_LABEL =
  /^(node-role\.kubernetes\.io|([^/]+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))\//;

const BOOKKEEPING = [
  'name',
  'namespace',
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'finalizers',
  'ownerReferences',
  'managedFields',
];

const AUTOSCALER_RANGE = 'cluster.x-k8s.io/cluster-api-autoscaler-node-group';

/** The manifests of one cluster, which refer to each other by kind and name. */
export class Manifests {
  readonly objects: Source[];
  private readonly byName = new Map<string, Source>();
  private readonly nothing: Source;

  constructor(documents: unknown[], reading: ImportContext) {
    this.nothing = new Source(undefined, reading);
    this.objects = documents.map((document) => {
      const name = nameOf(new Source(document, reading));
      const object = new Source(document, reading, name);
      this.byName.set(name, object);
      return object;
    });
  }

  all(...kinds: string[]): Source[] {
    return this.objects.filter((object) => kinds.includes(object.at('kind').peek())).map(opened);
  }

  /** The object that a reference names. */
  follow(reference: Source): Source {
    const name = `${reference.at('kind').peek()}/${reference.at('name').peek()}`;
    const found = this.byName.get(name);
    if (found) reference.skip();
    else reference.leave(`${name} is not in the file`);
    return found ? opened(found) : this.nothing;
  }
}

function nameOf(object: Source): string {
  return `${object.at('kind').peek()}/${object.at('metadata.name').peek()}`;
}

function opened(object: Source): Source {
  object.skip('apiVersion', 'kind', 'status', ...BOOKKEEPING.map((field) => `metadata.${field}`));
  return object;
}

export function fromCapz(manifests: Manifests, notes: string[]): Draft {
  if (manifests.all('AzureManagedControlPlane', 'AzureASOManagedControlPlane').length > 0)
    throw refusal(
      'It describes an AKS cluster (AzureManagedControlPlane), whose control plane Azure runs. Slipway builds its own.',
    );
  const [cluster, ...others] = manifests.all('Cluster');
  if (!cluster && manifests.all('ClusterClass').length > 0)
    throw refusal(
      'It holds a ClusterClass and no Cluster. Export the objects of a cluster that was made from it, and import those.',
    );
  if (!cluster || others.length > 0)
    throw refusal(
      `It must hold one object of kind Cluster, and holds ${cluster ? others.length + 1 : 'none'}.`,
    );
  if (cluster.at('spec.topology').exists && manifests.all('AzureCluster').length === 0)
    throw refusal(
      'Its Cluster is made from a ClusterClass. Export the objects that were made from it, and import those.',
    );
  const azure = manifests.follow(cluster.at('spec.infrastructureRef')).at('spec');
  const control = manifests.follow(cluster.at('spec.controlPlaneRef')).at('spec');
  if (!azure.exists || !control.exists)
    throw refusal("It lacks its Cluster's AzureCluster or KubeadmControlPlane.");

  const clusterName = cluster.at('metadata.name');
  const name = clusterName.text();
  const resourceGroup = azure.at('resourceGroup').text() ?? name;
  azure.at('identityRef').leave("the workers' own credential is used");
  // The field's names in v1beta1, in v1alpha3 and in v1beta2.
  const [template = control.at('machineTemplate.spec.infrastructureRef')] = [
    control.at('machineTemplate.infrastructureRef'),
    control.at('infrastructureTemplate'),
  ].filter(({ exists }) => exists);
  const master = manifests.follow(template).at('spec.template.spec');
  notes.push(
    `Azure's cloud provider, for which CAPZ writes azure.json on every node: ${CLOUD_PROVIDER}`,
    "The pod network, which was installed apart from these manifests: the successor has Slipway's, by Azure routes",
  );
  if (!master.at('image').exists) notes.push("CAPZ's reference image: the successor has Ubuntu 24.04");
  const version = versionOf(control.at('version'));

  const groups = manifests
    .all('MachineDeployment', 'MachinePool')
    .map((group) => agentsOf(group, manifests, notes));
  const linux = groups.filter(({ group, machine }) => {
    const isLinux = machine.at('osDisk.osType').peek() !== 'Windows';
    if (!isLinux) for (const part of [group, machine]) part.leave('Windows is not offered');
    return isLinux;
  });
  const machines = [master, ...linux.map(({ machine }) => machine)];
  const { network, subnetFor } = networkOf(cluster, azure, resourceGroup, notes);

  return {
    name,
    kubernetes: { version },
    azure: {
      location: azure.at('location').text(),
      subscriptionId: azure.at('subscriptionID').text(),
      resourceGroup,
      tags: azure.at('additionalTags').map(),
    },
    network,
    ssh: { authorizedKeys: [...new Set(machines.flatMap(keyOf))] },
    masters: {
      count: control.at('replicas').number(),
      etcdDiskGb: etcdDiskOf(master),
      ...machineOf(master),
      zones: master.at('failureDomain').text()?.split(','),
    },
    pools: withNames(
      linux.map((agents) => {
        const pool = poolOf(agents, clusterName.peek(), notes);
        return {
          ...pool,
          version: pool.version === version || !version ? undefined : pool.version,
          subnet: subnetFor(agents.machine),
        };
      }),
      notes,
    ),
  };
}

interface Agents {
  /** A MachineDeployment or a MachinePool. */
  group: Source;
  infrastructure: Source;
  machine: Source;
  registration: Source;
}

function agentsOf(group: Source, manifests: Manifests, notes: string[]): Agents {
  const template = group.at('spec.template.spec');
  const infrastructure = manifests.follow(template.at('infrastructureRef')).at('spec');
  const bootstrap = manifests.follow(template.at('bootstrap.configRef')).at('spec');
  const isScaleSet = group.at('kind').peek() === 'MachinePool';
  if (isScaleSet) notes.push(`${group.title}: ${SCALE_SETS}`);
  group.skip('spec.clusterName', 'spec.selector', 'spec.template.spec.clusterName');
  infrastructure.skip('location');
  return {
    group,
    infrastructure,
    machine: infrastructure.at(isScaleSet ? 'template' : 'template.spec'),
    registration: (isScaleSet ? bootstrap : bootstrap.at('template.spec')).at(
      'joinConfiguration.nodeRegistration',
    ),
  };
}

function etcdDiskOf(master: Source): unknown {
  const disk = master
    .at('dataDisks')
    .items()
    .find((each) => /etcd/i.test(each.at('nameSuffix').peek()));
  disk?.skip();
  return disk?.at('diskSizeGB').number();
}

function machineOf(machine: Source): Draft {
  machine.skip('osDisk.osType');
  for (const disk of machine.at('dataDisks').items())
    disk.leave("data disks other than etcd's are not offered");
  for (const field of ['identity', 'userAssignedIdentities'])
    machine.at(field).leave('give the successor an identity of its own, as azure.identity');
  return { size: machine.at('vmSize').text(), diskGb: machine.at('osDisk.diskSizeGB').number() };
}

function keyOf(machine: Source): string[] {
  const key = machine.at('sshPublicKey');
  const encoded = key.peek();
  if (
    /^[A-Za-z0-9+/\s]*$/.test(encoded.replace(/=?=?\s*$/, '')) &&
    encoded.replace(/[\s=]/g, '').length % 4 !== 1
  )
    return key.text() ? [atob(encoded.replace(/[\s=]/g, '')).trim()] : [];
  return key.text() ? [encoded] : [];
}

function sizeOfGroup(group: Source, notes: string[]): Draft {
  const annotations = new Map(group.at('metadata.annotations').entries());
  const [min, max] = ['min', 'max'].map((end) =>
    annotations.get(`${AUTOSCALER_RANGE}-${end}-size`)?.number(),
  );
  const replicas = group.at('spec.replicas');
  const count = replicas.exists ? replicas.number() : undefined;
  // cluster-autoscaler leaves a group alone unless it has both annotations.
  if (min !== undefined && max !== undefined) return { count, autoscaling: { min, max } };
  if (count === undefined) notes.push(`${group.title}: it has no replicas, so its count is ${min ?? 1}`);
  return { count: count ?? min ?? 1 };
}

function poolOf(
  { group, infrastructure, machine, registration }: Agents,
  cluster: string,
  notes: string[],
): Draft & { name: string } {
  const name = group.at('metadata.name').peek();
  const template = group.at('spec.template');
  const extraArgs = registration.at('kubeletExtraArgs');
  // `kubeletExtraArgs` is a map in v1beta1, and a list in v1beta2.
  const flag = (wanted: string): Source => {
    const listed = extraArgs.items().find((each) => each.at('name').peek() === wanted);
    listed?.skip('name');
    return listed?.at('value') ?? extraArgs.at(wanted);
  };
  const nodeLabels = template
    .at('metadata.labels')
    .entries()
    .filter(([key]) => NODE_LABEL.test(key));
  const zones = [
    template.at('spec.failureDomain'),
    machine.at('failureDomain'),
    // Its name in v1alpha3.
    machine.at('availabilityZone.id'),
    ...group.at('spec.failureDomains').items(),
  ];
  const spot = machine.at('spotVMOptions');
  const [rolling = group.at('spec.rollout.strategy.rollingUpdate')] = [
    group.at('spec.strategy.rollingUpdate'),
    infrastructure.at('strategy.rollingUpdate'),
  ].filter(({ exists }) => exists);
  const unavailable = rolling.at('maxUnavailable');
  if (/[1-9].*%/.test(unavailable.peek()))
    notes.push(`${unavailable.title}: Slipway rounds this share up, and not down`);
  return {
    name: name.startsWith(`${cluster}-`) ? name.slice(cluster.length + 1) : name,
    ...sizeOfGroup(group, notes),
    ...machineOf(machine),
    zones: zones.flatMap((zone) => zone.text() ?? []),
    version: versionOf(template.at('spec.version')),
    spot: spot.exists
      ? {
          evictionPolicy: spot.at('evictionPolicy').text() ?? 'Deallocate',
          maxPrice: spot.at('maxPrice').number(),
        }
      : undefined,
    labels: {
      ...Object.fromEntries(nodeLabels.map(([key, value]) => [key, value.text() ?? ''])),
      ...labelsOf(flag('node-labels')),
    },
    taints: [
      ...registration
        .at('taints')
        .items()
        .map((taint) =>
          Object.fromEntries(['key', 'value', 'effect'].map((field) => [field, taint.at(field).text()])),
        ),
      ...taintsOf(flag('register-with-taints')),
    ],
    rollout: {
      maxSurge: rolling.at('maxSurge').number(),
      maxUnavailable: unavailable.number(),
    },
  };
}

function networkOf(
  cluster: Source,
  azure: Source,
  ownGroup: string | undefined,
  notes: string[],
): { network: Draft; subnetFor: (machine: Source) => Draft | undefined } {
  const spec = azure.at('networkSpec');
  const vnet = spec.at('vnet');
  const group =
    vnet.at('resourceGroup').peek() || /\/resourceGroups\/([^/]+)/i.exec(vnet.at('id').peek())?.[1];
  // A network in the old cluster's own resource group is deleted with that cluster, so it cannot be borrowed.
  const isBorrowed =
    group !== undefined && !group.includes('${') && group.toLowerCase() !== ownGroup?.toLowerCase();
  const subnets = spec.at('subnets').items();
  const [masters, agents] = ['control-plane', 'node'].map((role) =>
    subnets.find((subnet) => [role, 'cluster'].includes(subnet.at('role').peek())),
  );
  for (const subnet of [masters, agents]) subnet?.skip('role');
  const nameOf = (subnet?: Source): Draft => ({ name: subnet?.at('name').text() });
  // v1alpha3 has a single `cidrBlock`.
  const cidrOf = (part?: Source): string | undefined =>
    part && rangeOf(part.at(part.at('cidrBlocks').exists ? 'cidrBlocks' : 'cidrBlock'), notes);
  const ranges = {
    podCidr: rangeOf(cluster.at('spec.clusterNetwork.pods.cidrBlocks'), notes),
    serviceCidr: rangeOf(cluster.at('spec.clusterNetwork.services.cidrBlocks'), notes),
  };
  if (isBorrowed) {
    notes.push(SHARED_SUBNETS);
    vnet.skip('resourceGroup', 'id');
  }
  const bastion = azure.at('bastionSpec.azureBastion');
  const network = {
    apiServer: privacyOf(spec.at('apiServerLB.type'), 'public'),
    ...(isBorrowed
      ? {
          ...ranges,
          vnet: { name: vnet.at('name').text(), resourceGroup: group },
          subnets: { gateways: nameOf(masters), masters: nameOf(masters), agents: nameOf(agents) },
        }
      : ownNetwork(
          {
            ...ranges,
            cidr: cidrOf(vnet),
            masters: cidrOf(masters),
            agents: masters === agents ? undefined : cidrOf(agents),
          },
          notes,
        )),
    peerings: (isBorrowed ? [] : vnet.at('peerings').items()).map((peering) => ({
      name: peering.at('remoteVnetName').text(),
      resourceGroup: peering.at('resourceGroup').text(),
    })),
    bastion: bastion.exists ? { sku: bastion.at('sku').text() ?? 'Basic' } : undefined,
  };
  const subnetFor = (machine: Source): Draft | undefined => {
    const named = machine.at('networkInterfaces').items()[0]?.at('subnetName') ?? machine.at('subnetName');
    const name = isBorrowed ? named.text() : undefined;
    return name && name !== agents?.at('name').peek() ? { name } : undefined;
  };
  return { network, subnetFor };
}
