import { sleep } from '@temporalio/activity';
import type { V1Endpoints, V1OwnerReference } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import type { Origin } from '../../model/cluster/origin';
import { closed } from '../../model/common/obstacle';
import { followUpOf, remappedOwners } from '../../model/recovery/follow-ups';
import { movedNodePorts, withoutNodePorts } from '../../model/recovery/node-ports';
import {
  CLAIMS,
  collectionPath,
  DEFINITIONS,
  objectPath,
  placeOf,
  SERVICES,
  titleOf,
} from '../../model/recovery/objects';
import type { ApiObject, Resource } from '../../model/recovery/objects';
import { sourceOf } from '../../model/recovery/origin';
import { refusalIn, refusedNote } from '../../model/recovery/refusals';
import { CopyReport } from '../../model/recovery/report';
import { inCopyOrder, isGatekeeper } from '../../model/recovery/resources';
import { COPIED_FROM, copyOf, whereDataIs } from '../../model/recovery/rewrite';
import { isLeftOut, servicesCalledBy, whyWithheld } from '../../model/recovery/selection';
import type { ServiceName } from '../../model/recovery/selection';
import { addonsOf } from '../context/cluster';
import type { LeasedContext } from '../context/cluster';
import { kubernetesApi } from '../flavors/k8s/control-plane';
import type { Kubernetes, Reply } from '../kubernetes/connections';
import { CONCURRENT_WRITES } from '../runtime/concurrency';
import { untilOpen, waitAtMost, waitUpTo } from '../runtime/wait';
import { Unreadable } from './backup-reader';
import type { BackupReader } from './backup-reader';

/** How long after their creation every API server may take to serve the new definitions. */
const DEFINITIONS_LIMIT_MS = 30_000;
/** How long the webhooks' own pods have to become ready, all together. */
const BACKENDS_LIMIT_MS = 180_000;
const NOT_FOUND = 404;

/** Creates a backup's objects in the cluster. It replaces none, so it can run again after any interruption. */
export async function copyObjects(
  cluster: LeasedContext,
  origin: Origin,
  backup: BackupReader,
): Promise<CopyReport> {
  const resources = await backup.resources();
  const copier = new Copier(cluster, await kubernetesApi(cluster), origin, backup);
  for (const resource of resources)
    if (resource.name === 'persistentvolumes') await copier.noteVolumes(resource);
  const ordered = inCopyOrder(resources);
  for (const resource of ordered) if (!isGatekeeper(resource)) await copier.copyAll(resource);
  await copier.linkOwners();
  for (const resource of ordered) if (isGatekeeper(resource)) await copier.copyAll(resource);
  await copier.linkOwners();
  return copier.report;
}

/** Of the objects that it has passed, it keeps only names and UIDs. */
class Copier {
  readonly report = new CopyReport();
  private readonly limit = pLimit(CONCURRENT_WRITES);
  private readonly releases: string[];
  private readonly volumes = new Map<string, string>();
  private readonly droppedNamespaces = new Set<string>();
  private readonly refusedClaims = new Set<string>();
  private readonly newUids = new Map<string, string>();
  /** The objects that were created before one of their owners. */
  private readonly unlinked: { path: string; title: string; owners: V1OwnerReference[] }[] = [];
  private definitionsDueAt = 0;
  private backendsDueAt?: number;

  constructor(
    private readonly cluster: LeasedContext,
    private readonly kubernetes: Kubernetes,
    private readonly origin: Origin,
    private readonly backup: BackupReader,
  ) {
    this.releases = addonsOf(cluster).flatMap(({ name, namespace = 'default', chart }) =>
      chart ? `${namespace}/${name}` : [],
    );
  }

  async noteVolumes(volumes: Resource): Promise<void> {
    for await (const page of this.backup.pages(volumes))
      for (const volume of page) this.volumes.set(volume.metadata.name, whereDataIs(volume));
  }

  async copyAll(resource: Resource): Promise<void> {
    try {
      for await (const page of this.backup.pages(resource))
        await this.each(page, (object) => this.copy(resource, object));
    } catch (error) {
      // Only a custom resource can need a webhook to be read. Any other failure means that the keys or the data are wrong.
      if (!(error instanceof Unreadable && resource.isCustom)) throw error;
      const text = `some or all ${resource.name} not copied, because they cannot be read without their conversion webhook. Apply them again.`;
      this.report.note({ topic: 'refused', text });
    }
    if (resource.name === DEFINITIONS) this.definitionsDueAt = this.dueIn(DEFINITIONS_LIMIT_MS);
  }

  async linkOwners(): Promise<void> {
    await this.each(this.unlinked.splice(0), async ({ path, title, owners }) => {
      const ownerReferences = remappedOwners(owners, this.newUids);
      if (ownerReferences.length > 0)
        await this.patch(path, title, { metadata: { ownerReferences } }, 'owners');
    });
  }

  /** Lets every call end before it throws, so that none goes on beside the next attempt. */
  private async each<T>(items: T[], run: (item: T) => Promise<void>): Promise<void> {
    const failures: unknown[] = [];
    const attempt = async (item: T): Promise<void> => {
      if (failures.length === 0) await run(item).catch((error: unknown) => failures.push(error));
    };
    await Promise.all(items.map((item) => this.limit(attempt, item)));
    if (failures.length > 0) throw failures[0];
  }

  private async copy(resource: Resource, original: ApiObject): Promise<void> {
    const { releases, droppedNamespaces, volumes, refusedClaims, origin, report } = this;
    if (isLeftOut(resource, original, { releases, droppedNamespaces })) {
      if (resource.name === 'namespaces') droppedNamespaces.add(original.metadata.name);
      return;
    }
    const [path, title] = [objectPath(resource, original), titleOf(resource, original)];
    const why = whyWithheld(resource, original);
    if (why) {
      if (!(await this.find(path, title)))
        report.note({
          topic: 'withheld',
          text: `${title} not copied, because ${why}. Create it again if you need it.`,
        });
      return;
    }

    const { object, notes } = copyOf(resource, original, {
      origin,
      clusterId: this.cluster.record.id,
      volumes,
      refusedClaims,
    });
    const { uid, ownerReferences: owners = [] } = original.metadata;
    const known = remappedOwners(owners, this.newUids);
    if (known.length > 0) object.metadata.ownerReferences = known;
    await this.awaitBackends(title, servicesCalledBy(resource.name, object));
    const live = await this.create(resource, object);
    if (!live) return;

    if (uid && live.metadata.uid) this.newUids.set(uid, live.metadata.uid);
    const isCopy = live.metadata.annotations?.[COPIED_FROM] === sourceOf(origin);
    const followUp = followUpOf(resource, original, live, isCopy);
    if (followUp) await this.patch(path, title, followUp, isCopy ? 'field managers' : 'settings');
    if (isCopy) {
      report.copied += 1;
      report.note(...notes, ...(resource.name === SERVICES ? movedNodePorts(title, original, live) : []));
      if (known.length < owners.length) this.unlinked.push({ path, title, owners });
    } else if (resource.name === CLAIMS && notes.length > 0) {
      const text = `${title} without the original's data, because the new cluster has made its own claim of that name.`;
      report.note({ topic: 'claims', text });
    }
  }

  /** Resolves to the cluster's object of that name, whoever has made it, or to undefined if it is refused. */
  private async create(resource: Resource, object: ApiObject): Promise<ApiObject | undefined> {
    const title = titleOf(resource, object);
    const post = (): Promise<Reply> =>
      this.kubernetes.send('POST', collectionPath(resource, object.metadata.namespace), object);
    let reply = await post();
    while (reply.status === NOT_FOUND && resource.isCustom && Date.now() < this.definitionsDueAt) {
      await sleep(this.cluster.services.intervals.pollMs);
      reply = await post();
    }
    if (reply.status < 300) return reply.body as ApiObject;
    // Admission and the allocation of ports come first, so an object that exists can be refused for any reason.
    const existing = await this.find(objectPath(resource, object), title);
    if (existing) return existing;
    const why = whyRefused(title, reply);
    const withOtherPorts = resource.name === SERVICES && withoutNodePorts(object);
    if (withOtherPorts) return this.create(resource, withOtherPorts);
    this.report.refused += 1;
    this.report.note(refusedNote(title, object, why));
    if (resource.name === CLAIMS) this.refusedClaims.add(placeOf(object));
    return undefined;
  }

  private async find(path: string, title: string): Promise<ApiObject | undefined> {
    const reply = await this.kubernetes.send('GET', path);
    if (reply.status < 300) return reply.body as ApiObject;
    if (refusalIn(reply.status, reply.body)) return undefined;
    throw passingFailure(title, reply);
  }

  private async patch(path: string, title: string, patch: object, what: string): Promise<void> {
    const reply = await this.kubernetes.send('PATCH', path, patch);
    // Its controller may have deleted it meanwhile.
    if (reply.status < 300 || reply.status === NOT_FOUND) return;
    this.report.note({
      topic: 'refused',
      text: `${title} without its ${what}, because ${whyRefused(title, reply)}.`,
    });
  }

  /** A webhook that fails closed would keep its own pods from being created, if it came before them. */
  private async awaitBackends(title: string, services: ServiceName[]): Promise<void> {
    for (const place of new Set(services.map(({ namespace, name }) => `${namespace}/${name}`))) {
      const path = `/api/v1/namespaces/${place.split('/').map(encodeURIComponent).join('/endpoints/')}`;
      const unready = closed(
        `Service ${place}, which ${title} calls, has no ready pod.`,
        'Look at its pods.',
      );
      const outlasting = await waitAtMost(
        (this.backendsDueAt ??= this.dueIn(BACKENDS_LIMIT_MS)),
        async () => {
          const { subsets = [] } = ((await this.find(path, `Endpoints ${place}`)) ?? {}) as V1Endpoints;
          return subsets.some(({ addresses }) => addresses?.length) ? 'open' : unready;
        },
        (check) => untilOpen(check, waitUpTo(this.cluster.services.intervals, BACKENDS_LIMIT_MS)),
      );
      if (outlasting)
        this.report.note({
          topic: 'unanswered',
          text: `${title} calling Service ${place}, which has no ready pod. Requests that need it may fail until it has one.`,
        });
    }
  }

  private dueIn(limitMs: number): number {
    return Date.now() + waitUpTo(this.cluster.services.intervals, limitMs).timeoutMs;
  }
}

/** Throws if the failure is not the object's, so that the activity is tried again. */
function whyRefused(title: string, reply: Reply): string {
  const why = refusalIn(reply.status, reply.body);
  if (why === undefined) throw passingFailure(title, reply);
  return why;
}

function passingFailure(title: string, { status }: Reply): Error {
  return new Error(`The API server answered ${status} while ${title} was being copied from the backup.`);
}
