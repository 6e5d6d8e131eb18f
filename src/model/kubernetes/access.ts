import type { V1ClusterRoleBinding } from '@kubernetes/client-node';
import type { Revocation } from '../cluster/revocations';

// A certificate cannot be taken back, so it carries no rights. It names a group that no other certificate has, and the
// rights come from a binding for that group.

export const ACCESS_ROLES = ['admin', 'edit', 'view'] as const;
export type AccessRole = (typeof ACCESS_ROLES)[number];

/** The rights that one kubeconfig has. */
export interface Grant {
  id: string;
  user: string;
  role: AccessRole;
  /** This and `expiresAt` are ISO times. */
  issuedAt: string;
  expiresAt: string;
}

export const ACCESS_LABEL = 'slipway/access';
const USER = 'slipway/user';
const ISSUED_AT = 'slipway/issued-at';
const EXPIRES_AT = 'slipway/expires-at';
export const RBAC = 'rbac.authorization.k8s.io';
const CLUSTER_ROLES: Record<AccessRole, string> = { admin: 'cluster-admin', edit: 'edit', view: 'view' };

/** What the API server takes as a certificate's user name and group. */
export function subjectOf({ id, user }: Pick<Grant, 'id' | 'user'>): { CN: string; O: string } {
  return { CN: `slipway:${user}`, O: `slipway:access:${id}` };
}

/** The inverse of `subjectOf`. A field that a certificate has several times is a list. */
export function holderOf({ CN, O }: { CN?: unknown; O?: unknown }): Pick<Grant, 'id' | 'user'> | undefined {
  const user = typeof CN === 'string' && /^slipway:(.+)$/su.exec(CN)?.[1];
  const id = typeof O === 'string' && /^slipway:access:([0-9a-f]{16})$/.exec(O)?.[1];
  return user && id ? { id, user } : undefined;
}

export function bindingName({ id }: Grant): string {
  return `slipway-access-${id}`;
}

export function bindingFor(grant: Grant): V1ClusterRoleBinding {
  const { id, user, role, issuedAt, expiresAt } = grant;
  return {
    metadata: {
      name: bindingName(grant),
      labels: { [ACCESS_LABEL]: id },
      annotations: { [USER]: user, [ISSUED_AT]: issuedAt, [EXPIRES_AT]: expiresAt },
    },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: CLUSTER_ROLES[role] },
    subjects: [{ apiGroup: RBAC, kind: 'Group', name: subjectOf(grant).O }],
  };
}

/** Undefined for a copy that someone has made of a binding, which is theirs. */
export function grantIn({ metadata, roleRef }: V1ClusterRoleBinding): Grant | undefined {
  const { [USER]: user, [ISSUED_AT]: issuedAt = '', [EXPIRES_AT]: expiresAt } = metadata?.annotations ?? {};
  const role = ACCESS_ROLES.find((each) => CLUSTER_ROLES[each] === roleRef.name);
  const grant = user &&
    role &&
    expiresAt && { id: metadata?.labels?.[ACCESS_LABEL] ?? '', user, role, issuedAt, expiresAt };
  return grant && bindingName(grant) === metadata?.name ? grant : undefined;
}

/** Covers each of these grants, even one that a worker with a fast clock has issued. */
export function revocationOf(user: string, grants: Grant[], now: string): Revocation {
  const latest = (times: string[]): string => times.reduce((a, b) => (a > b ? a : b), now);
  return {
    user,
    at: latest(grants.map(({ issuedAt }) => issuedAt)),
    until: latest(grants.map(({ expiresAt }) => expiresAt)),
  };
}

export function isRevoked({ user, issuedAt }: Grant, revocations: Revocation[]): boolean {
  return revocations.some((each) => each.user === user && issuedAt <= each.at);
}
