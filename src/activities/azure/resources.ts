import type { GenericResourceExpanded } from '@azure/arm-resources';
import { cancellationSignal, sleep } from '@temporalio/activity';
import { fateOf, keptDisk, ofWorkloads, remainsOf, unseenGroup } from '../../model/deletion';
import type { Fate } from '../../model/deletion';
import { Blocked, SlipwayError } from '../../model/errors';
import { closed } from '../../model/gate';
import type { Obstacle } from '../../model/gate';
import { idOf, placeOf, titleOf, walk } from '../../model/graph';
import type { Bodies, Found, Kind, Ref, Resource, ResourceOf } from '../../model/graph';
import { keepingDataDisks, untaggedNode } from '../../model/node-graph';
import { hasTags, isOwned, isOwnedByWorkloads, tagOf, TAGS, unmarked } from '../../model/ownership';
import type { Intervals } from '../../model/progress';
import type { ClusterRecord } from '../../model/record';
import { unrecognised } from '../../model/removal';
import { patience, untilOpen } from '../wait';
import type { Azure, Clients, Writer } from './clients';
import { whyZoneStays } from './dns';
import { azureCall, azureList, unlessAbsent } from './errors';
import { apiFor, writable } from './kinds';
import type { CallOptions, KindApi } from './kinds';
import { seesWholeGroup } from './permissions';
import { editRoute } from './routes';
import { watchVm } from './vm-watch';

const UNDER_WAY = new Set(['Creating', 'Updating', 'Deleting']);
const OPERATION_LIMIT_MS = 15 * 60_000;
const POLLS_FOR_LIST_LAG = 120;

/** How far Azure's lists are taken to be behind. */
export const LIST_LAG_MS = 60_000;

/** Makes and deletes one cluster's Azure resources. Every call reads first, and touches only what is the cluster's. */
export class Resources {
  readonly clients: Clients;
  readonly group: string;
  /** The names of the cluster's own resources that a delete has left, for what others have in them. */
  private readonly kept = new Set<string | undefined>();

  constructor(
    readonly azure: Azure,
    readonly record: ClusterRecord,
    readonly intervals: Intervals,
  ) {
    this.clients = azure.in(record.subscriptionId);
    this.group = record.spec.azure.resourceGroup;
  }

  get options(): CallOptions {
    return { abortSignal: cancellationSignal(), updateIntervalInMs: this.intervals.pollMs };
  }

  get<K extends Kind>(ref: Ref<K>, options = this.options): Promise<Found<K> | undefined> {
    return unlessAbsent(azureCall(`read ${titleOf(ref)}`, () => this.api(ref).get(options)));
  }

  /** All that is in the cluster's group. The list lags. */
  listGroup(): Promise<GenericResourceExpanded[]> {
    return azureList(`resource group ${this.group}`, () =>
      this.clients.resources.resources.listByResourceGroup(this.group, this.options),
    );
  }

  /** Reads a resource once any operation on it, perhaps a dead worker's, has ended. */
  async settled<K extends Kind>(ref: Ref<K>): Promise<Found<K> | undefined> {
    let found: Found<K> | undefined;
    await untilOpen(
      async () => {
        found = await this.get(ref);
        return UNDER_WAY.has(found?.provisioningState ?? '')
          ? unfinished(`finish with ${titleOf(ref)}`)
          : 'open';
      },
      patience(this.intervals, OPERATION_LIMIT_MS),
    );
    return found;
  }

  /** Runs a long-running operation. One that Azure does not finish blocks, and the next try joins it. */
  async operate<T>(attempt: string, call: (options: CallOptions) => PromiseLike<T>): Promise<T> {
    const overdue = new AbortController();
    const timer = setTimeout(() => overdue.abort(), patience(this.intervals, OPERATION_LIMIT_MS).timeoutMs);
    const abortSignal = AbortSignal.any([cancellationSignal(), overdue.signal]);
    try {
      return await azureCall(attempt, () => call({ ...this.options, abortSignal }));
    } catch (error) {
      throw overdue.signal.aborted ? new Blocked(unfinished(attempt)) : error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Makes what is missing, and mends what differs. */
  async create(graph: Resource[]): Promise<void> {
    await walk(graph, 'create', async (resource) => {
      if (!isInOwnTable(resource)) await this.inTurn(resource, () => this.ensure<Kind>(resource));
      else if (resource.body) await editRoute(this, resource.parent, resource);
    });
  }

  /** Resolves to what it left in place. */
  async delete(graph: Resource[]): Promise<string[]> {
    const left: string[] = [];
    await walk(graph, 'delete', async (resource) => {
      if (isInOwnTable(resource)) await editRoute(this, resource.parent, { name: resource.name });
      else left.push(...(await this.inTurn(resource, () => this.remove(resource))));
    });
    return left;
  }

  /** What `delete` would do with a resource. */
  async fateOf(resource: ResourceOf<Kind>, read = this.get(resource)): Promise<Fate> {
    const found = await read;
    return fateOf(resource, found, found !== undefined && (await this.owns(resource, found)));
  }

  /** Changes part of a resource. A PUT replaces the whole, so it fails if anyone else wrote since the read. */
  async update<K extends Kind>(
    ref: Ref<K>,
    change: (found: Found<K>) => Bodies[K] | undefined,
  ): Promise<void> {
    const found = await this.settled(ref);
    const body = found && change(found);
    if (!found || !body) return;
    await this.assertOwned(ref, found);
    await this.writeBack(ref, found, body);
  }

  async owns(ref: Ref & { ofWorkloads?: boolean }, found: Found): Promise<boolean> {
    const { parent, name } = ref;
    if (ref.borrowed) return false;
    if (ref.ofWorkloads) return isOwnedByWorkloads(this.record, ref.kind, found);
    if (!parent || hasTags(ref)) return isOwned(this.record, found);
    if (parent.borrowed) return unmarked(this.record, parent, name) !== undefined;
    return isOwned(this.record, (await this.get(parent)) ?? {});
  }

  async assertOwned(ref: Ref, found: Found): Promise<void> {
    if (await this.owns(ref, found)) return;
    const { name } = this.record.spec;
    const node = untaggedNode(this.record, { ...found, name: ref.name });
    if (node) throw new Blocked(unrecognised(this.record, [node]));
    throw new SlipwayError(
      'InvalidInput',
      `${titleOf(ref)} exists${ref.parent ? '' : ` in resource group ${this.group}`}, but does not belong to this cluster ${name}. ` +
        (tagOf(found, TAGS.cluster) === name
          ? 'If it belongs to a cluster of that name whose record is lost, run slipway adopt -f FILE.'
          : 'Choose another name or resource group.'),
    );
  }

  writerOf(ref: Ref): Writer {
    return this.azure.writerOf(idOf(this.record, ref).toLowerCase());
  }

  private api<K extends Kind>(ref: Ref<K>): KindApi<K> {
    const { subscriptionId, resourceGroup } = placeOf(this.record, ref);
    return apiFor(this.azure.in(subscriptionId), resourceGroup, ref);
  }

  /** Entries share their parent's etag and its one write at a time, so each is read and written in one turn. */
  private inTurn<T>({ parent }: Ref, run: () => Promise<T>): Promise<T> {
    return parent ? this.writerOf(parent).inTurn(run) : run();
  }

  /** Makes or deletes a resource. For a VM, a watch may see the end before the operation's own poll does. */
  private async change(
    verb: 'create' | 'delete',
    ref: Ref,
    call: (options: CallOptions) => PromiseLike<unknown>,
  ): Promise<void> {
    const over = new AbortController();
    const state = verb === 'create' ? 'Succeeded' : undefined;
    await Promise.race([
      this.operate(`${verb} ${titleOf(ref)}`, (options) =>
        call({ ...options, abortSignal: AbortSignal.any([options.abortSignal, over.signal]) }),
      ),
      ...(ref.kind === 'virtualMachines' ? [watchVm(this, ref.name, state, over.signal)] : []),
    ]).finally(() => over.abort());
  }

  private async writeBack<K extends Kind>(ref: Ref<K>, found: Found<K>, body?: Bodies[K]): Promise<void> {
    if (!body) return;
    const headers = { 'If-Match': found.etag ?? '*' };
    // The network client reads the first, the compute client the second.
    const conditional = { requestOptions: { customHeaders: headers, headers } };
    await this.operate(`update ${titleOf(ref)}`, (options) =>
      this.api(ref).put(writable(body), { ...options, ...conditional }),
    );
  }

  private async ensure<K extends Kind>(resource: ResourceOf<K>): Promise<void> {
    const { body, borrowed, mayBorrow } = resource;
    if (!body && !borrowed) return;
    // Its owner may be at work on one that is only to be there.
    const found = await (borrowed && !resource.mend ? this.get(resource) : this.settled(resource));
    if (borrowed) {
      if (found) return this.writeBack(resource, found, resource.mend?.(found));
      throw new Blocked(closed(`${titleOf(resource)} does not exist.`, 'Make it, or correct the spec.'));
    }
    if (!found)
      return this.change('create', resource, (options) => this.api(resource).put(body as Bodies[K], options));
    if (mayBorrow) return;
    await this.assertOwned(resource, found);
    // Writing back what is there mends a failed resource and keeps what others have added to it.
    const same = found.provisioningState === 'Failed' ? (found as Bodies[K]) : undefined;
    await this.writeBack(resource, found, resource.mend?.(found) ?? same);
  }

  private async remove(resource: ResourceOf<Kind>): Promise<string[]> {
    if (resource.borrowed && !resource.release) return [];
    const read = this.settled(resource);
    const [found, fate] = await Promise.all([read, this.fateOf(resource, read)]);
    const title = titleOf(resource);
    // Its disk, its NIC and its route must stay with it.
    if (found && resource.kind === 'virtualMachines') await this.assertOwned(resource, found);
    if (found && fate === 'release') await this.writeBack(resource, found, resource.release?.(found));
    if (
      found &&
      fate === 'foreign' &&
      resource.kind === 'disks' &&
      isOwnedByWorkloads(this.record, 'disks', found)
    )
      return [keptDisk(resource.name)];
    if (!found || fate !== 'delete')
      return fate === 'foreign' ? [`${title}, which is not this cluster's`] : [];

    const reasons = await (resource.kind === 'resourceGroups'
      ? this.whyGroupStays()
      : whyZoneStays(this, resource));
    if (reasons.length > 0) {
      this.kept.add(resource.name);
      return reasons;
    }
    if (resource.kind === 'virtualMachines')
      await this.writeBack(resource, found, keepingDataDisks(found as Found<'virtualMachines'>));
    await unlessAbsent(this.change('delete', resource, (options) => this.api(resource).delete(options)));
    // A 404 can also come from the operation's status address, which says nothing of the resource.
    if (await this.settled(resource)) throw new Error(`${title} is still there after its deletion.`);
    return [];
  }

  /** Deleting a group deletes all that is in it, whoever made it, and needs no right on any of that. */
  private async whyGroupStays(): Promise<string[]> {
    // What was put there just before the delete began must have had time to be listed.
    const listedAt = Date.parse(this.record.holder?.startedAt ?? '') + LIST_LAG_MS / this.intervals.timeScale;
    if (listedAt > Date.now()) await sleep(listedAt - Date.now());
    const remains = remainsOf(this.record, await this.contents());
    return remains.length > 0 || (await seesWholeGroup(this)) ? remains : [unseenGroup(this.record)];
  }

  /** What is in the group. Its list goes on showing what the cluster has deleted for a while. */
  private async contents(): Promise<GenericResourceExpanded[]> {
    for (let polls = 0; ; polls++) {
      const all = await this.listGroup();
      const foreign: typeof all = [];
      for (const listed of all.filter(
        (resource) => !isOwned(this.record, resource) || this.kept.has(resource.name),
      )) {
        const made = ofWorkloads(this.record, listed);
        if (!made || (await this.get(made))) foreign.push(listed);
      }
      if (foreign.length > 0) return foreign;
      if (all.length === 0 || polls === POLLS_FOR_LIST_LAG) return all;
      await sleep(this.intervals.pollMs);
    }
  }
}

/** Someone else's table is never written as a whole. */
function isInOwnTable(resource: Resource): resource is ResourceOf<'routes'> & { parent: Ref<'routeTables'> } {
  return resource.kind === 'routes' && !resource.parent?.borrowed;
}

function unfinished(attempt: string): Obstacle {
  return closed(
    `Azure has taken more than ${OPERATION_LIMIT_MS / 60_000} minutes to ${attempt}.`,
    "Look at the resource's activity log in Azure.",
  );
}
