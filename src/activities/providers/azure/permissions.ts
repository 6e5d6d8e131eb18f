import { createPipelineRequest, RestError } from '@azure/core-rest-pipeline';
import type { ClusterRecord } from '../../../model/cluster/record';
import { warning } from '../../../model/common/checks';
import type { Finding } from '../../../model/common/checks';
import { idOf } from '../../../model/providers/azure/graph';
import { readsEverything } from '../../../model/providers/azure/permissions';
import type { Permission } from '../../../model/providers/azure/permissions';
import { identityRights } from '../../../model/providers/azure/preflight/identity';
import type { Assignment } from '../../../model/providers/azure/preflight/identity';
import { azureOf, subscriptionOf } from '../../../model/spec/provider-section';
import type { Azure } from './clients';
import { azureCall, AzureError, unlessAbsent } from './errors';
import type { ResourceClient } from './resource-client';

// The SDK packages that Slipway uses have no calls for identities and roles.
const AUTHORIZATION = 'providers/Microsoft.Authorization';
const AUTHORIZATION_API = 'api-version=2022-04-01';
const IDENTITY_API = 'api-version=2023-01-31';

type Options = { abortSignal: AbortSignal };

async function read<T>(
  azure: Azure,
  record: ClusterRecord,
  path: string,
  { abortSignal }: Options,
): Promise<T> {
  const url = new URL(path, azure.settings.endpoint).href;
  const { status, bodyAsText } = await azure
    .in(subscriptionOf(record))
    .resources.sendRequest(createPipelineRequest({ url, abortSignal }));
  if (status === 200) return JSON.parse(bodyAsText ?? '') as T;
  const [, code] = /"code":\s*"(\w+)"/.exec(bodyAsText ?? '') ?? [];
  throw new RestError(bodyAsText ?? '', { statusCode: status, code });
}

async function list<T>(azure: Azure, record: ClusterRecord, path: string, options: Options): Promise<T[]> {
  const { value, nextLink } = await read<{ value: T[]; nextLink?: string }>(azure, record, path, options);
  return nextLink ? [...value, ...(await list<T>(azure, record, nextLink, options))] : value;
}

/** Lists what the worker's roles allow on a scope. */
export function permissionsOn(
  azure: Azure,
  record: ClusterRecord,
  scope: string,
  options: Options,
): Promise<Permission[]> {
  return azureCall(`list the permissions on ${scope}`, () =>
    list<Permission>(azure, record, `${scope}/${AUTHORIZATION}/permissions?${AUTHORIZATION_API}`, options),
  );
}

/**
 * The roles of the cluster's identity, those of its groups included. Undefined if it does not exist.
 * @see https://learn.microsoft.com/en-us/azure/role-based-access-control/role-assignments-list-rest
 */
async function identityRoles(
  azure: Azure,
  record: ClusterRecord,
  options: Options,
): Promise<Assignment[] | undefined> {
  type With<Properties> = { properties: Properties };
  const identity = await unlessAbsent(
    azureCall('read the identity', () =>
      read<With<{ principalId: string }>>(
        azure,
        record,
        `${azureOf(record.spec).identity}?${IDENTITY_API}`,
        options,
      ),
    ),
  );
  if (!identity) return undefined;
  const filter = `$filter=assignedTo('${identity.properties.principalId}')`;
  const path = `/subscriptions/${subscriptionOf(record)}/${AUTHORIZATION}/roleAssignments?${AUTHORIZATION_API}&${filter}`;
  return azureCall("read the identity's roles", async () => {
    const assigned = await list<With<{ scope: string; roleDefinitionId: string }>>(
      azure,
      record,
      path,
      options,
    );
    return Promise.all(
      assigned.map(async ({ properties: { scope, roleDefinitionId } }) => {
        const role = await read<With<{ permissions: Permission[] }>>(
          azure,
          record,
          `${roleDefinitionId}?${AUTHORIZATION_API}`,
          options,
        );
        return { scope, permissions: role.properties.permissions };
      }),
    );
  });
}

export async function groupExists(
  azure: Azure,
  record: ClusterRecord,
  { abortSignal }: Options,
): Promise<boolean> {
  const { resourceGroups } = azure.in(subscriptionOf(record)).resources;
  const reading = azureCall('read the resource group', () =>
    resourceGroups.get(azureOf(record.spec).resourceGroup, { abortSignal }),
  );
  return (await unlessAbsent(reading)) !== undefined;
}

/** Checks that the cloud provider could do its work with the cluster's identity. */
export async function checkIdentity(azure: Azure, record: ClusterRecord, options: Options): Promise<Finding> {
  try {
    return identityRights(
      record,
      await identityRoles(azure, record, options),
      await groupExists(azure, record, options),
    );
  } catch (error) {
    if (!(error instanceof AzureError && error.status === 403)) throw error;
    return warning(
      "The worker may not read the identity's roles.",
      'Make sure that it has the role in examples/cloud-provider-role.json.',
    );
  }
}

/** Whether the worker may read every type of resource in the cluster's group, so that its listing is complete. */
export async function seesWholeGroup({ azure, record, group, options }: ResourceClient): Promise<boolean> {
  const scope = idOf(record, { kind: 'resourceGroups', name: group });
  try {
    return readsEverything(await permissionsOn(azure, record, scope, options));
  } catch (error) {
    if (error instanceof AzureError && error.status === 403) return false;
    throw error;
  }
}
