import { budget, deployment, evictionWebhook, IMAGE, service } from '../support/workloads';

export const PASSWORD = 'correct-horse-battery-staple';
export const SETTINGS_COUNT = 230;

const object = (apiVersion, kind, name, rest = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'shop', ...metadata },
  ...rest,
});
const OF_THE_CLUSTER = { namespace: undefined };
const inShop = (each) => ({ ...each, metadata: { ...each.metadata, namespace: 'shop' } });

/** It serves the password that its Secret holds. */
function shop() {
  const web = inShop(deployment('web', 2, { volumes: [{ name: 'login', secret: { secretName: 'login' } }] }));
  Object.assign(web.spec.template.spec.containers[0], {
    command: ['httpd', '-f', '-p', '8080', '-h', '/login'],
    volumeMounts: [{ name: 'login', mountPath: '/login' }],
    readinessProbe: { httpGet: { port: 8080, path: '/password' }, periodSeconds: 1, timeoutSeconds: 3 },
  });
  return web;
}

function database() {
  const { spec } = deployment('db', 1);
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  spec.template.spec.containers[0].volumeMounts = [{ name: 'data', mountPath: '/data' }];
  return object('apps/v1', 'StatefulSet', 'db', {
    spec: {
      ...spec,
      serviceName: 'db',
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
    },
  });
}

/** Its preferred version can only be read through a webhook that does not exist. */
function definition() {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const spec = {
    group: 'example.com',
    scope: 'Namespaced',
    names: { plural: 'widgets', kind: 'Widget' },
    versions: [
      { name: 'v1', served: true, storage: true, schema },
      { name: 'v2', served: true, storage: false, schema },
    ],
    conversion: {
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1/' } },
    },
  };
  return object(
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    'widgets.example.com',
    { spec },
    OF_THE_CLUSTER,
  );
}

const job = { restartPolicy: 'Never', containers: [{ name: 'job', image: IMAGE, command: ['true'] }] };

export const OBJECTS = [
  object('v1', 'Namespace', 'shop', {}, OF_THE_CLUSTER),
  object('v1', 'ServiceAccount', 'robot'),
  object('v1', 'Secret', 'login', { stringData: { password: PASSWORD } }),
  object('v1', 'Secret', 'registry', { stringData: { password: PASSWORD } }, { namespace: 'kube-system' }),
  object(
    'v1',
    'Secret',
    'robot-token',
    { type: 'kubernetes.io/service-account-token' },
    { annotations: { 'kubernetes.io/service-account.name': 'robot' } },
  ),
  ...Array.from({ length: SETTINGS_COUNT }, (_, index) =>
    object(
      'v1',
      'ConfigMap',
      `settings-${index}`,
      { data: { index: `${index} ü $(one)` } },
      { labels: { app: 'settings' } },
    ),
  ),
  shop(),
  inShop(service('web')),
  inShop(budget('web', 'web')),
  object('v1', 'Service', 'db', { spec: { clusterIP: 'None', selector: { app: 'db' } } }),
  object('v1', 'Service', 'front', {
    spec: {
      type: 'LoadBalancer',
      loadBalancerIP: '192.0.2.7',
      externalIPs: ['192.0.2.8'],
      selector: { app: 'web' },
      ports: [{ port: 80 }],
    },
  }),
  object(
    'v1',
    'PersistentVolume',
    'disk-1',
    {
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        hostPath: { path: '/srv/disk-1' },
      },
    },
    OF_THE_CLUSTER,
  ),
  database(),
  // No node has that label, so the original does not try to mount this either.
  inShop(
    deployment('files', 1, {
      nodeSelector: { has: 'nfs' },
      volumes: [{ name: 'share', nfs: { server: '127.0.0.1', path: '/share' } }],
    }),
  ),
  deployment('extra', 0, {}, { namespace: 'kube-system' }),
  object('batch/v1', 'Job', 'once', { spec: { template: { spec: job } } }),
  object('batch/v1', 'CronJob', 'invoices', {
    spec: { schedule: '0 0 29 2 *', jobTemplate: { spec: { template: { spec: job } } } },
  }),
  object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'shop:reader #1?', { rules: [] }, OF_THE_CLUSTER),
  object('v1', 'ResourceQuota', 'limits', { spec: { hard: { pods: '20' } } }),
  definition(),
];

export const WIDGET = object('example.com/v1', 'Widget', 'blue', { spec: { size: 3 } });

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) =>
  object(
    'v1',
    'Secret',
    'of-blue',
    {},
    { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
  );

/** It refuses every new ConfigMap in the namespace, so those are copied only if it comes after them. */
export function refusingWebhook() {
  const configuration = evictionWebhook('closed.example.com', 'shop');
  configuration.webhooks[0].rules[0].resources = ['configmaps'];
  return configuration;
}

export const WORKLOAD = {
  apiVersion: 'slipway/v1',
  name: 'worker',
  containers: [{ name: 'worker', image: IMAGE, command: ['sleep', '1000000'], env: { OLD: 'yes' } }],
  coordinates: [{ group: 'all', replicas: 1, zone: ['eastus-1', 'eastus-2', 'eastus-3'] }],
};

/** The copy waits for its Service to have a ready pod. Nothing in the test calls it. */
export function servedWebhook() {
  const configuration = evictionWebhook('served.example.com', 'unused');
  configuration.webhooks[0].clientConfig = { service: { namespace: 'shop', name: 'web' } };
  return configuration;
}

/** An add-on of the new cluster, which takes the node port of the original's Service. */
export const RIVAL = { name: 'rival', namespace: 'default', manifest: JSON.stringify(service('rival')) };
