import type { CheckResult } from '../common/checks';
import type { ClusterSpec } from '../spec/cluster-spec';
import { hasInventory } from '../spec/inventory';
import { POLICY_ADDONS } from '../spec/network';
import { hasCloudProvider } from '../spec/provider-section';

/** The checks in the order in which they run, each with the one that must have passed first. */
const NEEDS = {
  nodes: undefined,
  encryption: undefined,
  pods: undefined,
  logs: 'pods',
  exec: 'pods',
  'pod-traffic': 'exec',
  service: 'pod-traffic',
  dns: 'service',
  egress: 'exec',
  'load-balancer': 'service',
  disk: 'pods',
  // This one cuts the probes off, so it comes last.
  'network-policy': 'pod-traffic',
} as const;

export type VerifyCheckName = keyof typeof NEEDS;

/** `skipped` means that the failure of another check kept this one from running. */
export type VerifyCheck = Omit<CheckResult, 'name'> & { name: VerifyCheckName };

export function verifyChecksOf(spec: ClusterSpec): VerifyCheckName[] {
  const needCloud = ['load-balancer', 'disk'];
  return (Object.keys(NEEDS) as VerifyCheckName[]).filter(
    (name) => hasCloudProvider(spec) || !needCloud.includes(name),
  );
}

/** The result of a check that cannot run after these, or undefined if it can. */
export function skippedAfter(done: VerifyCheck[], name: VerifyCheckName): VerifyCheck | undefined {
  const needed = done.find((each) => each.name === NEEDS[name]);
  if (!needed || needed.status === 'passed' || needed.status === 'warning') return undefined;
  const evidence = `It needs the check ${needed.name} to pass.`;
  return { name, status: 'skipped', evidence, remedy: 'Fix what has failed, and run this again.' };
}

const LOOK_AT_KUBELET =
  "Check that masters reach port 10250 of that node, and that kubectl get csr shows its kubelet's certificate as issued.";

/** What to do when a check fails. */
export function remedyFor(name: VerifyCheckName, spec: ClusterSpec): string {
  const { name: cluster, network } = spec;
  const apply = `slipway get ${cluster} > spec.yaml && slipway apply -f spec.yaml`;
  const remedies: Record<VerifyCheckName, string> = {
    nodes: `Look at that node with slipway logs ${cluster}, or replace it with slipway upgrade ${cluster} --node NODE.`,
    encryption: `Run slipway rotate-encryption-key ${cluster}. With keys of your own, make sure that the first provider in their file is not identity.`,
    pods: 'If nodes cannot pull that image, name a BusyBox that they can with --image. Otherwise, fix what the evidence names.',
    logs: LOOK_AT_KUBELET,
    exec: LOOK_AT_KUBELET,
    'pod-traffic': {
      routes: `Check that each node has its route in the route table, that its NIC has IP forwarding, and that no security rule denies ${network.podCidr}.`,
      vxlan:
        'Check that UDP port 8472 is open between the nodes, and look at journalctl -u slipway-vxlan on them.',
      addon:
        "Look at the pod network's add-on. It must use VXLAN, with an MTU of at most 1450, and no security rule may deny its port.",
      existing: "Look at the pods of the cluster's own pod network on those nodes.",
    }[network.podNetwork ?? 'routes'],
    service: 'Look at kube-proxy on that node: kubectl -n kube-system logs -l k8s-app=kube-proxy',
    dns: 'Look at CoreDNS: kubectl -n kube-system get deployment/coredns pods -l k8s-app=kube-dns',
    egress: hasInventory(spec)
      ? "Check that host's default route, and that its firewall forwards the pods' traffic."
      : `Check the NAT gateway or the default route of that node's subnet, and its outbound security rules. This restores Slipway's own: ${apply}`,
    'load-balancer':
      'Check that the identity has its role, that no policy refuses the load balancer, and the log of cloud-controller-manager in kube-system.',
    disk: 'Check that the identity has its role, that no policy refuses the disk, and the log of the CSI controller in kube-system.',
    'network-policy': {
      'built-in': `Look at the DaemonSet ${POLICY_ADDONS['built-in']} in kube-system.`,
      addon: 'Turn on NetworkPolicy in your add-on, or set network.policy: built-in.',
      none: `Its admission policy is gone. Delete the Secret slipway-addon-${POLICY_ADDONS.none} in kube-system, and run: ${apply}`,
      unset: 'Set network.policy in the spec, and apply it.',
    }[network.policy ?? 'unset'],
  };
  return remedies[name];
}
