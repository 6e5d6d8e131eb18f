import type { V1Deployment, V1TopologySpreadConstraint } from '@kubernetes/client-node';
import { HOSTNAME_LABEL, LABELS, ZONE_LABEL } from './nodes';

// Merge patches for Deployments whose stock form is a risk. Each is undefined if someone has already set that part.

/**
 * kubeadm starts CoreDNS when there is only the first master, so both pods land there. This moves them apart, and
 * keeps them off spot nodes if there are others.
 */
export function spreading({ spec }: V1Deployment): object | undefined {
  const { topologySpreadConstraints, affinity } = spec?.template.spec ?? {};
  if (topologySpreadConstraints) return undefined;
  const over = (topologyKey: string, whenUnsatisfiable: string): V1TopologySpreadConstraint => ({
    topologyKey,
    whenUnsatisfiable,
    maxSkew: 1,
    labelSelector: spec?.selector,
    // Neither the pods that a rollout replaces nor a cordoned node may count.
    matchLabelKeys: ['pod-template-hash'],
    nodeTaintsPolicy: 'Honor',
  });
  const notSpot = { matchExpressions: [{ key: LABELS.spot, operator: 'DoesNotExist' }] };
  const nodeAffinity = {
    preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference: notSpot }],
  };
  const podSpec = {
    topologySpreadConstraints: [over(HOSTNAME_LABEL, 'DoNotSchedule'), over(ZONE_LABEL, 'ScheduleAnyway')],
    ...(!affinity?.nodeAffinity && { affinity: { nodeAffinity } }),
  };
  return { spec: { template: { spec: podSpec } } };
}

/** A pod on the host's network needs ports that the old pod holds, so on a lone master the old one must go first. */
export function replacingInPlace({ spec }: V1Deployment): object | undefined {
  const { type = 'RollingUpdate', rollingUpdate } = spec?.strategy ?? {};
  const isDefault = type === 'RollingUpdate' && (rollingUpdate?.maxSurge ?? '25%') === '25%';
  return spec?.template.spec?.hostNetwork && isDefault
    ? { spec: { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } } }
    : undefined;
}
