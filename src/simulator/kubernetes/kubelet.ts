import memoize from 'lodash/memoize';
import type { StepTime } from '../pace';
import { hasExpired } from '../site/certificates';
import { apiServersFor, nicOf, servesApi } from '../site/network';
import { HEADINGS } from '../site/object-index';
import { isDaemon, isReady, MIRROR_ANNOTATION, SYSTEM, UNINITIALISED } from '../site/objects';
import type { Node, Pod } from '../site/objects';
import { runsKubernetes } from '../site/site';
import type { Site } from '../site/site';
import type { Cluster, Host, Setup } from '../site/state';
import { all, podsOn, find, remove, save } from '../site/storage';
import { bringsPodNetwork, initialisesNode } from './addons';
import { ALLOCATABLE_MILLICORES } from './scheduler';
import { Unchanged } from './unchanged';
import { refusingWebhook } from './webhooks';

const NODE_READY: StepTime = [1, 4, 10];
const POD_START: StepTime = [1, 3, 8];
const POD_STOP: StepTime = [5, 15, 30];
/** DaemonSet pods stop faster, as they have no requests to finish. */
const DAEMON_STOP: StepTime = [1, 2, 4];

const STATIC_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

const RUNNING = { ready: true, state: { running: {} } };
const UNPULLED = { ready: false, state: { waiting: { reason: 'ImagePullBackOff', message: 'not found' } } };
const CRASHED = {
  ready: false,
  state: { waiting: { reason: 'CrashLoopBackOff' } },
  lastState: { terminated: { exitCode: 1, reason: 'Error' } },
};

/**
 * The hosts whose kubelet runs and reaches an API server. A master's kubelet uses the local one until
 * `use-balancer`.
 */
export function reportingOf(site: Site, cluster: Cluster, hosts: Host[]): Host[] {
  const subnetReachesApi = memoize(
    (agent: Host) => apiServersFor(site, agent, cluster.endpoint).length > 0,
    (agent) => nicOf(site, agent)?.subnetId,
  );
  return hosts
    .filter(
      (host) =>
        runsKubernetes(host) && host.setup?.kubelet && !site.faults.on('kubelet-down', host.computerName),
    )
    .filter((host) => !hasExpired(host))
    .filter((host) =>
      host.setup?.controlPlane && !host.setup.usesBalancer ? servesApi(site, host) : subnetReachesApi(host),
    );
}

const reported = new Unchanged();

export function runKubelet(site: Site, cluster: Cluster, host: Host): void {
  const { computerName: name, setup } = host;
  if (!setup?.kubelet) return;
  const { labels, taints, maxPods, registered } = setup.kubelet;
  if (!registered && !find(cluster, 'nodes', name))
    save(cluster, 'nodes', {
      metadata: { name, labels: { ...labels, 'kubernetes.io/hostname': name } },
      spec: { taints },
    });
  setup.kubelet.registered = true;

  const node = find(cluster, 'nodes', name);
  if (!node) return;
  const isSteady =
    isReady(node) &&
    !node.spec.taints?.some(({ key }) => key === UNINITIALISED) &&
    !refusingWebhook(cluster, 'nodes/status') &&
    reported.since(node, maxPods, host.programs?.kubelet, host.bootId);
  if (!isSteady) reportStatus(site, cluster, host, node);
  // Only a fault changes a pod that is ready.
  const heading = site.faults.inForce.length > 0 ? HEADINGS.node : HEADINGS.unsettledOn;
  for (const pod of all(cluster, 'pods', heading(name))) runPod(site, cluster, pod);
  if (setup.controlPlane) mirrorStaticPods(cluster, name, setup.controlPlane);
}

function reportStatus(site: Site, cluster: Cluster, host: Host, node: Node): void {
  const { computerName: name, setup } = host;
  const { maxPods } = setup?.kubelet ?? {};
  const pods = podsOn(cluster, name);
  // containerd fills in its CNI template from the Node's pod range. With no template, an add-on provides the network.
  // https://github.com/containerd/containerd/blob/main/docs/cri/config.md#cni-config-template
  const hasTemplate = host.files?.['/etc/containerd/config.toml']?.includes('conf_template');
  const isTunnelled =
    host.files?.['/etc/systemd/system/slipway-vxlan.service'] !== undefined &&
    node.metadata.labels?.['slipway.node-restriction.kubernetes.io/address'] !== undefined &&
    find(cluster, 'clusterrolebindings', 'slipway:vxlan') !== undefined;
  const hasNetwork =
    hasTemplate || isTunnelled ? node.spec.podCIDR !== undefined : pods.some(bringsPodNetwork);
  const ready = isReady(node) || (hasNetwork && site.waited(`${name} ready`, NODE_READY));
  const spec = pods.some(initialisesNode)
    ? { ...node.spec, taints: node.spec.taints?.filter(({ key }) => key !== UNINITIALISED) }
    : node.spec;
  const status = {
    ...node.status,
    conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
    addresses: [{ type: 'InternalIP', address: nicOf(site, host)?.address }],
    capacity: { pods: String(maxPods) },
    allocatable: { cpu: `${ALLOCATABLE_MILLICORES}m`, memory: '14Gi', pods: String(maxPods) },
    nodeInfo: {
      kubeletVersion: `v${host.programs?.kubelet}`,
      bootID: host.bootId,
      osImage: 'Debian GNU/Linux',
      architecture: 'amd64',
      containerRuntimeVersion: 'containerd://2.3.7',
    },
  };
  if (!refusingWebhook(cluster, 'nodes/status')) save(cluster, 'nodes', { ...node, spec, status });
}

function mirrorStaticPods(
  cluster: Cluster,
  name: string,
  { version, stopped }: NonNullable<Setup['controlPlane']>,
): void {
  for (const component of stopped ? [] : STATIC_PODS) {
    const image = `registry.k8s.io/${component}:v${version}`;
    if (find(cluster, 'pods', `${component}-${name}`, SYSTEM)?.spec.containers[0]?.image === image) continue;
    save(cluster, 'pods', {
      metadata: {
        name: `${component}-${name}`,
        namespace: SYSTEM,
        labels: { component },
        annotations: { [MIRROR_ANNOTATION]: component },
      },
      spec: {
        nodeName: name,
        containers: [{ name: component, image }],
      },
      status: { phase: 'Pending' },
    });
  }
}

function hasStarted(site: Site, { metadata: { namespace, name }, spec }: Pod): boolean {
  const delay = Math.max(
    ...spec.containers.map(({ readinessProbe }) => readinessProbe?.initialDelaySeconds ?? 0),
  );
  return site.waited(`${namespace}/${name} start`, delay > 0 ? [delay, delay, delay] : POD_START);
}

function runPod(site: Site, cluster: Cluster, pod: Pod): void {
  const { name, namespace, deletionTimestamp, finalizers = [] } = pod.metadata;
  if (deletionTimestamp) {
    const hangs = !isDaemon(pod) && site.faults.on('pods-hang', pod.spec.nodeName ?? '');
    const [kind, time] = isDaemon(pod) ? ['daemon', DAEMON_STOP] : ['pod', POD_STOP];
    if (!site.waited(`${pod.spec.nodeName} stop ${kind} ${namespace}/${name}`, time) || hangs) return;
    if (finalizers.length > 0) save(cluster, 'pods', { ...pod, status: { phase: 'Succeeded' } });
    else remove(cluster, 'pods', pod);
    return;
  }
  // The containers of a pod that never restarts are assumed to finish at once.
  if (pod.spec.restartPolicy === 'Never')
    return void save(cluster, 'pods', { ...pod, status: { phase: 'Succeeded' } });
  const { kubeletVersion } = find(cluster, 'nodes', pod.spec.nodeName ?? '')?.status?.nodeInfo ?? {};
  const crashes = [pod.spec.nodeName, kubeletVersion].some((where) =>
    site.faults.on('pods-crash', `${namespace}-${where}`),
  );
  if (isReady(pod) ? !crashes : !hasStarted(site, pod)) return;
  const containerStatuses = pod.spec.containers.map(({ name, image, command }) => ({
    name,
    image,
    ...(image.endsWith(':missing') ? UNPULLED : crashes || command?.[0] === 'false' ? CRASHED : RUNNING),
  }));
  const conditions = [
    containerStatuses.every(({ ready }) => ready)
      ? { type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() }
      : { type: 'Ready', status: 'False' },
  ];
  save(cluster, 'pods', { ...pod, status: { phase: 'Running', conditions, containerStatuses } });
}
