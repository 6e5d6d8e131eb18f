import { nameInput } from '../model/changes/requests';
import type { NameInput } from '../model/changes/requests';
import type { OperationResult } from '../model/operation/progress';
import { operate } from './operation/operate';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/**
 * Frees the space in etcd's database, and clears its NOSPACE alarm. It takes no lease, because the operation that
 * holds the lease may be blocked by that very alarm.
 */
export async function defragmentEtcd(input: NameInput): Promise<OperationResult> {
  const { name } = checked(nameInput, input);
  return operate({
    type: 'defrag',
    cluster: name,
    args: [input],
    unleased: {
      title: 'Compact etcd, and defragment its members one by one',
      run: () =>
        lookUp(name, async ({ compactEtcd, defragmentMember, clearEtcdAlarm }) => {
          for (const member of await compactEtcd(name)) await defragmentMember(name, member);
          return { etcd: await clearEtcdAlarm(name) };
        }),
    },
  });
}
