import type { NodeState } from '../cluster/node';
import { someOf } from '../common/errors';
import { roleOf } from '../common/names';
import type { Role } from '../common/names';
import { hasSecureDefaults } from '../kubernetes/control-plane-defaults';
import { ignoresPolicies } from '../kubernetes/network-policy';
import type { ClusterSpec } from '../spec/cluster-spec';
import { hasInventory } from '../spec/inventory';
import type { NetworkPolicyMode } from '../spec/network';

/** A secure default that a cluster lacks, because an earlier release or someone else made it. */
export interface MissingProtection {
  name: string;
  /** What is missing where, and how to get it. */
  message: string;
}

export const BY_SECURE_DEFAULTS = "To get Slipway's, apply its spec with kubernetes.secureDefaults: true.";

/** `level` is the first `PROTECTION_LEVEL` whose nodes have it. */
const ON_NODES: { name: string; level: number; roles: Role[]; what: string }[] = [
  {
    name: 'control-plane',
    level: 1,
    roles: ['master'],
    what: 'keeps no audit log, gives no pod security warnings and allows profiling',
  },
  {
    name: 'node-limits',
    level: 1,
    roles: ['master', 'agent'],
    what: 'reserves nothing for the system, has no graceful shutdown, and has low limits for open files and inotify',
  },
  {
    name: 'cloud-credentials',
    level: 1,
    roles: ['master', 'agent'],
    what: "lets pods reach the cloud's metadata service",
  },
];

interface Evidence {
  nodes: NodeState[];
  /** Undefined if that is not known, or not Slipway's concern. */
  encryptsSecrets?: boolean;
  mastersNotVerifyingKubelets?: string[];
  /** Undefined if the cluster could not be asked. */
  policiesInForce?: NetworkPolicyMode[];
}

export function missingProtections(
  spec: ClusterSpec,
  { nodes, encryptsSecrets, mastersNotVerifyingKubelets = [], policiesInForce }: Evidence,
): MissingProtection[] {
  const { name: cluster } = spec;
  const below = (level: number, roles: Role[]): string[] =>
    nodes.flatMap(({ name, pool, kubeletVersion, protectionLevel = 0 }) =>
      kubeletVersion && protectionLevel < level && roles.includes(roleOf(pool)) ? name : [],
    );
  const olderVms = nodes.flatMap(({ name, pool, lacksFeatures }) =>
    lacksFeatures && roleOf(pool) !== 'gateway' ? name : [],
  );
  const isOptedOut = spec.kubernetes !== undefined && !hasSecureDefaults(spec.kubernetes);
  const byUpgrade = isOptedOut
    ? BY_SECURE_DEFAULTS
    : `The next upgrade brings that, as does slipway upgrade ${cluster} --replace-all.`;
  const remedy =
    below(1, ['master']).length > 0 ? byUpgrade : `Run slipway rotate-encryption-key ${cluster}.`;
  return [
    ...(encryptsSecrets === false
      ? [{ name: 'secret-encryption', message: `Its Secrets are not all encrypted in etcd. ${remedy}` }]
      : []),
    ...(isOptedOut
      ? [
          {
            name: 'secure-defaults',
            message: `It has only the protections that it was built with. ${BY_SECURE_DEFAULTS}`,
          },
        ]
      : []),
    ...ON_NODES.flatMap(({ name, level, roles, what }) => {
      const lacking = below(level, roles);
      if (isOptedOut) return [];
      return lacking.length > 0 && !(name === 'cloud-credentials' && hasInventory(spec))
        ? { name, message: `Node ${someOf(lacking)} ${what}. New nodes have that protection.` }
        : [];
    }),
    ...(olderVms.length > 0
      ? [
          {
            name: 'machine-features',
            message: `The VM of ${someOf(olderVms)} has no boot diagnostics, Trusted Launch, accelerated networking or disk for etcd. New nodes get those that apply.`,
          },
        ]
      : []),
    ...(mastersNotVerifyingKubelets.length > 0
      ? [
          {
            name: 'kubelet-certificates',
            message: `The API server on ${someOf(mastersNotVerifyingKubelets)} does not verify kubelets. ${byUpgrade}`,
          },
        ]
      : []),
    ...policyProtection(spec, policiesInForce),
  ];
}

/** The cluster outranks its record, which an adoption or an unfinished operation can leave ahead of it or behind. */
function policyProtection(spec: ClusterSpec, inForce?: NetworkPolicyMode[]): MissingProtection[] {
  const { policy = 'addon' } = spec.network;
  const isIgnored = ignoresPolicies(spec) ? !inForce?.length : policy !== 'addon' && inForce?.length === 0;
  const remedy = ignoresPolicies(spec)
    ? 'The next upgrade brings that, as does an apply that sets network.policy.'
    : 'Apply its spec again.';
  return isIgnored
    ? [{ name: 'network-policy', message: `It does not enforce NetworkPolicy. ${remedy}` }]
    : [];
}
