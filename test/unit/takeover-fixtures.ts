import { KUBEADM_API } from '../../src/model/kubernetes/kubeadm';
import { STATIC_PODS } from '../../src/model/spec/kubeadm-flags';

export const VERSION = '1.32.3';

export function node(name, address, { labels = {}, annotations = {}, taints = [], ...nodeInfo } = {}) {
  return {
    metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels }, annotations },
    spec: { taints },
    status: {
      addresses: [{ type: 'InternalIP', address }],
      conditions: [{ type: 'Ready', status: 'True' }],
      nodeInfo: {
        kubeletVersion: `v${VERSION}`,
        containerRuntimeVersion: 'containerd://1.7.27',
        osImage: 'Ubuntu 24.04.2 LTS',
        architecture: 'amd64',
        ...nodeInfo,
      },
    },
  };
}

/** The static pods of a master, as far as the tests need them. */
export function manifests(address) {
  return STATIC_PODS.map((name) => {
    const flags =
      name === 'kube-apiserver'
        ? [`--advertise-address=${address}`, '--secure-port=6443', '--service-account-issuer=https://usual']
        : [];
    const container = {
      name,
      image: `registry.k8s.io/${name}:v${VERSION}`,
      command: [name, ...flags],
      resources: { requests: { cpu: '100m' } },
      volumeMounts: [],
      livenessProbe: { httpGet: { host: '127.0.0.1' } },
    };
    return {
      file: `/etc/kubernetes/manifests/${name}.yaml`,
      pod: { metadata: { name }, spec: { containers: [container], volumes: [] } },
    };
  });
}

export function host(name, address, isMaster = false) {
  const certificate = (file, subject) => ({
    node: name,
    file,
    subject,
    fingerprint: subject,
    names: [],
    expiresAt: '2027-12-01T00:00:00.000Z',
  });
  return {
    name,
    address,
    kubeletCommand: ['/usr/bin/kubelet', '--config=/var/lib/kubelet/config.yaml'],
    kubeletConfiguration: { cgroupDriver: 'systemd', syncFrequency: '0s' },
    registries: [],
    kubeletDropIns: [],
    hasTunnel: false,
    certificates: [
      certificate('/etc/kubernetes/pki/ca.crt', 'CN=kubernetes'),
      certificate('/var/lib/kubelet/pki/kubelet-client-current.pem', `CN=system:node:${name}`),
    ],
    ...(isMaster && {
      master: {
        manifests: manifests(address),
        missingKeys: [],
        kubeadmVersion: VERSION,
        etcdMembers: [{ name: 'm1' }, { name: 'm2' }, { name: 'm3' }],
        etcdStatus: { version: '3.5.16', dbSize: '4000000', dbSizeInUse: '2000000' },
      },
    }),
  };
}

/** Three masters and one agent, as kubeadm's guide leaves them. */
export function plainSurvey() {
  const places = ['m1', 'm2', 'm3', 'w1'].map((name, index) => [name, `192.0.2.${index + 1}`]);
  const kubelet = { cgroupDriver: 'systemd', syncFrequency: '0s' };
  return {
    cluster: {
      nodes: places.map(([name, address]) => node(name, address)),
      systemPods: [],
      daemonSets: [],
      stored: {
        apiVersion: KUBEADM_API,
        clusterName: 'kubernetes',
        certificatesDir: '/etc/kubernetes/pki',
        controlPlaneEndpoint: 'api.example.com',
        imageRepository: 'registry.k8s.io',
        etcd: { local: { dataDir: '/var/lib/etcd' } },
        networking: { dnsDomain: 'cluster.local', podSubnet: '10.244.0.0/16', serviceSubnet: '10.96.0.0/12' },
      },
      kubelet,
      kubeProxy: {},
      defaults: { kubelet: { ...kubelet }, kubeProxy: {} },
    },
    hosts: places.map(([name, address]) => host(name, address, name.startsWith('m'))),
    silent: [],
  };
}

export const podOf = ({ master }, name) => master.manifests.find(({ pod }) => pod.metadata.name === name).pod;
export const containerOf = (master, name = 'kube-apiserver') => podOf(master, name).spec.containers[0];
