import get from 'lodash/get';
import type { Problem } from '../common/parse';
import type { ClusterSpec, KubernetesSpec } from './cluster-spec';
import { ENCRYPTION_FLAG, encryptionFileOf, flagsOf, PROGRAMS } from './kubeadm-flags';
import type { Program } from './kubeadm-flags';
import { hasOwnPodNetwork, nodePodPrefix, podCidrOf } from './network';
import { API_PORT, NO_POD_CIDR } from './network-schema';
import { namedFileProblems } from './passed-on-files';
import { CLUSTER, CRI, CRI_PLUGIN, inProgram, KUBE_PROXY, KUBELET, PLUGINS } from './passed-on-paths';

// The spec passes settings on to kubeadm, the kubelet, kube-proxy and containerd. These rules find the ones that
// Slipway cannot follow. Each message names its setting, because it is also what tells two problems apart.

/** A setting, the values that Slipway can follow, and what to do in place of any other. */
type Rule = [name: string, allowed: string | RegExp | undefined, instead: string];

const NEVER = undefined;
const REMOVE = 'Remove it';

export function passedOnProblems(spec: ClusterSpec): Problem[] {
  const { kubernetes } = spec;
  if (!kubernetes) return [];
  const settings = fieldRules(spec).flatMap(([section, rules]) =>
    rules.flatMap((rule) => {
      const path = [...section, ...rule[0].split('.')];
      const value: unknown = get(kubernetes, path);
      return value === '' && isFilledInByKubeadm(section) ? [] : contradiction(rule, value, path);
    }),
  );
  const flags = PROGRAMS.flatMap((program) => {
    const rules = flagRules(spec, kubernetes)[program];
    return flagsOf(kubernetes.kubeadm.clusterConfiguration, program).flatMap(({ name, value }, index) =>
      rules.flatMap((rule) =>
        rule[0] === name ? contradiction(rule, value, inProgram(program, 'extraArgs', index)) : [],
      ),
    );
  });
  return [
    ...settings,
    ...flags,
    ...podsPerNode(spec, kubernetes),
    ...namedFileProblems(spec, kubernetes),
  ].map(({ path, message }) => ({ path: ['kubernetes', ...path], message }));
}

/**
 * Printed configurations have an empty string for each field that is not set. kubeadm fills those in for the kubelet
 * and kube-proxy. Anywhere else, one would replace Slipway's own value.
 */
function isFilledInByKubeadm(section: string[]): boolean {
  return section === KUBELET || section === KUBE_PROXY;
}

function contradiction([name, allowed, instead]: Rule, value: unknown, path: Problem['path']): Problem[] {
  if (value === undefined || value === null) return [];
  // A section is not quoted, as it may hold a password.
  if (allowed === NEVER && typeof value === 'object')
    return [{ path, message: `${name} cannot be set with Slipway. ${instead}` }];
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  if (allowed instanceof RegExp ? allowed.test(text) : text === allowed) return [];
  return [{ path, message: `${name} cannot be ${text.slice(0, 100) || 'empty'} with Slipway. ${instead}` }];
}

function fieldRules(spec: ClusterSpec): [section: string[], rules: Rule[]][] {
  const { podCidr, serviceCidr } = spec.network;
  const systemd = 'The kubelet and containerd both use systemd for cgroups';
  const socket = '/run/containerd/containerd.sock';
  const forRegistries = 'Use hostConfiguration.registries';
  const useCriPlugin = `Write it under ${CRI_PLUGIN}`;
  const ownNetwork = 'For a pod network of your own, set network.podNetwork: addon';
  return [
    [
      CLUSTER,
      [
        ['networking.podSubnet', podCidr, 'Use network.podCidr'],
        ['networking.serviceSubnet', serviceCidr, 'Use network.serviceCidr'],
        ['etcd.external', NEVER, 'It runs etcd on the masters, and backs it up there'],
        ...PROGRAMS.map((program): Rule => [
          `${program}.extraArgs`,
          /^\[/,
          'Write a list of { name, value }',
        ]),
      ],
    ],
    [
      KUBELET,
      [
        ['cgroupDriver', 'systemd', systemd],
        ['containerRuntimeEndpoint', `unix://${socket}`, REMOVE],
        ['staticPodPath', '/etc/kubernetes/manifests', 'Put static pods there with hostConfiguration.files'],
        ['registerNode', 'true', REMOVE],
        ['registerWithTaints', '[]', "Use a pool's taints"],
        ['rotateCertificates', 'true', 'It relies on kubelets to renew their certificates'],
        ['healthzPort', '10248', "kubeadm's join waits on that port"],
      ],
    ],
    [KUBE_PROXY, podCidrOf(spec) ? [['clusterCIDR', podCidr, 'Use network.podCidr']] : []],
    [
      ['containerdConfiguration'],
      [
        ['version', '2', "Write it in containerd's version 2 layout"],
        ['grpc.address', socket, REMOVE],
        ['disabled_plugins', /^(?!.*\bcri\b)/, 'The kubelet needs the CRI plugin'],
      ],
    ],
    [
      CRI,
      [
        ['containerd.runtimes.runc.options.SystemdCgroup', 'true', systemd],
        ['registry.mirrors', NEVER, forRegistries],
        ['registry.configs', NEVER, `${forRegistries} and certificateAuthorities`],
        ['registry.auths', NEVER, forRegistries],
        ['registry.config_path', /(^|:)\/etc\/containerd\/certs\.d(:|$)/, forRegistries],
        ...(hasOwnPodNetwork(spec) ? [['cni.conf_template', NEVER, ownNetwork] satisfies Rule] : []),
      ],
    ],
    // containerd 2 does not merge these with their counterparts in the layout of version 2: one replaces the other.
    // https://github.com/containerd/containerd/blob/main/plugins/cri/runtime/plugin.go
    [
      [...PLUGINS, 'io.containerd.cri.v1.runtime'],
      [
        ['containerd.runtimes', NEVER, useCriPlugin],
        ['cni.conf_template', NEVER, useCriPlugin],
      ],
    ],
    [
      [...PLUGINS, 'io.containerd.cri.v1.images'],
      [
        ['registry', NEVER, forRegistries],
        ['pinned_images.sandbox', NEVER, `${useCriPlugin}, as sandbox_image`],
      ],
    ],
  ];
}

function flagRules({ network }: ClusterSpec, { kubeadm }: KubernetesSpec): Record<Program, Rule[]> {
  const perMaster = (...names: string[]): Rule[] =>
    names.map((name) => [name, NEVER, 'kubeadm sets it for each master']);
  const services: Rule = ['service-cluster-ip-range', network.serviceCidr, 'Use network.serviceCidr'];
  const onLoopback = (name: string, scheme: string, port: number): Rule => [
    name,
    new RegExp(`${scheme}://(127\\.0\\.0\\.1|0\\.0\\.0\\.0):${port}\\b`),
    `It must include ${scheme}://127.0.0.1:${port}`,
  ];
  const hasOwnKeys = encryptionFileOf(kubeadm.clusterConfiguration) !== undefined;
  return {
    apiServer: [
      services,
      ...perMaster('advertise-address', 'etcd-servers'),
      ['secure-port', String(API_PORT), 'For another port, use network.controlPlaneEndpoint'],
      ['bind-address', /^(0\.0\.0\.0|::)$/, 'Limit who reaches it with network.allowedCidrs'],
      ['enable-bootstrap-token-auth', 'true', 'Nodes join with a token'],
      [
        'anonymous-auth',
        'true',
        'Its health probes are anonymous. Allow only those in an authentication-config',
      ],
      ['authorization-mode', /^(?=.*\bNode\b)(?=.*\bRBAC\b)/, 'It must include Node and RBAC'],
      [
        'disable-admission-plugins',
        /^(?!.*\b(NodeRestriction|ValidatingAdmissionPolicy)\b)/,
        'It needs NodeRestriction and ValidatingAdmissionPolicy',
      ],
      [`${ENCRYPTION_FLAG}-automatic-reload`, hasOwnKeys ? /./ : 'true', 'A rotation of the key needs it'],
    ],
    controllerManager: [
      services,
      [
        'controllers',
        /^(?!.*(^|,)-(csr|certificatesigningrequest-)(signing|approving))/,
        'Nodes and kubeconfigs need their certificates signed',
      ],
      ['cluster-cidr', network.podCidr, 'Use network.podCidr'],
      [
        'allocate-node-cidrs',
        String(network.podCidr !== NO_POD_CIDR),
        'Each node must get a range, even if your pod network ignores it',
      ],
    ],
    scheduler: [],
    'etcd.local': [
      ...perMaster(
        'name',
        'initial-cluster',
        'initial-cluster-state',
        'initial-advertise-peer-urls',
        'advertise-client-urls',
      ),
      ['data-dir', NEVER, 'Use etcd.local.dataDir'],
      onLoopback('listen-client-urls', 'https', 2379),
      onLoopback('listen-metrics-urls', 'http', 2381),
    ],
  };
}

function podsPerNode(spec: ClusterSpec, { kubeadm }: KubernetesSpec): Problem[] {
  const { maxPods = 110 } = kubeadm.kubeletConfiguration;
  // The range's first and last address are not used, and one is the pods' gateway.
  const addresses = 2 ** (32 - nodePodPrefix(spec)) - 3;
  if (!hasOwnPodNetwork(spec) || typeof maxPods !== 'number' || maxPods <= addresses) return [];
  const message = `maxPods is ${maxPods}, and a node's /${nodePodPrefix(spec)} has ${addresses} addresses for pods. Lower it, or the controller manager's node-cidr-mask-size`;
  return [{ path: [...KUBELET, 'maxPods'], message }];
}
