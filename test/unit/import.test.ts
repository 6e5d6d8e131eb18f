import { stringify } from 'yaml';
import { documentsOf } from '../../src/client/document';
import { importSpec } from '../../src/model/import';
import { parseTemplate } from '../../src/model/import/placeholders';
import { validateSpec } from '../../src/model/spec/defaults';
import { newSshKey, publicKeyOf } from '../../src/simulator/hosts/ssh-keys';

const KEY = publicKeyOf(newSshKey());
const ALLOWED = { 'network.allowedCidrs': ['203.0.113.0/24'] };
const subnetId = (name) =>
  `/subscriptions/00000000-0000-4000-8000-000000000001/resourceGroups/net/providers/Microsoft.Network/virtualNetworks/hub/subnets/${name}`;

const readYaml = (text) => documentsOf(text, 'old', { holdsSecrets: true }).map(({ data }) => data);

function imported(objects, { set = ALLOWED, variables = {} } = {}) {
  const text = [objects]
    .flat()
    .map((each) => stringify(each))
    .join('---\n');
  const notes = [];
  const documents = parseTemplate(text, readYaml);
  const settings = Object.entries(set).map(([path, value]) => ({ path, value }));
  const draft = importSpec(documents, settings, { variables, notes });
  return { spec: validateSpec(draft), notes: notes.join('\n'), printed: JSON.stringify([draft, notes]) };
}

function apiModel({ pool = {}, master = {}, config = {}, ...properties } = {}) {
  return {
    apiVersion: 'vlabs',
    location: 'westus2',
    properties: {
      orchestratorProfile: { orchestratorRelease: '1.24', kubernetesConfig: config },
      masterProfile: { count: 3, dnsPrefix: 'Shop', vmSize: 'Standard_D4s_v3', ...master },
      agentPoolProfiles: [{ name: 'web', count: 4, vmSize: 'Standard_D8s_v3', ...pool }],
      linuxProfile: { adminUsername: 'ops', ssh: { publicKeys: [{ keyData: KEY }] } },
      ...properties,
    },
  };
}

function manifests({ machine = {}, network = {}, registration = {} } = {}) {
  const ref = (kind, name) => ({ kind, name: `\${CLUSTER_NAME}${name}` });
  const object = (kind, name, spec) => ({ kind, metadata: { name: ref(kind, name).name }, spec });
  const template = (spec) => ({ template: { spec } });
  const version = '${KUBERNETES_VERSION:=v1.32.3}';
  return [
    object('Cluster', '', {
      clusterNetwork: { pods: { cidrBlocks: ['192.168.0.0/16'] } },
      infrastructureRef: ref('AzureCluster', ''),
      controlPlaneRef: ref('KubeadmControlPlane', '-cp'),
    }),
    object('AzureCluster', '', { location: '${AZURE_LOCATION:=eastus}', networkSpec: network }),
    object('KubeadmControlPlane', '-cp', {
      replicas: '${MASTERS:=1}',
      version,
      machineTemplate: { infrastructureRef: ref('AzureMachineTemplate', '-cp') },
    }),
    object('AzureMachineTemplate', '-cp', template({ vmSize: 'Standard_D4s_v3', sshPublicKey: btoa(KEY) })),
    object('MachineDeployment', '-md-0', {
      replicas: 2,
      ...template({
        version,
        failureDomain: '2',
        infrastructureRef: ref('AzureMachineTemplate', '-md-0'),
        bootstrap: { configRef: ref('KubeadmConfigTemplate', '-md-0') },
      }),
    }),
    object('AzureMachineTemplate', '-md-0', template({ vmSize: 'Standard_D8s_v3', ...machine })),
    object(
      'KubeadmConfigTemplate',
      '-md-0',
      template({ joinConfiguration: { nodeRegistration: registration } }),
    ),
    { kind: 'Secret', metadata: { name: 'identity' }, stringData: { clientSecret: 'hunter2' } },
  ];
}

describe("aks-engine's API model", () => {
  it('gives its counts, sizes, zones, labels, taints, spot, network, privacy and keys', () => {
    const { spec } = imported(
      apiModel({
        master: { vnetSubnetId: subnetId('control') },
        config: { privateCluster: { enabled: true } },
        pool: {
          vnetSubnetId: subnetId('nodes'),
          availabilityZones: ['1', '3'],
          customNodeLabels: { tier: 'web' },
          scaleSetPriority: 'Spot',
          spotMaxPrice: 0.5,
          kubernetesConfig: { kubeletConfig: { '--register-with-taints': 'only=web:NoSchedule' } },
        },
      }),
    );
    expect(spec).toMatchObject({
      name: 'shop',
      azure: { location: 'westus2', resourceGroup: 'Shop-slipway' },
      network: {
        apiServer: 'private',
        vnet: { name: 'hub', resourceGroup: 'net' },
        subnets: { masters: { name: 'control' }, agents: { name: 'nodes' } },
      },
      ssh: { authorizedKeys: [KEY] },
      masters: { count: 3, size: 'Standard_D4s_v3' },
      pools: [
        {
          name: 'web',
          count: 4,
          size: 'Standard_D8s_v3',
          zones: ['1', '3'],
          labels: { tier: 'web' },
          taints: [{ key: 'only', value: 'web', effect: 'NoSchedule' }],
          spot: { evictionPolicy: 'Delete', maxPrice: 0.5 },
        },
      ],
    });
  });

  it('lists by name what is left out, and shows no secret', () => {
    const { notes, printed } = imported(
      apiModel({
        pool: { availabilityProfile: 'VirtualMachineScaleSets', customNodeLabels: { 'a b': 'c' } },
        config: { etcdEncryptionKey: 'hunter2' },
        featureFlags: { enableIPv6DualStack: true },
        windowsProfile: { adminPassword: 'hunter2' },
        servicePrincipalProfile: { secret: 'hunter2' },
      }),
    );
    for (const named of [
      '1.24 is too old',
      'scale sets',
      'dual stack',
      'Windows',
      'credentials',
      'a b',
      'adminUsername',
      'kubernetesConfig',
    ])
      expect(notes).toContain(named);
    expect(printed).not.toContain('hunter2');
  });

  it('takes settings, by the name of a pool too', () => {
    const set = { ...ALLOWED, 'kubernetes.version': '1.34.1', 'pools.web.count': '9', 'masters.size': null };
    expect(imported(apiModel({ master: { vmSize: 'Standard_E8s_v3' } }), { set }).spec).toMatchObject({
      kubernetes: { version: '1.34.1' },
      masters: { size: expect.not.stringContaining('E8s') },
      pools: [{ count: 9 }],
    });
  });

  it.each([
    [{}, "Give it with --set 'network.allowedCidrs="],
    [{ ...ALLOWED, 'pools.db.count': '1' }, 'there is no pool db'],
    [{ ...ALLOWED, 'masters.cuont': '1' }, 'the nearest is count'],
    [{ ...ALLOWED, 'masters.count': '2' }, 'must be 1, 3 or 5'],
  ])('is refused with the settings %j', (set, why) => {
    expect(() => imported(apiModel(), { set })).toThrow(why);
  });
});

describe("CAPZ's manifests", () => {
  it('give the same, with placeholders filled from the environment or their defaults', () => {
    const objects = manifests({
      machine: { spotVMOptions: {} },
      network: { apiServerLB: { type: 'Internal' }, vnet: { cidrBlocks: ['10.50.0.0/16'] } },
      registration: {
        kubeletExtraArgs: { 'node-labels': 'tier=web' },
        taints: [{ key: 'a', effect: 'NoExecute' }],
      },
    });
    expect(imported(objects, { variables: { CLUSTER_NAME: 'shop', MASTERS: '3' } }).spec).toMatchObject({
      name: 'shop',
      kubernetes: { version: '1.32.3' },
      azure: { location: 'eastus' },
      network: { apiServer: 'private', cidr: '10.50.0.0/16', podCidr: '192.168.0.0/16' },
      ssh: { authorizedKeys: [KEY] },
      masters: { count: 3 },
      pools: [
        {
          name: 'md-0',
          count: 2,
          size: 'Standard_D8s_v3',
          zones: ['2'],
          labels: { tier: 'web' },
          taints: [{ key: 'a', effect: 'NoExecute' }],
          spot: { evictionPolicy: 'Deallocate' },
        },
      ],
    });
  });

  it('name a variable that is not set, and a Secret without its content', () => {
    const { notes, printed } = imported(manifests({ machine: { vmSize: '${SIZE}' } }));
    expect(notes).toMatch(/vmSize: the variable SIZE is not set[^]*Secret\/identity/);
    expect(printed).not.toContain('hunter2');
  });

  it("give an autoscaled pool its range, and name the objects' labels", () => {
    const objects = manifests();
    delete objects[4].spec.replicas;
    objects[4].metadata.annotations = {
      'cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size': '10',
      'cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size': '20',
    };
    objects[0].metadata.labels = { cni: 'calico' };
    const { spec, notes } = imported(objects);
    expect(spec.pools[0].autoscaling).toEqual({ min: 10, max: 20 });
    expect(notes).toMatch(/Cluster\/.* metadata.labels/);
  });

  it('do not make an API public for want of a variable', () => {
    expect(
      imported(manifests({ network: { apiServerLB: { type: '${TYPE}' } } })).spec.network.apiServer,
    ).toBe('private');
  });

  it("keep a variable's text as text", () => {
    const variables = { CLUSTER_NAME: 'shop', AZURE_LOCATION: 'eastus\nprotected: true' };
    expect(() => imported(manifests(), { variables })).toThrow('azure.location');
  });
});

it.each([[{ name: 'x' }], [['a', 'b']], [{ kind: 'Pod' }]])('a file that holds %j is refused', (objects) => {
  expect(() => imported(objects)).toThrow(/neither an aks-engine|one object of kind Cluster/);
});

it('reads placeholders where YAML and JSON would not', () => {
  expect(parseTemplate('{ "count": ${N:=3}, "ranges": [${A}, b], ${KEY}: c }', readYaml)).toEqual([
    { count: '${N:=3}', ranges: ['${A}', 'b'], '${KEY}': 'c' },
  ]);
});

it.each(['*hunter2', '>hunter2', '"hunter2\\q"'])('refuses the secret %s without quoting it', (secret) => {
  expect(() => readYaml(`secret: ${secret}`)).toThrow(/^(?![^]*hunter2)[^]*(old:1|line 1)/);
});

it('prints values as the spec has them', () => {
  const { printed } = imported(apiModel(), {
    set: { ...ALLOWED, 'masters.count': '5', 'azure.location': 'East US' },
  });
  expect(JSON.parse(printed)[0]).toMatchObject({ masters: { count: 5 }, azure: { location: 'eastus' } });
});

describe('what the old tool did unasked', () => {
  it('is named', () => {
    expect(imported(apiModel()).notes).toMatch(
      /cloud provider.*azure.identity[^]*StorageClasses[^]*metrics-server/,
    );
    const config = { addons: [{ name: 'metrics-server', enabled: false }] };
    expect(imported(apiModel({ config })).notes).not.toContain('kubectl top');
    expect(imported(manifests()).notes).toMatch(/cloud provider.*azure.identity[^]*pod network/);
  });

  it("includes deleting a network in the cluster's own group, which is therefore not borrowed", () => {
    const vnetSubnetId = subnetId('hosts').replace('/net/', '/shop/');
    const { spec, notes } = imported(apiModel({ master: { vnetSubnetId }, pool: { vnetSubnetId } }));
    expect(spec.network.vnet).toBeUndefined();
    expect(notes).toContain('Deleting that group would delete the network');
  });
});

it("v1alpha3's names of fields are read, and so is etcd's disk", () => {
  const objects = manifests({
    network: { vnet: { cidrBlock: '10.50.0.0/16' } },
    machine: { availabilityZone: { id: '3' } },
  });
  const { spec: control } = objects[2];
  control.infrastructureTemplate = control.machineTemplate.infrastructureRef;
  delete control.machineTemplate;
  objects[3].spec.template.spec.dataDisks = [{ nameSuffix: 'etcddisk', diskSizeGB: 512, lun: 0 }];
  expect(imported(objects).spec).toMatchObject({
    masters: { size: 'Standard_D4s_v3', etcdDiskGb: 512 },
    network: { cidr: '10.50.0.0/16' },
    pools: [{ zones: ['2', '3'] }],
  });
});

it('a ClusterClass alone is refused by name', () => {
  expect(() => imported({ kind: 'ClusterClass', metadata: { name: 'quick' } })).toThrow(
    'holds a ClusterClass',
  );
});
