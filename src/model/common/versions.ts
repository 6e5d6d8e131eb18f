import clamp from 'lodash/clamp';
import sort from 'semver/functions/sort';
import { z } from 'zod';

export interface MinorTraits {
  /** @see https://kubernetes.io/releases/patch-releases/ */
  supportEnds: string;
  /**
   * The etcd series, such as `3.5`, that this minor's kubeadm installs.
   * @see https://github.com/kubernetes/kubernetes/blob/master/cmd/kubeadm/app/constants/constants.go
   */
  etcd: string;
  /**
   * The oldest patch that every etcd member must run before the move to that series.
   * @see https://github.com/etcd-io/website/blob/main/content/en/blog/2025/zombie_members_upgrade.md
   * @see https://etcd.io/docs/v3.6/upgrades/upgrade_3_6/
   * @see https://etcd.io/docs/v3.7/upgrades/upgrade_3_7/
   */
  etcdNeeds?: string;
  /**
   * The oldest containerd, from 1.7 on, that the containerd project recommends for this minor.
   * @see https://github.com/containerd/containerd/blob/main/RELEASES.md#kubernetes-support
   */
  containerd: string;
  /** kubeadm feature gates that Slipway needs and that are not yet on by default. */
  featureGates?: Record<string, boolean>;
  /**
   * Feature gates that kubeadm rejects from this minor on.
   * @see https://kubernetes.io/docs/reference/setup-tools/kubeadm/kubeadm-init/#feature-gates
   */
  removedGates?: string[];
  /**
   * This minor's kubeadm has no `upgrade apply phase` command.
   * @see https://kubernetes.io/docs/reference/setup-tools/kubeadm/kubeadm-upgrade-phase/
   */
  lacksUpgradePhases?: boolean;
}

// A new master's kubelet must talk to its own API server, never to an older one.
// https://github.com/kubernetes/kubernetes/issues/127316
const LOCAL_MODE = { ControlPlaneKubeletLocalMode: true };

/** The known minors of Kubernetes 1, and what differs between them. */
const MINORS = new Map<number, MinorTraits>([
  [
    31,
    {
      supportEnds: '2025-11-11',
      etcd: '3.5',
      containerd: '1.7.20',
      featureGates: LOCAL_MODE,
      lacksUpgradePhases: true,
    },
  ],
  [
    32,
    {
      supportEnds: '2026-02-28',
      etcd: '3.5',
      containerd: '1.7.24',
      featureGates: LOCAL_MODE,
    },
  ],
  [
    33,
    {
      supportEnds: '2026-06-28',
      etcd: '3.5',
      containerd: '1.7.24',
      removedGates: ['EtcdLearnerMode'],
    },
  ],
  [
    34,
    {
      supportEnds: '2026-10-27',
      etcd: '3.6',
      etcdNeeds: '3.5.32',
      containerd: '1.7.28',
    },
  ],
  [
    35,
    {
      supportEnds: '2027-02-28',
      etcd: '3.6',
      containerd: '1.7.28',
      removedGates: ['WaitForAllControlPlaneComponents'],
    },
  ],
  [
    36,
    {
      supportEnds: '2027-06-28',
      etcd: '3.6',
      containerd: '2.2.0',
      removedGates: ['ControlPlaneKubeletLocalMode'],
    },
  ],
  [
    37,
    {
      supportEnds: '2027-10-28',
      etcd: '3.7',
      etcdNeeds: '3.6.11',
      containerd: '2.3.0',
      removedGates: ['NodeLocalCRISocket', 'PublicKeysECDSA'],
    },
  ],
]);

/**
 * The oldest minor that any release has accepted. It does not follow the table: a workflow parses its input again at
 * each replay and hand-over, so a schema that refused more would break the operations that are open.
 */
export const OLDEST_MINOR = 31;
export const NEWEST_MINOR = Math.max(...MINORS.keys());
export const MAX_KUBELET_LAG = 3;

const EXACT = 'must be an exact version in quotes, such as "1.36.4"';
const TARGET = 'must be a version in quotes, such as "1.36.4", or "1.36" for its newest patch';

function versionText(pattern: RegExp, message: string): z.ZodString {
  return z
    .string({ error: (issue) => (issue.input === undefined ? undefined : message) })
    .trim()
    .regex(pattern, { message, abort: true })
    .overwrite(withoutV);
}

function ofKubernetes(version: z.ZodString): z.ZodString {
  return version.refine(
    (text) => text.startsWith('1.') && minorOf(text) >= OLDEST_MINOR && minorOf(text) < 100,
    `must be of Kubernetes 1.${OLDEST_MINOR} or newer`,
  );
}

export const exactVersion = versionText(/^v?(0|[1-9]\d{0,3})(\.(0|[1-9]\d{0,3})){2}$/, EXACT);
export const kubernetesVersion = ofKubernetes(exactVersion);
export const targetVersion = ofKubernetes(
  versionText(/^v?(0|[1-9]\d{0,3})(\.(0|[1-9]\d{0,3})){1,2}$/, TARGET),
);

export function withoutV(version: string): string {
  return version.replace(/^v/, '');
}

/** Returns 33 for both `1.33.4` and `1.33`. */
export function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}

/** Returns `3.5` for `3.5.26`. */
export function seriesOf(version: string): string {
  return version.split('.', 2).join('.');
}

export function isExact(version: string): boolean {
  return version !== seriesOf(version);
}

/** A minor that is not in the table gets the traits of the nearest row. */
export function traitsOf(version: string): MinorTraits {
  return MINORS.get(clamp(minorOf(version), Math.min(...MINORS.keys()), NEWEST_MINOR)) as MinorTraits;
}

export function removedGates(version: string): string[] {
  return [...MINORS].flatMap(([number, traits]) => (number <= minorOf(version) && traits.removedGates) || []);
}

/** The oldest version that etcd's members must run before a member of this series joins them. */
export function etcdNeededFor(series: string): string | undefined {
  return [...MINORS.values()].find(({ etcd }) => etcd === series)?.etcdNeeds;
}

export function newest(versions: string[]): string | undefined {
  return sort([...versions]).at(-1);
}

export function oldest(versions: string[]): string | undefined {
  return sort([...versions])[0];
}
