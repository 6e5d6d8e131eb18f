import { ComputeManagementClient } from '@azure/arm-compute';
import { NetworkManagementClient } from '@azure/arm-network';
import { PrivateDnsManagementClient } from '@azure/arm-privatedns';
import { ResourceManagementClient } from '@azure/arm-resources';
import type { TokenCredential } from '@azure/identity';
import pLimit from 'p-limit';
import { sharedRetryAfter } from './throttling';

export interface AzureSettings {
  credential: TokenCredential;
  /** For specs that name no subscription. */
  subscriptionId?: string;
  endpoint: string;
  tokenScope: string;
  /** PEM certificates to trust for the endpoint, in place of the system's. */
  ca?: string;
}

export interface Clients {
  compute: ComputeManagementClient;
  network: NetworkManagementClient;
  privateDns: PrivateDnsManagementClient;
  resources: ResourceManagementClient;
}

/** The SDK's clients, one set for each subscription. */
export class Azure {
  private readonly clients = new Map<string, Clients>();
  private readonly writers = new Map<string, pLimit.Limit>();

  constructor(readonly settings: AzureSettings) {}

  /** The queue of writes to one network object. Azure takes one at a time, and answers the others with errors. */
  writerOf(object: string): pLimit.Limit {
    const writer = this.writers.get(object) ?? pLimit(1);
    this.writers.set(object, writer);
    return writer;
  }

  in(subscriptionId: string): Clients {
    const { credential, endpoint, tokenScope, ca } = this.settings;
    // Temporal is the one retry layer.
    const options = {
      endpoint,
      retryOptions: { maxRetries: 0 },
      additionalPolicies: [{ policy: sharedRetryAfter(), position: 'perCall' as const }],
      tlsOptions: ca === undefined ? undefined : { ca },
    };
    const olderStyle = { ...options, credentialScopes: tokenScope };
    const clients = this.clients.get(subscriptionId) ?? {
      compute: new ComputeManagementClient(credential, subscriptionId, {
        ...options,
        credentials: { scopes: [tokenScope] },
      }),
      network: new NetworkManagementClient(credential, subscriptionId, olderStyle),
      privateDns: new PrivateDnsManagementClient(credential, subscriptionId, olderStyle),
      resources: new ResourceManagementClient(credential, subscriptionId, olderStyle),
    };
    this.clients.set(subscriptionId, clients);
    return clients;
  }
}
