import { readFileSync } from 'node:fs';
import path from 'node:path';
import { AzureCliCredential, ClientSecretCredential, DefaultAzureCredential } from '@azure/identity';
import type { TokenCredential } from '@azure/identity';
import { z } from 'zod';
import type { EncryptedStore } from '../activities/backups/archive';
import { folderStore } from '../activities/backups/stores';
import { blobStore } from '../activities/providers/azure/blob-store';
import type { AzureSettings } from '../activities/providers/azure/clients';
import { uiUrlBeside } from '../client/connection';
import { DEFAULT_TASK_QUEUE } from '../model/changes/requests';
import { messageOf, SlipwayError } from '../model/common/errors';
import { numeric, parse } from '../model/common/parse';
import { choice, duration, MAX_TIME_SCALE, milliseconds } from '../model/common/schema-fields';
import { SECRET_PREFIX } from '../model/kubernetes/addons';
import type { Intervals } from '../model/operation/terms';

const LEAST_INTERVAL_MS = 10;

export interface WorkerSettings {
  taskQueue: string;
  sshPrivateKeys: [string, ...string[]];
  proxyUrl?: string;
  mirrorsUrl?: string;
  uiUrl: string;
  logLevel: 'DEBUG' | 'INFO' | 'WARN' | 'ERROR';
  httpAddress?: URL;
  sdkMetricsAddress?: URL;
  secrets: Map<string, string>;
  azure: AzureSettings;
  backupStore?: EncryptedStore;
  intervals: Intervals;
}

const fileContent = z.string().transform((file, context) => {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    context.issues.push({ code: 'custom', input: file, message: messageOf(error) });
    return z.NEVER;
  }
});

const interval = duration
  .transform(milliseconds)
  .refine((ms) => ms >= LEAST_INTERVAL_MS && ms <= 600_000, 'must be between 10ms and 10m');

const webAddress = (protocol: RegExp): z.ZodURL =>
  z
    .url({ protocol })
    .regex(/^[^@]*$/, 'must hold no credentials')
    .overwrite((url) => url.replace(/\/+$/, ''));

const listenAddress = z
  .string()
  .refine(
    (address) => /^([\d.]+|\[[\da-f:]+\]):\d+$/i.test(address) && URL.canParse(`tcp://${address}`),
    'must be ADDRESS:PORT, such as 0.0.0.0:9464',
  )
  .transform((address) => new URL(`tcp://${address}`));

const backupStore = z
  .string()
  .refine(
    (store) => path.isAbsolute(store) || (/^https?:\/\/[^/]+\/[^/?]/.test(store) && URL.canParse(store)),
    "must be a folder's absolute path, or the URL of a container in Azure Blob Storage",
  );

const ageKeys = fileContent
  .transform(
    (content) => content.match(/^\s*AGE-SECRET-KEY-1[0-9A-Z]{58}\s*$/gm)?.map((key) => key.trim()) ?? [],
  )
  .pipe(z.tuple([z.string('holds no key. Make one with: slipway backup-key')], z.string()));

const environment = z.object({
  SLIPWAY_TASK_QUEUE: z.string().default(DEFAULT_TASK_QUEUE),
  SLIPWAY_SSH_KEY_FILE: fileContent,
  SLIPWAY_SSH_OLD_KEY_FILE: fileContent.optional(),
  SLIPWAY_BACKUP_STORE: backupStore.optional(),
  SLIPWAY_BACKUP_KEY_FILE: ageKeys.optional(),
  // Azure allows a sustained 15 polls a minute of a VM's operation status, so the default stays below that.
  // https://learn.microsoft.com/en-us/azure/virtual-machines/compute-throttling-limits
  SLIPWAY_POLL_INTERVAL: interval.prefault('5s'),
  SLIPWAY_RETRY_INTERVAL: interval.prefault('30s'),
  SLIPWAY_HEARTBEAT_TIMEOUT: interval.prefault('10s'),
  SLIPWAY_TIME_SCALE: numeric(z.int().min(1).max(MAX_TIME_SCALE)).default(1),
  SLIPWAY_LOG_LEVEL: choice('DEBUG', 'INFO', 'WARN', 'ERROR').default('INFO'),
  SLIPWAY_HTTP_ADDRESS: listenAddress.optional(),
  SLIPWAY_SDK_METRICS_ADDRESS: listenAddress.optional(),
  SLIPWAY_PROXY_URL: webAddress(/^http$/).optional(),
  SLIPWAY_MIRRORS_URL: webAddress(/^https?$/).optional(),
  SLIPWAY_UI_URL: webAddress(/^https?$/).optional(),
  TEMPORAL_ADDRESS: z.string().optional(),
  SLIPWAY_AZURE_ENDPOINT: z.url().default('https://management.azure.com'),
  SLIPWAY_AZURE_TOKEN_SCOPE: z.string().optional(),
  SLIPWAY_AZURE_CA_FILE: fileContent.optional(),
  AZURE_SUBSCRIPTION_ID: z.guid().optional(),
  AZURE_AUTHORITY_HOST: z.url().optional(),
  AZURE_TOKEN_CREDENTIALS: z.string().optional(),
  AZURE_TENANT_ID: z.string().optional(),
  AZURE_CLIENT_ID: z.string().optional(),
  AZURE_CLIENT_SECRET: z.string().optional(),
});

export function settingsFrom(variables: NodeJS.ProcessEnv): WorkerSettings {
  const given = Object.fromEntries(Object.entries(variables).filter(([, value]) => value !== ''));
  const env = parse(environment, given, "The worker's environment");
  const scaled = (ms: number): number => Math.max(LEAST_INTERVAL_MS, Math.round(ms / env.SLIPWAY_TIME_SCALE));
  const credential = credentialFrom(env);
  return {
    taskQueue: env.SLIPWAY_TASK_QUEUE,
    sshPrivateKeys: [
      env.SLIPWAY_SSH_KEY_FILE,
      ...(env.SLIPWAY_SSH_OLD_KEY_FILE ? [env.SLIPWAY_SSH_OLD_KEY_FILE] : []),
    ],
    proxyUrl: env.SLIPWAY_PROXY_URL,
    mirrorsUrl: env.SLIPWAY_MIRRORS_URL,
    uiUrl: env.SLIPWAY_UI_URL ?? uiUrlBeside(env.TEMPORAL_ADDRESS),
    logLevel: env.SLIPWAY_LOG_LEVEL,
    httpAddress: env.SLIPWAY_HTTP_ADDRESS,
    sdkMetricsAddress: env.SLIPWAY_SDK_METRICS_ADDRESS,
    // Expose only variables with this prefix, or the author of a spec could read the worker's own credentials.
    secrets: new Map(
      Object.entries(given).flatMap(([name, value = '']) =>
        name.startsWith(SECRET_PREFIX) ? [[name.slice(SECRET_PREFIX.length), value] as const] : [],
      ),
    ),
    azure: {
      credential,
      subscriptionId: env.AZURE_SUBSCRIPTION_ID,
      endpoint: env.SLIPWAY_AZURE_ENDPOINT,
      tokenScope: env.SLIPWAY_AZURE_TOKEN_SCOPE ?? new URL('/.default', env.SLIPWAY_AZURE_ENDPOINT).href,
      ca: env.SLIPWAY_AZURE_CA_FILE,
    },
    backupStore: encryptedStoreFrom(env, credential),
    intervals: {
      pollMs: scaled(env.SLIPWAY_POLL_INTERVAL),
      retryMs: scaled(env.SLIPWAY_RETRY_INTERVAL),
      heartbeatTimeoutMs: env.SLIPWAY_HEARTBEAT_TIMEOUT,
      timeScale: env.SLIPWAY_TIME_SCALE,
    },
  };
}

function encryptedStoreFrom(
  env: z.output<typeof environment>,
  credential: TokenCredential,
): EncryptedStore | undefined {
  const { SLIPWAY_BACKUP_STORE: store, SLIPWAY_BACKUP_KEY_FILE: keys } = env;
  if (store === undefined) return undefined;
  if (!keys)
    throw new SlipwayError(
      'InvalidInput',
      'SLIPWAY_BACKUP_STORE is set, so SLIPWAY_BACKUP_KEY_FILE must be too. Make a key with: slipway backup-key',
    );
  return { keys, store: path.isAbsolute(store) ? folderStore(store) : blobStore(new URL(store), credential) };
}

/** If a client secret is set, no other credential is tried: the default chain would contact the metadata address. */
function credentialFrom(env: z.output<typeof environment>): TokenCredential {
  const {
    AZURE_TENANT_ID: tenant,
    AZURE_CLIENT_ID: client,
    AZURE_CLIENT_SECRET: secret,
    SLIPWAY_AZURE_CA_FILE: ca,
  } = env;
  if (secret === undefined)
    return env.AZURE_TOKEN_CREDENTIALS === 'AzureCliCredential'
      ? new AzureCliCredential({ tenantId: tenant })
      : new DefaultAzureCredential();
  if (tenant === undefined || client === undefined) {
    throw new SlipwayError(
      'InvalidInput',
      'AZURE_CLIENT_SECRET is set, so AZURE_TENANT_ID and AZURE_CLIENT_ID must be too.',
    );
  }
  return new ClientSecretCredential(tenant, client, secret, {
    authorityHost: env.AZURE_AUTHORITY_HOST,
    // Instance discovery would ask the public cloud to validate the operator's custom authority.
    disableInstanceDiscovery: env.AZURE_AUTHORITY_HOST !== undefined,
    tlsOptions: ca === undefined ? undefined : { ca },
  });
}
