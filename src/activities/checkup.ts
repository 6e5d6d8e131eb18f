import { createHash } from 'node:crypto';
import type { Checkup } from '../model/checkup';
import { messageOf } from '../model/errors';
import { someOf } from '../model/lists';
import { allows, neededPermissions, PROVIDERS } from '../model/permissions';
import { failed, passed, warning, worstOf } from '../model/preflight/checks';
import type { Finding } from '../model/preflight/checks';
import type { ClusterRecord } from '../model/record';
import type { WrittenSpec } from '../model/spec';
import { writtenSpec } from '../model/spec-schema';
import type { Azure } from './azure/clients';
import { azureCall, unlessAbsent } from './azure/errors';
import { permissionsOn } from './azure/permissions';
import { bareRecord } from './registration';
import type { Services } from './services';

const PATIENCE_MS = 15_000;

/** The base64 of a 2048-bit RSA public key is this long, and Azure takes no smaller one. */
const LEAST_RSA_LENGTH = 372;

/** Stands for a cluster with every default. */
const ANY_CLUSTER = writtenSpec.parse({
  apiVersion: 'slipway/v1',
  name: 'any',
  kubernetes: { version: '1.33.0' },
  azure: { location: 'any' },
  network: { allowedCidrs: ['192.0.2.0/24'] },
});

type Means = Pick<Services, 'azure' | 'ssh' | 'flavors'>;

const inTime = (): { abortSignal: AbortSignal } => ({ abortSignal: AbortSignal.timeout(PATIENCE_MS) });

/** Checks a worker's key and its access to Azure, for a spec or for any cluster. It changes nothing. */
export async function checkWorker(means: Means, spec?: WrittenSpec): Promise<Checkup[]> {
  const key: Checkup = { name: 'ssh-key', ...checkKey(means.ssh.publicKey) };
  let record: ClusterRecord;
  try {
    const { credential, tokenScope } = means.azure.settings;
    await credential.getToken(tokenScope, inTime());
    record = bareRecord(means, spec ?? ANY_CLUSTER, '');
  } catch (error) {
    const remedy =
      "Check AZURE_TENANT_ID, AZURE_CLIENT_ID, AZURE_CLIENT_SECRET and AZURE_SUBSCRIPTION_ID in the worker's environment.";
    return [key, { name: 'azure-credential', ...failed(messageOf(error), remedy) }];
  }
  const unread = (error: unknown): Finding =>
    failed(
      messageOf(error),
      `Check that subscription ${record.subscriptionId} exists, and that the worker's identity has a role in it.`,
    );
  return [
    key,
    { name: 'azure-credential', ...passed(`It gets a token for ${means.azure.settings.endpoint}.`) },
    {
      name: 'azure-permissions',
      ...(await checkPermissions(means.azure, record, spec !== undefined).catch(unread)),
    },
    { name: 'azure-providers', ...(await checkProviders(means.azure, record).catch(unread)) },
  ];
}

function checkKey(publicKey: string): Finding {
  const [type, data = ''] = publicKey.split(' ');
  if (type === 'ssh-rsa' && data.length < LEAST_RSA_LENGTH)
    return failed(
      'It is an RSA key of under 2048 bits, which Azure refuses.',
      "Make another: ssh-keygen -t ed25519 -N ''.",
    );
  const fingerprint = createHash('sha256').update(data, 'base64').digest('base64').replace(/=+$/, '');
  return passed(`It is an ${type} key, SHA256:${fingerprint}. Every worker of a cluster needs the same.`);
}

async function checkPermissions(azure: Azure, record: ClusterRecord, hasSpec: boolean): Promise<Finding> {
  const { resources } = azure.in(record.subscriptionId);
  const group = hasSpec
    ? await unlessAbsent(
        azureCall('read the resource group', () =>
          resources.resourceGroups.get(record.spec.azure.resourceGroup, inTime()),
        ),
      )
    : undefined;
  const needs = neededPermissions(record, group !== undefined);
  const findings = [...new Set(needs.map(({ scope }) => scope))].map(async (scope) => {
    const granted = await permissionsOn(azure, record, scope, inTime());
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

async function checkProviders(azure: Azure, { subscriptionId }: ClusterRecord): Promise<Finding> {
  const { providers } = azure.in(subscriptionId).resources;
  const findings = PROVIDERS.map(async (name) => {
    const { registrationState: state } = await azureCall(`read provider ${name}`, () =>
      providers.get(name, inTime()),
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
