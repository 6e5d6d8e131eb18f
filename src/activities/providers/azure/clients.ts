import { AsyncResource } from 'node:async_hooks';
import { ComputeManagementClient, type VirtualMachine } from '@azure/arm-compute';
import type { ResourceSku } from '@azure/arm-compute';
import { NetworkManagementClient, type NetworkInterface } from '@azure/arm-network';
import { PrivateDnsManagementClient } from '@azure/arm-privatedns';
import { ResourceManagementClient } from '@azure/arm-resources';
import type { HttpClient, PipelinePolicy } from '@azure/core-rest-pipeline';
import type { TokenCredential } from '@azure/identity';
import pLimit from 'p-limit';
import type { BackendPool } from '../../../model/kubernetes/service-balancers';
import type { ImageTraits } from '../../../model/providers/azure/images';
import type { RouteEdit } from '../../../model/providers/azure/network/pod-routes';
import { SharedReads, RecentReads } from '../../runtime/concurrency';
import { withDeadline } from '../../runtime/deadline';
import { currentFence } from '../../runtime/fence';
import type { Clients } from './kinds';
import { pacing, sharedRetryAfter } from './throttling';

export interface AzureSettings {
  credential: TokenCredential;
  /** The default for specs that name no subscription. */
  subscriptionId?: string;
  endpoint: string;
  tokenScope: string;
  /** PEM certificates to trust for the endpoint, in place of the system's. */
  ca?: string;
  /** Sends the SDK's requests, in place of HTTPS. */
  httpClient?: HttpClient;
}

/**
 * Serialises writes to one network resource. Azure accepts one at a time, and rejects concurrent writes.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/request-limits-and-throttling#error-code
 */
export interface Writer {
  inTurn: <T>(write: () => Promise<T>) => Promise<T>;
  /** For a route table: the edits that are waiting to be written. */
  routeEdits: Set<RouteEdit>;
}

function newWriter(): Writer {
  const limit = pLimit(1);
  return { inTurn: (write) => limit(AsyncResource.bind(write)), routeEdits: new Set() };
}

/** Checks the fence. This policy must come after the throttling policies, whose waits can last minutes. */
const FENCE: PipelinePolicy = {
  name: 'fence',
  async sendRequest(request, next) {
    if (request.method !== 'GET') await currentFence()();
    return next(request);
  },
};

/** The SDK repeats a write's headers on its polls and its last read, by when the write has changed the etag. */
const UNCONDITIONAL_READS: PipelinePolicy = {
  name: 'unconditionalReads',
  sendRequest(request, next) {
    if (request.method === 'GET') request.headers.delete('If-Match');
    return next(request);
  },
};

export const CATALOGUE_LIFETIME_MS = 3_600_000;

/** Azure answers every request at once: what takes longer is an operation, which is polled. */
const REQUEST_LIMIT_MS = 60_000;

/** Limits one request, with the token that it may need. The SDK sets no limit of its own. */
const DEADLINE: PipelinePolicy = {
  name: 'deadline',
  sendRequest: (request, next) =>
    withDeadline(
      REQUEST_LIMIT_MS,
      () => new Error(`no answer came in ${REQUEST_LIMIT_MS / 1000} s`),
      () => next(Object.assign(request, { timeout: REQUEST_LIMIT_MS })),
    ),
};

/** The SDK's clients, one set for each subscription. */
export class Azure {
  readonly vmLists = new SharedReads<VirtualMachine[]>();
  readonly nicLists = new SharedReads<NetworkInterface[]>();
  readonly vmStates = new SharedReads<VmStates>();
  readonly vmStatuses = new SharedReads<VirtualMachine[]>();
  readonly backendPools = new SharedReads<BackendPool[]>();

  readonly sizes = new RecentReads<ResourceSku[]>();
  readonly images = new RecentReads<ImageTraits>();
  private readonly clients = new Map<string, Clients>();
  private readonly writers = new Map<string, Writer>();

  constructor(
    readonly settings: AzureSettings,
    private readonly timeScale = 1,
  ) {}

  writerOf(object: string): Writer {
    const writer = this.writers.get(object) ?? newWriter();
    this.writers.set(object, writer);
    return writer;
  }

  in(subscriptionId: string): Clients {
    const clients = this.clients.get(subscriptionId) ?? this.connect(subscriptionId);
    this.clients.set(subscriptionId, clients);
    return clients;
  }

  private connect(subscriptionId: string): Clients {
    const { credential, endpoint, tokenScope, ca, httpClient } = this.settings;
    // Wait for Retry-After both before and after pacing: throttling can begin while a request is being paced, and
    // a request that has waited for Retry-After must still be paced.
    const hold = sharedRetryAfter();
    const policies = [
      hold,
      pacing(this.timeScale),
      { ...hold, name: 'sharedRetryAfterPacing' },
      UNCONDITIONAL_READS,
      FENCE,
      DEADLINE,
    ];
    // Disable the SDK's retries: only Temporal retries.
    const options = {
      endpoint,
      httpClient,
      retryOptions: { maxRetries: 0 },
      additionalPolicies: policies.map((policy) => ({ policy, position: 'perCall' as const })),
      tlsOptions: ca === undefined ? undefined : { ca },
    };
    const olderStyle = { ...options, credentialScopes: tokenScope };
    return {
      compute: new ComputeManagementClient(credential, subscriptionId, {
        ...options,
        credentials: { scopes: [tokenScope] },
      }),
      network: new NetworkManagementClient(credential, subscriptionId, olderStyle),
      privateDns: new PrivateDnsManagementClient(credential, subscriptionId, olderStyle),
      resources: new ResourceManagementClient(credential, subscriptionId, olderStyle),
    };
  }
}

/** The provisioning state of each VM in a group, by its name. */
export type VmStates = Map<string | undefined, string | undefined>;
