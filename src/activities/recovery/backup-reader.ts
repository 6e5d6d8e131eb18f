import type { V1APIGroupList, V1APIResourceList } from '@kubernetes/client-node';
import uniqBy from 'lodash/uniqBy';
import type { Machine } from '../../model/cluster/node';
import type { Origin } from '../../model/cluster/origin';
import { Blocked } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import { encryptionOf } from '../../model/recovery/encryption';
import { collectionPath, DEFINITIONS, groupVersionPath } from '../../model/recovery/objects';
import type { ApiObject, Resource } from '../../model/recovery/objects';
import { sourceOf } from '../../model/recovery/origin';
import { resourceDefinedBy, resourcesIn } from '../../model/recovery/resources';
import { archiveNamed } from '../backups/catalogue';
import type { LeasedContext } from '../context/cluster';
import { tailOf } from '../runtime/redact';
import { untilOpen, waitUpTo } from '../runtime/wait';

/** An object can have 1.5 MB, and the worker holds one page at a time. */
const PAGE_OBJECTS = 100;
const OPEN_LIMIT_MS = 20 * 60_000;
const UNAVAILABLE = 503;

/** The backup's API server has refused a request. */
export class Unreadable extends Blocked {}

/** The objects in a backup, as the temporary servers on one master serve them: see host/parts/backup-reader.bash. */
export class BackupReader {
  private constructor(
    private readonly cluster: LeasedContext,
    private readonly master: Machine,
    private readonly origin: Origin,
  ) {}

  /** Replaces whatever an earlier attempt has left on that master. The verb `close-backup` ends it. */
  static async open(cluster: LeasedContext, master: Machine, origin: Origin): Promise<BackupReader> {
    const { hosts, record, services } = cluster;
    const archive = archiveNamed(services.backupStore, origin);
    const encryption = encryptionOf(record, await archive.open(origin.backup.id));
    await hosts.call(master, 'open-backup', { encryption });
    await hosts.upload(master, 'write-backup', await archive.snapshot(origin.backup.id));
    const subject = `Backup ${sourceOf(origin)}`;
    await untilOpen(
      async () => {
        const { state, log } = await hosts.call(master, 'backup-state', {});
        if (state === 'open') return 'open';
        if (state === 'opening')
          return closed(
            `${subject} is still being opened on ${master.name}.`,
            'Look at the load on that master.',
          );
        const end = tailOf(
          hosts.readLog(log, encryption.configuration ? [encryption.configuration] : []),
          2000,
        );
        throw new Blocked(
          closed(
            `${subject} could not be opened on ${master.name}. The log ends:\n${end}\n`,
            'Fix what the log names. That master needs free disk for twice the snapshot, and memory for a second API server.',
          ),
        );
      },
      waitUpTo(services.intervals, OPEN_LIMIT_MS),
    );
    return new BackupReader(cluster, master, origin);
  }

  /** Each resource once. Custom ones are taken from their definitions, which discovery can lag behind. */
  async resources(): Promise<Resource[]> {
    const { groups } = await this.read<V1APIGroupList>('/apis', 'list of APIs');
    const versions = groups.flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion));
    const discovered: Resource[] = [];
    for (const version of ['v1', ...versions]) {
      const path = groupVersionPath(version);
      const { status, body } = await this.cluster.hosts.call(this.master, 'read-backup', { path });
      // An aggregated API has its own server, which does not run here, and keeps nothing in this etcd.
      if (status === UNAVAILABLE) continue;
      if (!body) throw this.unreadable(`API ${version}`, status);
      discovered.push(...resourcesIn(body as V1APIResourceList));
    }
    const custom: Resource[] = [];
    for (const definitions of discovered.filter(({ name }) => name === DEFINITIONS))
      for await (const page of this.pages(definitions))
        custom.push(...page.flatMap((each) => resourceDefinedBy(each) ?? []));
    return uniqBy([...custom, ...discovered], ({ name }) => name);
  }

  async *pages(resource: Resource): AsyncIterable<ApiObject[]> {
    let next = '';
    do {
      const query = new URLSearchParams({ limit: String(PAGE_OBJECTS), ...(next && { continue: next }) });
      const { items, metadata } = await this.read<{
        items: ApiObject[] | null;
        metadata: { continue?: string };
      }>(`${collectionPath(resource)}?${query.toString()}`, resource.name);
      yield items ?? [];
      next = metadata.continue ?? '';
    } while (next);
  }

  private async read<T>(path: string, what: string): Promise<T> {
    const { status, body } = await this.cluster.hosts.call(this.master, 'read-backup', { path });
    if (!body) throw this.unreadable(what, status);
    return body as T;
  }

  private unreadable(what: string, status: number): Unreadable {
    return new Unreadable(
      closed(
        `The ${what} in backup ${sourceOf(this.origin)} cannot be read: its API server answered ${status}.`,
        `If the original had encryption keys of your own, the spec must give the same. Otherwise, look at /var/lib/slipway/backup-reader/kube-apiserver.log on ${this.master.name}, or cancel and name another backup.`,
      ),
    );
  }
}
