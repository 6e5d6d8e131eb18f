import type { GenericResourceExpanded } from '@azure/arm-resources';
import { cancellationSignal } from '@temporalio/activity';
import type { ClusterRecord } from '../../../model/cluster/record';
import { unrecognised } from '../../../model/cluster/removal';
import { Blocked, SlipwayError } from '../../../model/common/errors';
import { closed } from '../../../model/common/obstacle';
import type { Obstacle } from '../../../model/common/obstacle';
import type { Intervals } from '../../../model/operation/terms';
import { idOf, placeOf, titleOf } from '../../../model/providers/azure/graph';
import type { Bodies, Found, Kind, Ref } from '../../../model/providers/azure/graph';
import {
  isOnlyInstallingExtension,
  untaggedMachine,
  untaggedNode,
} from '../../../model/providers/azure/node-graph';
import {
  hasTags,
  isOwned,
  isOwnedByWorkloads,
  tagOf,
  TAGS,
  unmarked,
} from '../../../model/providers/azure/tags';
import { azureOf, subscriptionOf } from '../../../model/spec/provider-section';
import { showingWait } from '../../runtime/reports';
import { untilOpen, waitUpTo } from '../../runtime/wait';
import type { Azure, Writer } from './clients';
import { azureCall, azureList, unlessAbsent } from './errors';
import { apiFor, writable } from './kinds';
import type { CallOptions, Clients, KindApi } from './kinds';

const UNDER_WAY = new Set(['Creating', 'Updating', 'Deleting']);
const OPERATION_LIMIT_MS = 15 * 60_000;
/** Nearly every operation ends sooner, and its step already shows in the progress. */
const QUIET_OPERATION_MS = 3 * 60_000;

/** Reads and writes single Azure resources for one cluster. It changes only resources that the cluster owns. */
export class ResourceClient {
  readonly clients: Clients;
  readonly group: string;

  constructor(
    readonly azure: Azure,
    readonly record: ClusterRecord,
    readonly intervals: Intervals,
  ) {
    this.clients = azure.in(subscriptionOf(record));
    this.group = azureOf(record.spec).resourceGroup;
  }

  get options(): CallOptions {
    return { abortSignal: cancellationSignal(), updateIntervalInMs: this.intervals.pollMs };
  }

  get<K extends Kind>(ref: Ref<K>, options = this.options): Promise<Found<K> | undefined> {
    return unlessAbsent(azureCall(`read ${titleOf(ref)}`, () => this.api(ref).get(options)));
  }

  /** Lists everything in the cluster's resource group. The list can lag. */
  listGroup(): Promise<GenericResourceExpanded[]> {
    return azureList(`resource group ${this.group}`, () =>
      this.clients.resources.resources.listByResourceGroup(this.group, this.options),
    );
  }

  /** Reads a resource after any operation on it has ended, including one that a dead worker started. */
  async settled<K extends Kind>(ref: Ref<K>): Promise<Found<K> | undefined> {
    let found: Found<K> | undefined;
    await untilOpen(
      async () => {
        found = await this.get(ref);
        const isBusy =
          UNDER_WAY.has(found?.provisioningState ?? '') &&
          !(ref.kind === 'virtualMachines' && isOnlyInstallingExtension(found as Found<'virtualMachines'>));
        return isBusy ? slow(`finish with ${titleOf(ref)}`) : 'open';
      },
      waitUpTo(this.intervals, OPERATION_LIMIT_MS),
    );
    return found;
  }

  /** Runs a long-running operation. If Azure does not finish in time, this blocks, and the retry waits for it. */
  async operate<T>(attempt: string, call: (options: CallOptions) => PromiseLike<T>): Promise<T> {
    const overdue = new AbortController();
    const timer = setTimeout(() => overdue.abort(), waitUpTo(this.intervals, OPERATION_LIMIT_MS).timeoutMs);
    const abortSignal = AbortSignal.any([cancellationSignal(), overdue.signal]);
    try {
      return await showingWait(slow(attempt), QUIET_OPERATION_MS, () =>
        azureCall(attempt, () => call({ ...this.options, abortSignal })),
      );
    } catch (error) {
      throw overdue.signal.aborted ? new Blocked(slow(attempt)) : error;
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * Changes part of a resource. A PUT replaces the whole resource, so `If-Match` makes it fail if anyone else has
   * written since the read.
   * @see https://github.com/Azure/azure-resource-manager-rpc/blob/master/v1.0/Addendum.md
   */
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
    if (node) throw new Blocked(unrecognised([untaggedMachine(this.record, node)]));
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

  protected api<K extends Kind>(ref: Ref<K>): KindApi<K> {
    const { subscriptionId, resourceGroup } = placeOf(this.record, ref);
    return apiFor(this.azure.in(subscriptionId), resourceGroup, ref);
  }

  protected async writeBack<K extends Kind>(ref: Ref<K>, found: Found<K>, body?: Bodies[K]): Promise<void> {
    if (!body) return;
    const headers = { 'If-Match': found.etag ?? '*' };
    // The network client reads `customHeaders`, and the compute client reads `headers`.
    const conditional = { requestOptions: { customHeaders: headers, headers } };
    await this.operate(`update ${titleOf(ref)}`, (options) =>
      this.api(ref).put(writable(body), { ...options, ...conditional }),
    );
  }
}

function slow(attempt: string): Obstacle {
  return closed(
    `Azure is taking unusually long to ${attempt}.`,
    "Look at the resource's activity log in Azure.",
  );
}
