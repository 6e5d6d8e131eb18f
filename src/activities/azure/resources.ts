import { AsyncResource } from 'node:async_hooks';
import { cancellationSignal, sleep } from '@temporalio/activity';
import { Blocked, SlipwayError } from '../../model/errors';
import { closed } from '../../model/gate';
import type { Obstacle } from '../../model/gate';
import { isOwned, tagOf, TAGS, walk } from '../../model/graph';
import type { Bodies, Kind, Resource, ResourceOf } from '../../model/graph';
import { partName } from '../../model/infrastructure';
import { keepingDataDisks } from '../../model/node-graph';
import type { Intervals } from '../../model/progress';
import type { ClusterRecord } from '../../model/record';
import { patience, untilOpen } from '../wait';
import type { Azure, Clients } from './clients';
import { azureCall, azureList, unlessAbsent } from './errors';
import { kindApis, writable } from './kinds';
import type { CallOptions, Found, KindApis } from './kinds';

const UNDER_WAY = new Set(['Creating', 'Updating', 'Deleting']);
const OPERATION_LIMIT_MS = 15 * 60_000;
const POLLS_FOR_LIST_LAG = 120;

/** Makes and deletes one cluster's Azure resources. Every call reads first, and touches only what is the cluster's. */
export class Resources {
  readonly clients: Clients;
  readonly group: string;
  private readonly apis: KindApis;

  constructor(
    private readonly azure: Azure,
    readonly record: ClusterRecord,
    private readonly intervals: Intervals,
  ) {
    this.clients = azure.in(record.subscriptionId);
    this.group = record.spec.azure.resourceGroup;
    this.apis = kindApis(this.clients, this.group, partName(record, 'routes'));
  }

  get options(): CallOptions {
    return { abortSignal: cancellationSignal(), updateIntervalInMs: this.intervals.pollMs };
  }

  get<K extends Kind>(kind: K, name: string): Promise<Found<K> | undefined> {
    return unlessAbsent(azureCall(`read ${kind}/${name}`, () => this.apis[kind].get(name, this.options)));
  }

  /** Reads a resource once any operation on it, perhaps a dead worker's, has ended. */
  async settled<K extends Kind>(kind: K, name: string): Promise<Found<K> | undefined> {
    let found: Found<K> | undefined;
    await untilOpen(
      async () => {
        found = await this.get(kind, name);
        return UNDER_WAY.has(found?.provisioningState ?? '')
          ? unfinished(`finish with ${kind}/${name}`)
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

  async create(graph: Resource[]): Promise<void> {
    await walk(graph, 'create', (resource) => this.ensure(resource));
  }

  /** Resolves to what it left in place. */
  async delete(graph: Resource[]): Promise<string[]> {
    const left: string[] = [];
    await walk(graph, 'delete', async (resource) => {
      left.push(...(await this.remove(resource)));
    });
    return left;
  }

  /** Changes part of a resource. A PUT replaces the whole, so it fails if anyone else wrote since the read. */
  async update<K extends Kind>(
    kind: K,
    name: string,
    change: (found: Found<K>) => Bodies[K] | undefined,
  ): Promise<void> {
    const found = await this.settled(kind, name);
    if (found) await this.writeBack(kind, name, found, change(found));
  }

  private async writeBack<K extends Kind>(
    kind: K,
    name: string,
    found: Found<K>,
    body?: Bodies[K],
  ): Promise<void> {
    if (!body) return;
    this.assertOwned(kind, name, found);
    const headers = { 'If-Match': found.etag ?? '*' };
    // The network client reads the first, the compute client the second.
    const conditional = { requestOptions: { customHeaders: headers, headers } };
    await this.write(kind, `update ${kind}/${name}`, (options) =>
      this.apis[kind].put(name, writable(body), { ...options, ...conditional }),
    );
  }

  assertOwned(kind: Kind, name: string, found: Found<Kind>): void {
    if (isOwned(this.record, found)) return;
    throw new SlipwayError(
      'InvalidInput',
      `${kind}/${name} exists in resource group ${this.group}, but does not belong to this cluster ${this.record.spec.name}. ` +
        (tagOf(found, TAGS.cluster) === this.record.spec.name
          ? 'If it belongs to a cluster of that name whose record is lost, run slipway adopt -f FILE.'
          : 'Choose another name or resource group.'),
    );
  }

  private async ensure<K extends Kind>({ kind, name, body, mayBorrow }: ResourceOf<K>): Promise<void> {
    if (!body) return;
    const found = await this.settled(kind, name);
    if (found && mayBorrow) return;
    if (found) this.assertOwned(kind, name, found);
    if (found && found.provisioningState !== 'Failed') return;
    // Writing back what is there mends a failed resource and keeps what others have added to it.
    if (found) return this.writeBack(kind, name, found, found as Bodies[K]);
    await this.write(kind, `create ${kind}/${name}`, (options) => this.apis[kind].put(name, body, options));
  }

  private async remove({ kind, name, mayBorrow }: Resource): Promise<string[]> {
    const found = await this.settled(kind, name);
    if (!found) return [];
    if (!isOwned(this.record, found))
      return mayBorrow ? [] : [`${kind}/${name}, which is not this cluster's`];
    // Deleting a group deletes all that is in it, whoever made it.
    const contents = kind === 'resourceGroups' ? await this.contents() : [];
    if (contents.length > 0)
      return [`resource group ${name}, which still holds ${contents.slice(0, 20).join(', ')}`];
    if (kind === 'virtualMachines') {
      const vm = found as Found<typeof kind>;
      await this.writeBack(kind, name, vm, keepingDataDisks(vm));
    }
    await unlessAbsent(
      this.write(kind, `delete ${kind}/${name}`, (options) => this.apis[kind].delete(name, options)),
    );
    // A 404 can also come from the operation's status address, which says nothing of the resource.
    if (await this.settled(kind, name)) throw new Error(`${kind}/${name} is still there after its deletion.`);
    return [];
  }

  /** What is in the group. Its list goes on showing the cluster's own resources for a while after they are gone. */
  private async contents(): Promise<string[]> {
    const { resources } = this.clients.resources;
    for (let polls = 0; ; polls++) {
      const all = await azureList(`resource group ${this.group}`, () =>
        resources.listByResourceGroup(this.group, this.options),
      );
      const foreign = all.filter((resource) => !isOwned(this.record, resource));
      if (foreign.length > 0 || all.length === 0 || polls === POLLS_FOR_LIST_LAG) {
        return (foreign.length > 0 ? foreign : all).map(({ type, name }) => `${type}/${name}`);
      }
      await sleep(this.intervals.pollMs);
    }
  }

  private write(
    kind: Kind,
    attempt: string,
    call: (options: CallOptions) => PromiseLike<unknown>,
  ): Promise<unknown> {
    if (kind !== 'routes') return this.operate(attempt, call);
    const oneAtATime = this.azure.writerOf(`${this.record.id}/routes`);
    return oneAtATime(AsyncResource.bind(() => this.operate(attempt, call)));
  }
}

function unfinished(attempt: string): Obstacle {
  return closed(
    `Azure has taken more than ${OPERATION_LIMIT_MS / 60_000} minutes to ${attempt}.`,
    "Look at the resource's activity log in Azure.",
  );
}
