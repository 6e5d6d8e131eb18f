import lt from 'semver/functions/lt';
import minor from 'semver/functions/minor';
import sort from 'semver/functions/sort';
import { z } from 'zod';
import { SlipwayError } from './errors';

interface MinorTraits {
  /** kubeadm feature gates that Slipway needs and that are not yet on by default. */
  featureGates: Record<string, boolean>;
}

/** The supported minors of Kubernetes 1, and what differs between them. */
const MINORS: Record<number, MinorTraits> = {
  // A new master's kubelet must talk to its own API server, never to an older one.
  32: { featureGates: { ControlPlaneKubeletLocalMode: true } },
  33: { featureGates: {} },
  34: { featureGates: {} },
};

const SUPPORTED = Object.keys(MINORS).map((number) => `1.${number}`);
const MAX_KUBELET_LAG = 3;
const EXACT = 'must be an exact version in quotes, such as "1.33.4"';

export const exactVersion = z
  .string({ error: (issue) => (issue.input === undefined ? undefined : EXACT) })
  .regex(/^v?(0|[1-9]\d{0,3})(\.(0|[1-9]\d{0,3})){2}$/, { message: EXACT, abort: true })
  .overwrite(withoutV);

export const kubernetesVersion = exactVersion.refine(
  (version) => SUPPORTED.some((prefix) => version.startsWith(`${prefix}.`)),
  `must be a patch of a supported minor: ${SUPPORTED.join(', ')}`,
);

export function withoutV(version: string): string {
  return version.replace(/^v/, '');
}

export function traitsOf(version: string): MinorTraits {
  return MINORS[minor(version)] ?? { featureGates: {} };
}

export function newest(versions: string[]): string | undefined {
  return sort([...versions]).at(-1);
}

export interface RunningVersions {
  /** The newest API server that has ever run: the data in etcd may be in its format. */
  reached: string;
  apiServers: string[];
  kubelets: string[];
}

/** Refuses a target that would break Kubernetes' skew policy. */
export function checkUpgradePath(cluster: string, target: string, running: RunningVersions): void {
  const refuse = (why: string): never => {
    throw new SlipwayError('InvalidInput', `Cluster ${cluster} cannot be upgraded to ${target}: ${why}`);
  };
  if (lt(target, running.reached)) {
    refuse(`its control plane has already run ${running.reached}. Choose that version or a newer one.`);
  }
  const [oldestApiServer = running.reached] = sort([...running.apiServers]);
  if (minor(target) > minor(oldestApiServer) + 1) {
    refuse(
      `a master runs ${oldestApiServer}, and masters move one minor at a time. ` +
        `Upgrade to a 1.${minor(oldestApiServer) + 1} version first.`,
    );
  }
  const [oldestKubelet = running.reached] = sort([...running.kubelets]);
  if (minor(target) > minor(oldestKubelet) + MAX_KUBELET_LAG) {
    refuse(`a kubelet at ${oldestKubelet} would be too far behind. Upgrade to ${running.reached} first.`);
  }
}
