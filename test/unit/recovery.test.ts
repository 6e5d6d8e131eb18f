import fc from 'fast-check';
import { backupSource } from '../../src/model/cluster/origin';
import { assertCanDecrypt, encryptionOf } from '../../src/model/recovery/encryption';
import { followUpOf, remappedOwners } from '../../src/model/recovery/follow-ups';
import { SCHEDULING_GATE } from '../../src/model/recovery/gates';
import { movedNodePorts, withoutNodePorts } from '../../src/model/recovery/node-ports';
import { objectPath } from '../../src/model/recovery/objects';
import { chooseSource } from '../../src/model/recovery/origin';
import { refusalIn, refusedNote } from '../../src/model/recovery/refusals';
import { CopyReport, NOTES_PER_TOPIC } from '../../src/model/recovery/report';
import { inCopyOrder, resourceDefinedBy, resourcesIn } from '../../src/model/recovery/resources';
import { copyOf } from '../../src/model/recovery/rewrite';
import { isLeftOut, whyWithheld } from '../../src/model/recovery/selection';

const SEEDED = { seed: 1, numRuns: 200 };
const ID = '20270114-031500-042-scheduled';
const GATES = [{ name: SCHEDULING_GATE }];
const BINDINGS = 'clusterrolebindings.rbac.authorization.k8s.io';
const WEBHOOKS = 'validatingwebhookconfigurations.admissionregistration.k8s.io';

const resource = (name, isCustom = false) => ({ name, apiVersion: 'v1', kind: 'Kind', isCustom });
function object(place, rest = {}, metadata = {}) {
  const [name, namespace] = place.split('/').reverse();
  return { metadata: { name, namespace, ...metadata }, ...rest };
}
const owned = (apiVersion, kind) => ({ ownerReferences: [{ apiVersion, kind, name: 'x', uid: '1' }] });
const workload = (pod, spec = {}) =>
  object('shop/db', { spec: { ...spec, template: { spec: { containers: [{ image: 'db' }], ...pod } } } });
const copy = (name, original, context = {}) =>
  copyOf(resource(name, name.includes('example')), original, {
    origin: { cluster: 'prod', clusterId: 'old-id', backup: { id: ID } },
    clusterId: 'new-id',
    volumes: new Map([['pv-1', '/disks/one']]),
    refusedClaims: new Set(),
    ...context,
  });

describe('the choice of a backup', () => {
  const stored = [
    { clusterId: 'b', id: '20270101-000000-000-create' },
    { clusterId: 'a', id: ID },
    { clusterId: 'c', id: '20270102-000000-000-manual' },
  ];
  it('is the newest of every cluster that has had the name, or the named one', () => {
    expect(chooseSource('prod', stored)).toBe(stored[1]);
    expect(chooseSource(`prod/${stored[0].id}`, stored)).toBe(stored[0]);
  });

  it.each(['', '/', 'prod/', '..', '../prod', `prod/../${ID}`, `prod/${ID}/x`, `prod/${ID}\n`, 'Prod'])(
    'refuses %j',
    (source) => {
      expect(backupSource.safeParse(source).success).toBe(false);
    },
  );
});

describe("a backup's encryption keys", () => {
  const record = (file) => {
    const extraArgs = file ? [{ name: 'encryption-provider-config', value: file }] : [];
    const kubernetes = { kubeadm: { clusterConfiguration: { apiServer: { extraArgs } } } };
    return { spec: { name: 'drill' }, pools: { master: { template: { kubernetes } } } };
  };
  const slipways = { 'slipway-encryption.yaml': 'keys' };

  it.each([
    ["Slipway's", { pki: slipways, encryptionFile: null }, { configuration: 'keys' }],
    ['none', { pki: {}, encryptionFile: null }, {}],
    [
      'a shared file',
      { pki: { '/k': `600 ${Buffer.from('clé').toString('base64')}` }, encryptionFile: '/k' },
      { configuration: 'clé' },
    ],
    [
      "a file that only the new cluster's spec has",
      { pki: slipways, encryptionFile: '/k' },
      { file: '/new' },
    ],
  ])('may be %s', (_title, backup, expected) => {
    expect(encryptionOf(record('/new'), backup)).toEqual(expected);
  });

  it('must be somewhere', () => {
    expect(() =>
      assertCanDecrypt(record(undefined), 'prod', { id: ID, pki: slipways, encryptionFile: '/k' }),
    ).toThrow('your file /k');
  });
});

describe('the kinds that are copied', () => {
  it('come in an order in which each finds what it needs, whatever order discovery has', () => {
    const ordered = [
      'namespaces',
      'customresourcedefinitions.apiextensions.k8s.io',
      'persistentvolumeclaims',
      'secrets',
      'widgets.example.com',
      'statefulsets.apps',
      'resourcequotas',
      WEBHOOKS,
    ];
    const never = [
      'nodes',
      'pods',
      'persistentvolumes',
      'events',
      'jobs.batch',
      'leases.coordination.k8s.io',
      'volumeattachments.storage.k8s.io',
      'csinodes.storage.k8s.io',
      'servicecidrs.networking.k8s.io',
    ];
    const all = [...ordered, ...never];
    fc.assert(
      fc.property(fc.shuffledSubarray(all, { minLength: all.length }), (names) => {
        const found = inCopyOrder(names.map((name) => resource(name, name.includes('example'))));
        expect(found.map(({ name }) => name)).toEqual(ordered);
      }),
      SEEDED,
    );
  });

  it('include no subresource and no review', () => {
    const verbs = ['create', 'list'];
    const resources = [
      { name: 'a', kind: 'A', verbs },
      { name: 'a/status', verbs },
      { name: 'reviews', verbs: ['create'] },
    ];
    expect(resourcesIn({ groupVersion: 'apps/v1', resources })).toEqual([
      { name: 'a.apps', apiVersion: 'apps/v1', kind: 'A' },
    ]);
  });

  it('are read at the version that needs no conversion', () => {
    const versions = [
      { name: 'v2', served: true },
      { name: 'v1', served: true, storage: true },
    ];
    const spec = { group: 'example.com', names: { kind: 'Widget' }, versions };
    expect(resourceDefinedBy(object('widgets.example.com', { spec })).apiVersion).toBe('example.com/v1');
  });

  it("keep an object's name out of its path's structure", () => {
    expect(objectPath(resource('secrets'), object('shop/a?b#c'))).toBe(
      '/api/v1/namespaces/shop/secrets/a%3Fb%23c',
    );
  });
});

describe('the objects that are copied', () => {
  const around = { releases: ['edge/ingress'], droppedNamespaces: new Set(['going']) };
  const helm = (name) => ({ labels: { owner: 'helm', name } });
  const addresses = (address) => ({ subsets: [{ addresses: [{ ip: '10.0.0.9', ...address }] }] });

  it.each([
    ['secrets', object('shop/token', { type: 'kubernetes.io/service-account-token' })],
    ['secrets', object('kube-system/token', { type: 'bootstrap.kubernetes.io/token' })],
    ['secrets', object('kube-system/slipway-addon-x')],
    ['secrets', object('kube-system/azure-cloud-provider')],
    ['secrets', object('kube-system/release', {}, helm('cloud-provider-azure'))],
    ['secrets', object('edge/release', {}, helm('ingress'))],
    ['secrets', object('going/any')],
    ['secrets', object('shop/deleted', {}, { deletionTimestamp: 'then' })],
    ['configmaps', object('kube-system/kube-proxy')],
    ['configmaps', object('shop/kube-root-ca.crt')],
    ['namespaces', object('slipway-verify-1')],
    [BINDINGS, object('grant', {}, { labels: { 'slipway/access': '1' } })],
    [BINDINGS, object('slipway:vxlan')],
    [BINDINGS, object('slipway-network-policies')],
    [BINDINGS, object('csi', {}, { annotations: { 'meta.helm.sh/release-name': 'azuredisk-csi-driver' } })],
    [
      'storageclasses.storage.k8s.io',
      object('azure-disk', {}, { managedFields: [{ manager: 'slipway-azure-storage-class' }] }),
    ],
    ['replicasets.apps', object('shop/web-1', {}, owned('apps/v1', 'Deployment'))],
    ['persistentvolumeclaims', object('shop/scratch', {}, owned('v1', 'Pod'))],
    ['endpoints', object('shop/web', addresses({ targetRef: { kind: 'Pod' } }))],
    [
      'endpointslices.discovery.k8s.io',
      object(
        'shop/web',
        {},
        { labels: { 'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io' } },
      ),
    ],
    ['apiservices.apiregistration.k8s.io', object('v1.apps', { spec: {} })],
  ])('do not include %s %j', (name, original) => {
    expect(isLeftOut(resource(name), original, around)).toBe(true);
  });

  it.each([
    ['secrets', object('kube-system/registry')],
    ['secrets', object('shop/release', {}, helm('ingress'))],
    ['secrets', object('shop/slipway-key')],
    [BINDINGS, object('slipway-worker')],
    ['deployments.apps', object('shop/web', {}, { labels: { 'slipway/workload': 'web' } })],
    ['replicasets.apps', object('shop/web-1', {}, owned('argoproj.io/v1alpha1', 'Rollout'))],
    ['endpoints', object('shop/outside', addresses({}))],
  ])('include %s %j', (name, original) => {
    expect([isLeftOut(resource(name), original, around), whyWithheld(resource(name), original)]).toEqual([
      false,
      undefined,
    ]);
  });

  it.each([
    ['daemonsets.apps', object('kube-system/agent'), 'runs in kube-system'],
    [
      WEBHOOKS,
      object('hook', { webhooks: [{ clientConfig: { service: { namespace: 'kube-system' } } }] }),
      'calls a workload',
    ],
    ['volumesnapshotcontents.snapshot.storage.k8s.io', object('one'), 'snapshot'],
    ['ipaddresspools.metallb.io', object('metallb/pool'), 'addresses'],
  ])('lack %s, with a reason', (name, original, why) => {
    expect(whyWithheld(resource(name), original)).toContain(why);
  });
});

describe('a copy', () => {
  it('keeps any data, has nothing that the old API server gave it, and does not change the original', () => {
    const given = {
      uid: '1',
      resourceVersion: '2',
      finalizers: ['x'],
      labels: { a: 'b' },
      ...owned('v1', 'Secret'),
    };
    fc.assert(
      fc.property(fc.jsonValue(), (data) => {
        const original = object('shop/one', { data, status: {} }, given);
        const before = JSON.stringify(original);
        const metadata = {
          name: 'one',
          namespace: 'shop',
          labels: { a: 'b' },
          annotations: { 'slipway/copied-from': `prod/${ID}` },
        };
        const { data: copied, ...rest } = copy('secrets', original).object;
        expect(JSON.stringify(copied)).toBe(JSON.stringify(data));
        expect(rest).toEqual({ apiVersion: 'v1', kind: 'Kind', metadata });
        expect(JSON.stringify(original)).toBe(before);
      }),
      SEEDED,
    );
  });

  it('of a Service has no address, and nothing that names a resource of the cloud', () => {
    const azure = (setting) => `service.beta.kubernetes.io/azure-${setting}`;
    const kept = [azure('load-balancer-internal'), azure('allowed-ip-ranges'), 'team'];
    const dropped = [
      azure('pip-name'),
      azure('load-balancer-resource-group'),
      azure('load-balancer-internal-subnet'),
      azure('dns-label-name'),
      azure('new'),
      'metallb.io/loadBalancerIPs',
    ];
    const annotations = Object.fromEntries([...kept, ...dropped].map((key) => [key, 'x']));
    const ports = [{ port: 80, nodePort: 30080 }];
    const spec = {
      ports,
      clusterIP: '10.96.0.9',
      clusterIPs: ['10.96.0.9'],
      externalIPs: ['192.0.2.1'],
      loadBalancerIP: '192.0.2.2',
    };
    const { object: service, notes } = copy('services', object('shop/web', { spec }, { annotations }));
    expect(service.spec).toEqual({ ports });
    expect(Object.keys(service.metadata.annotations)).toEqual([...kept, 'slipway/copied-from']);
    expect(notes).toMatchObject([
      { text: expect.stringContaining(`externalIPs, loadBalancerIP, ${dropped[0]}`) },
    ]);
    expect(copy('services', object('shop/db', { spec: { clusterIP: 'None' } }))).toMatchObject({
      object: { spec: { clusterIP: 'None' } },
      notes: [],
    });
  });

  it('of a Service can give up its node ports, once, and then says so', () => {
    const service = object('shop/web', {
      spec: { healthCheckNodePort: 30001, ports: [{ port: 80, nodePort: 30080 }] },
    });
    const moved = withoutNodePorts(service);
    expect([moved.spec, withoutNodePorts(moved)]).toEqual([{ ports: [{ port: 80 }] }, undefined]);
    expect(movedNodePorts('web', service, service)).toEqual([]);
    expect(movedNodePorts('web', service, moved)).toMatchObject([
      { text: expect.stringContaining('30080, 30001') },
    ]);
  });

  it('of a claim waits for its volume, and says where that was, also in a copy of a copy', () => {
    const annotations = {
      'pv.kubernetes.io/bind-completed': 'yes',
      'volume.kubernetes.io/selected-node': 'old',
    };
    const first = copy(
      'persistentvolumeclaims',
      object('shop/data', { spec: { volumeName: 'pv-1' } }, { annotations }),
    );
    expect(first.object.spec).toEqual({ volumeName: 'pv-1' });
    expect(Object.keys(first.object.metadata.annotations)).toEqual([
      'slipway/copied-from',
      'slipway/original-volume',
    ]);
    for (const { notes } of [first, copy('persistentvolumeclaims', first.object, { volumes: new Map() })])
      expect(notes).toMatchObject([{ text: expect.stringContaining('pv-1 (/disks/one)') }]);
    expect(refusedNote('data', first.object, 'why').text).toContain('/disks/one');
  });

  it('is gated exactly if an inline volume reaches outside, wherever its template is', () => {
    const inside = ['configMap', 'secret', 'emptyDir', 'projected', 'persistentVolumeClaim', 'hostPath'];
    const outside = ['nfs', 'azureDisk', 'azureFile', 'iscsi', 'csi', 'notInventedYet'];
    fc.assert(
      fc.property(
        fc.subarray([...inside, ...outside]),
        fc.array(fc.constantFrom('spec', 'template'), { maxLength: 3 }),
        (sources, path) => {
          const pod = { containers: [], volumes: sources.map((source) => ({ name: source, [source]: {} })) };
          const spec = path.reduceRight((inner, key) => ({ [key]: inner }), pod);
          const copied = copy('widgets.example.com', object('shop/one', { spec }));
          const isGated = sources.some((source) => outside.includes(source));
          expect(path.reduce((outer, key) => outer[key], copied.object.spec).schedulingGates).toEqual(
            isGated ? GATES : undefined,
          );
          expect(copied.notes).toHaveLength(Number(isGated));
        },
      ),
      SEEDED,
    );
  });

  it('of a custom resource survives any value where a pod would have its parts', () => {
    fc.assert(
      fc.property(
        fc.array(fc.jsonValue()),
        fc.jsonValue(),
        fc.jsonValue(),
        (containers, volumes, schedulingGates) => {
          const { object: copied } = copy(
            'widgets.example.com',
            object('shop/one', { spec: { containers, volumes, schedulingGates } }),
          );
          expect(JSON.stringify(copied.spec.containers)).toBe(JSON.stringify(containers));
        },
      ),
      SEEDED,
    );
  });

  it.each([
    [
      'a controller of the infrastructure',
      workload({ containers: [{ image: 'example.com/azure-cloud-controller-manager:v1' }] }),
      GATES,
    ],
    [
      'a StatefulSet whose claim was refused',
      workload({}, { volumeClaimTemplates: [object('data')] }),
      GATES,
    ],
    ['any other', workload({}, { volumeClaimTemplates: [object('logs')] }), undefined],
  ])('of %s has the gates that it needs', (_title, original, gates) => {
    const copied = copy('statefulsets.apps', original, { refusedClaims: new Set(['shop/data-db-0']) });
    expect(copied.object.spec.template.spec.schedulingGates).toEqual(gates);
  });

  it('of a CronJob is suspended, and listed unless it was so already', () => {
    expect(copy('cronjobs.batch', object('shop/a', { spec: {} }))).toMatchObject({
      object: { spec: { suspend: true } },
      notes: [{}],
    });
    expect(copy('cronjobs.batch', object('shop/a', { spec: { suspend: true } })).notes).toEqual([]);
  });

  it("of a StorageClass does not mark new disks as the original's", () => {
    const { object: copied } = copy(
      'storageclasses.storage.k8s.io',
      object('fast', { parameters: { tags: 'slipway-workloads-of=old-id' } }),
    );
    expect(copied.parameters).toEqual({ tags: 'slipway-workloads-of=new-id' });
  });

  it('names only the owners that the new cluster has, by their new UIDs', () => {
    expect(remappedOwners([{ uid: 'a', controller: true }, { uid: 'b' }], new Map([['a', 'new']]))).toEqual([
      { uid: 'new', controller: true },
    ]);
  });

  it("changes an object of the new cluster's only to complete a default account", () => {
    const settings = { imagePullSecrets: [{ name: 'registry' }] };
    const followUp = (place, live = {}) =>
      followUpOf(resource('serviceaccounts'), object(place, settings), object(place, live), false);
    expect([
      followUp('shop/default'),
      followUp('shop/default', { imagePullSecrets: [] }),
      followUp('shop/robot'),
    ]).toEqual([settings, undefined, undefined]);
  });
});

describe('what is reported', () => {
  it.each([
    [
      422,
      {
        message: 'Invalid value: "hunter2"',
        details: { causes: [{ field: 'data[key]', message: 'hunter2' }] },
      },
      'its data[key] is not valid here',
    ],
    [
      400,
      { message: 'admission webhook "a.example.com" denied the request: hunter2' },
      'webhook "a.example.com" did not admit it',
    ],
    [
      500,
      { message: 'failed calling webhook "a.example.com": refused' },
      'webhook "a.example.com" did not admit it',
    ],
    [403, { message: 'hunter2', reason: 'Forbidden' }, 'the API server answered 403 Forbidden'],
    [403, { reason: 'it has hunter2' }, 'the API server answered 403'],
    [500, { message: 'etcdserver: leader changed' }, undefined],
    [429, undefined, undefined],
  ])('of an answer %d %j quotes no value', (status, body, expected) => {
    expect(refusalIn(status, body)).toBe(expected);
  });

  it('is bounded, and a flood of one topic hides no other', () => {
    const report = new CopyReport();
    for (let index = 0; index < 1000; index++)
      report.note({ topic: 'refused', text: `${index}`.padEnd(5000) });
    report.note({ topic: 'claims', text: 'a claim' });
    expect(report.left().slice(NOTES_PER_TOPIC)).toEqual([expect.stringMatching(/^950 more /), 'a claim']);
    expect(report.left().join().length).toBeLessThan(40_000);
  });
});
