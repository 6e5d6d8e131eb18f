import { titleOf } from '../../model/graph';
import type { Ref } from '../../model/graph';
import { someOf } from '../../model/lists';
import { RECORD_OWNER } from '../../model/network/private-dns';
import { isOwned } from '../../model/ownership';
import { azureList } from './errors';
import type { Resources } from './resources';

/** Deleting a zone would delete others' records, and their links forbid it. Empty for anything but such a zone. */
export async function whyZoneStays(
  { clients, group, options, record }: Resources,
  ref: Ref,
): Promise<string[]> {
  if (ref.kind !== 'privateDnsZones') return [];
  const [links, records] = await Promise.all([
    azureList('DNS links', () => clients.privateDns.virtualNetworkLinks.list(group, ref.name, options)),
    azureList('DNS records', () => clients.privateDns.recordSets.list(group, ref.name, options)),
  ]);
  const theirs = [
    ...links.filter((link) => !isOwned(record, link)).map(({ name }) => `link ${name}`),
    ...records
      .filter(({ type, metadata }) => !/\/SOA$/i.test(type ?? '') && metadata?.[RECORD_OWNER] !== record.id)
      .map(({ name }) => `record ${name}`),
  ];
  return theirs.length > 0 ? [`${titleOf(ref)}, which still holds ${someOf(theirs)}`] : [];
}
