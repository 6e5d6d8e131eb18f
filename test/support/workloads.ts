import { eventually } from './eventually';

export const NODE_PORT = 30080;
export const IMAGE = 'registry.k8s.io/lab/busybox:stable';

const SERVE =
  'trap exit TERM; hostname > /dev/shm/index.html; echo serving; httpd -f -p 8080 -h /dev/shm & wait';

/** A small web server that answers with its pod's name. */
export function deployment(
  name,
  replicas,
  podSpec = {},
  { namespace = undefined, finalizers = undefined } = {},
) {
  const labels = { app: name };
  const container = {
    name,
    image: IMAGE,
    command: ['sh', '-c', SERVE],
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 3 },
    lifecycle: { preStop: { exec: { command: ['sleep', '5'] } } },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, namespace },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels, finalizers }, spec: { containers: [container], ...podSpec } },
    },
  };
}

export function barePod(name, podSpec, script = SERVE) {
  const containers = [{ name, image: IMAGE, command: ['sh', '-c', script] }];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, labels: { app: name } },
    spec: { containers, ...podSpec },
  };
}

/** It refuses every eviction in a namespace, as nothing listens on that port of a master's own loopback. */
export function evictionWebhook(name, namespace) {
  const webhook = {
    name,
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    clientConfig: { url: 'https://127.0.0.1:1/' },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name },
    webhooks: [webhook],
  };
}

export function budget(name, app) {
  return {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name },
    spec: { minAvailable: 1, selector: { matchLabels: { app } } },
  };
}

export function service(name) {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: {
      type: 'NodePort',
      selector: { app: name },
      ports: [{ port: 80, targetPort: 8080, nodePort: NODE_PORT }],
    },
  };
}

/** One pod on every node, masters too. */
export function everywhere(name) {
  const { spec, ...rest } = deployment(name, undefined, {
    tolerations: [{ operator: 'Exists' }],
    terminationGracePeriodSeconds: 0,
  });
  return { ...rest, kind: 'DaemonSet', spec };
}

/** Stands for the cluster's data. */
export const MARKER = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'marker' },
  data: { kept: 'yes' },
};

/** It refuses every kubelet's report, for the same reason. */
export function nodeWebhook(name) {
  const configuration = evictionWebhook(name, undefined);
  const rules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['nodes/status'] },
  ];
  return {
    ...configuration,
    webhooks: [{ ...configuration.webhooks[0], rules, namespaceSelector: undefined }],
  };
}

/** A database whose volume is a folder on one node. It adds a line to its file at each start. */
export function ledgerOn(node) {
  const labels = { app: 'ledger' };
  const claim = { accessModes: ['ReadWriteOnce'], storageClassName: 'local' };
  const container = {
    name: 'db',
    image: IMAGE,
    command: ['sh', '-c', 'echo entry >>/data/book; exec sleep 86400'],
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  const spec = {
    serviceName: 'ledger',
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers: [container] } },
    volumeClaimTemplates: [
      { metadata: { name: 'data' }, spec: { ...claim, resources: { requests: { storage: '1Gi' } } } },
    ],
  };
  return [
    localVolume('ledger', node),
    { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name: 'ledger' }, spec },
  ];
}

export function localVolume(name, node) {
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }];
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name },
    spec: {
      capacity: { storage: '1Gi' },
      accessModes: ['ReadWriteOnce'],
      storageClassName: 'local',
      hostPath: { path: `/var/lib/${name}`, type: 'DirectoryOrCreate' },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
  };
}

/**
 * Keeps a connection alive for 100 requests, as Apache does by default, and closes it at the next one once its pod is
 * told to stop. Busybox's own httpd closes every connection.
 */
const KEEP_ALIVE = `cat >/dev/shm/answer <<'END'
#!/bin/sh
left=100
while read -r line; do
  [ "\${#line}" -le 1 ] || continue
  left=$((left - 1))
  if [ $left = 0 ] || [ -e /dev/shm/stopping ]; then next=close; else next=keep-alive; fi
  printf 'HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\nConnection: %s\\r\\n\\r\\nok' $next
  [ $next = keep-alive ] || exit
done
END
cp /dev/shm/answer /tmp/answer; chmod +x /tmp/answer; trap exit TERM; nc -ll -p 8080 -e /tmp/answer & wait`;

/** A Deployment of two replicas, and a Service of type LoadBalancer for it. */
export function balanced(name, port, externalTrafficPolicy) {
  const server = deployment(name, 2);
  Object.assign(server.spec.template.spec.containers[0], {
    command: ['sh', '-c', KEEP_ALIVE],
    lifecycle: { preStop: { exec: { command: ['sh', '-c', 'touch /dev/shm/stopping; sleep 5'] } } },
  });
  const spec = {
    type: 'LoadBalancer',
    externalTrafficPolicy,
    ...(externalTrafficPolicy === 'Local' && { healthCheckNodePort: 32000 + port }),
    selector: { app: name },
    ports: [{ port, targetPort: 8080, nodePort: 31000 + port }],
  };
  return [server, { ...service(name), spec }];
}

/** Two replicas with no budget, each of which takes 20 s to become ready. */
export function slowStarter(name) {
  const starter = deployment(name, 2);
  starter.spec.template.metadata.labels = { app: name, starts: 'slowly' };
  starter.spec.template.spec.containers[0].readinessProbe.initialDelaySeconds = 20;
  return starter;
}

/** Its pod comes back to that node as fast as it is evicted. */
export function boomerang(node) {
  return deployment('boomerang', 1, {
    nodeSelector: { 'kubernetes.io/hostname': node },
    tolerations: [{ operator: 'Exists' }],
  });
}

/** A DaemonSet named `agent` in a new namespace. Its pods first run `prelude`, which finds their node's name in `$NODE`. */
export async function addDaemonSet(api, namespace, prelude = '') {
  const daemonSet = everywhere('agent');
  daemonSet.metadata.namespace = namespace;
  Object.assign(daemonSet.spec.template.spec.containers[0], {
    command: ['sh', '-c', prelude + SERVE],
    env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }],
  });
  await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, daemonSet);
  await eventually('the DaemonSet is ready', async () => {
    const { status } = await api.get('daemonsets', 'agent', namespace);
    return status.numberAvailable > 0 && status.numberAvailable === status.desiredNumberScheduled;
  });
  return daemonSet;
}

/** A Deployment whose pods each request this much processor time. */
export function requesting(name, replicas, cpu, podSpec = {}) {
  const object = deployment(name, replicas, podSpec);
  Object.assign(object.spec.template.spec.containers[0], { resources: { requests: { cpu } } });
  return object;
}
