import type { ClusterRecord } from '../../../model/cluster/record';
import { failed, passed, warning, worstOf } from '../../../model/common/checks';
import type { Finding } from '../../../model/common/checks';
import { messageOf, someOf } from '../../../model/common/errors';
import { MFA_REMEDY } from '../../../model/providers/azure/errors';
import { lacksMfa } from '../../../model/providers/azure/login';
import type { Claims } from '../../../model/providers/azure/login';
import { allows, neededPermissions, PROVIDERS } from '../../../model/providers/azure/permissions';
import { regionZones } from '../../../model/providers/azure/sizes';
import type { Checkup } from '../../../model/providers/checkup';
import { placeholderWarning } from '../../../model/spec/network-rules';
import { defaultSpecIn, hasCloudProvider, subscriptionOf } from '../../../model/spec/provider-section';
import type { WrittenSpec } from '../../../model/spec/schema';
import { rememberedSizes } from './catalogue';
import type { Azure } from './clients';
import { azureCall } from './errors';
import { readClaims } from './login';
import { checkIdentity, groupExists, permissionsOn } from './permissions';

const TIMEOUT_MS = 15_000;

const withTimeout = (): { abortSignal: AbortSignal } => ({ abortSignal: AbortSignal.timeout(TIMEOUT_MS) });

export async function checkAccess(
  azure: Azure,
  spec: WrittenSpec | undefined,
  recordOf: (spec: WrittenSpec) => ClusterRecord,
): Promise<Checkup[]> {
  let record: ClusterRecord;
  let claims: Claims;
  try {
    claims = await readClaims(azure, withTimeout());
    record = recordOf(spec ?? defaultSpecIn('any'));
  } catch (error) {
    const remedy =
      "Run az login, or check AZURE_TENANT_ID, AZURE_CLIENT_ID, AZURE_CLIENT_SECRET and AZURE_SUBSCRIPTION_ID in the worker's environment.";
    return [{ name: 'azure-credential', ...failed(messageOf(error), remedy) }];
  }
  const unread = (error: unknown): Finding =>
    failed(
      messageOf(error),
      `Check that subscription ${subscriptionOf(record)} exists, and that the worker's identity has a role in it.`,
    );
  return [
    {
      name: 'azure-credential',
      ...(lacksMfa(claims)
        ? failed(
            'It is the login of a person who did not use MFA, so Azure will refuse every write.',
            MFA_REMEDY,
          )
        : passed(`It gets a token for ${azure.settings.endpoint}.`)),
    },
    {
      name: 'azure-permissions',
      ...(await checkPermissions(azure, record, spec !== undefined).catch(unread)),
    },
    { name: 'azure-providers', ...(await checkProviders(azure, record).catch(unread)) },
    { name: 'spec', ...(spec ? await checkSpec(azure, record).catch(unread) : passed('None was given.')) },
  ];
}

async function checkSpec(azure: Azure, record: ClusterRecord): Promise<Finding> {
  const identity = hasCloudProvider(record.spec) ? await checkIdentity(azure, record, withTimeout()) : [];
  return worstOf(
    [placeholderWarning(record.spec) ?? [], identity].flat(),
    passed('It has no placeholder, and its identity, if any, has its role.'),
  );
}

async function checkPermissions(azure: Azure, record: ClusterRecord, hasSpec: boolean): Promise<Finding> {
  // If the sizes cannot be read, the missing permission for that is reported below.
  const skus = hasSpec ? await rememberedSizes(azure, record).catch(() => []) : [];
  const needs = neededPermissions(record, {
    groupExists: hasSpec && (await groupExists(azure, record, withTimeout())),
    hasZones: skus.length === 0 || regionZones(skus).length > 0,
  });
  const findings = [...new Set(needs.map(({ scope }) => scope))].map(async (scope) => {
    const granted = await permissionsOn(azure, record, scope, withTimeout());
    const lacking = needs.filter((need) => need.scope === scope && !allows(granted, need.action));
    if (lacking.length === 0) return [];
    const evidence = `On ${scope}, it lacks ${someOf(lacking.map(({ action }) => action))}.`;
    const remedy = 'Give it the role in examples/role.json there.';
    return !hasSpec && granted.length > 0
      ? warning(evidence, `${remedy} If it is to work in one existing group, name the spec with -f.`)
      : failed(evidence, remedy);
  });
  return worstOf(
    (await Promise.all(findings)).flat(),
    passed(`It has all ${needs.length} that ${hasSpec ? 'the spec' : 'a cluster with the defaults'} needs.`),
  );
}

async function checkProviders(azure: Azure, record: ClusterRecord): Promise<Finding> {
  const subscriptionId = subscriptionOf(record);
  const { providers } = azure.in(subscriptionId).resources;
  const findings = PROVIDERS.map(async (name) => {
    const { registrationState: state } = await azureCall(`read provider ${name}`, () =>
      providers.get(name, withTimeout()),
    );
    return state === 'Registered'
      ? []
      : failed(
          `${name} is ${state}.`,
          `Run: az provider register --namespace ${name} --subscription ${subscriptionId}`,
        );
  });
  return worstOf((await Promise.all(findings)).flat(), passed(`${PROVIDERS.join(' and ')} are registered.`));
}
