import type { Plural } from '../site/objects';
import { all, type Storage } from '../site/storage';
import { StatusError } from './status';

const ADMINS = 'kubeadm:cluster-admins';

/** Follows the bindings of a caller's group to three of Kubernetes' own roles, and only roughly. */
export function authorize(storage: Storage, group: string, method: string, plural: Plural): void {
  const roles = all(storage, 'clusterrolebindings').flatMap(({ roleRef, subjects = [] }) =>
    subjects.some(({ kind, name }) => kind === 'Group' && name === group) ? roleRef.name : [],
  );
  const isClusterWide = /^(nodes|cluster|certificate|validating|mutating|persistentvolumes)/.test(plural);
  const isAllowed =
    group === ADMINS ||
    roles.includes('cluster-admin') ||
    (roles.includes('edit') && !isClusterWide) ||
    (roles.includes('view') && !isClusterWide && method === 'GET' && plural !== 'secrets');
  if (!isAllowed) throw new StatusError(403, 'Forbidden', `${plural} is forbidden for group ${group}`);
}

/** An admission policy's expressions are not evaluated: it refuses every new object of the kinds that it matches. */
export function admit(storage: Storage, plural: Plural): void {
  for (const { spec } of all(storage, 'validatingadmissionpolicies'))
    if (spec.matchConstraints.resourceRules.some(({ resources }) => resources.includes(plural)))
      throw new StatusError(403, 'Forbidden', spec.validations[0]?.message ?? '');
}
