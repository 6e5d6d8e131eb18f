import { z } from 'zod';
import { BACKUP_ID } from '../cluster/backups';
import { backupSource } from '../cluster/origin';
import { CHECKS } from '../common/checks';
import { clusterName, poolName } from '../common/names';
import { duration, milliseconds } from '../common/schema-fields';
import { exactVersion, kubernetesVersion, targetVersion } from '../common/versions';
import { ACCESS_ROLES } from '../kubernetes/access';
import { REBOOT_POLICIES } from '../planner/intent';
import { givenSpec } from '../spec/defaults';
import { masterSettings, poolSettings } from '../spec/rollout-policy';
import { location, machineSize, nodeCount } from '../spec/schema';
import { objectName, workloadName } from '../workload/schema';
import { workloadSpec } from '../workload/spec';

export const DEFAULT_TASK_QUEUE = 'slipway';

const skipChecks = z
  .union([z.literal('all').transform((all) => [all]), z.array(z.enum([...CHECKS, 'all']))], {
    error: `must be "all", or a list of: ${CHECKS.join(', ')}`,
  })
  .default([]);

const NAME_AGAIN = { path: ['confirm'], error: "must equal the cluster's name" };

const nodeNames = z.array(z.string().max(63)).min(1).max(1000);

const replacing = {
  name: clusterName,
  pools: z.array(poolName).min(1).max(200).optional(),
  dryRun: z.boolean().default(false),
  skipChecks,
  rollout: poolSettings.optional(),
  masterRollout: masterSettings.optional(),
  poolConcurrency: z.int().min(1).optional(),
  schedule: z.enum(['sliding', 'batches']).default('sliding'),
};

export const createInput = z.strictObject({
  spec: givenSpec,
  fromBackup: backupSource.optional(),
  keepOnFailure: z.boolean().default(false),
  skipChecks,
});

/** The fields that the upgrades of a cluster and of a fleet have in common. */
export const upgradeFields = {
  ...replacing,
  via: z.array(kubernetesVersion).max(100).optional(),
  etcd: exactVersion.optional(),
};

/** For a run that nobody watches: it keeps to the freezes, and fails where a workload would block it. */
const unattended = z.boolean().default(false);

export const upgradeInput = z
  .strictObject({
    unattended,
    ...upgradeFields,
    version: targetVersion.optional(),
    image: z
      .string()
      .regex(/^(latest|\d+(\.\d+){2})$/, 'must be "latest" or an exact version of the image')
      .optional(),
    nodes: nodeNames.optional(),
    controlPlaneOnly: z.boolean().default(false),
    replaceAll: z.boolean().default(false),
    force: z.boolean().default(false),
    confirm: z.string().optional(),
  })
  .refine(({ name, confirm = name }) => name === confirm, NAME_AGAIN)
  .refine(
    ({ pools, nodes, controlPlaneOnly }) => [pools, nodes, controlPlaneOnly].filter(Boolean).length < 2,
    {
      message: 'give only one of pools, nodes and controlPlaneOnly',
    },
  )
  .transform((input) =>
    input.force ? { ...input, skipChecks: [...input.skipChecks, 'all' as const] } : input,
  );
export const rollbackInput = z.strictObject(replacing);
export const patchInput = z
  .strictObject({
    ...replacing,
    nodes: nodeNames.optional(),
    reboot: z.enum(REBOOT_POLICIES).default('ifNeeded'),
    unattended,
  })
  .refine(({ pools, nodes }) => !pools || !nodes, 'give only one of pools and nodes');
export const scaleInput = z
  .strictObject({
    name: clusterName,
    pool: poolName.optional(),
    count: nodeCount.optional(),
    by: z.int().min(-5000).max(5000).optional(),
    remove: nodeNames.optional(),
    size: machineSize.optional(),
    confirm: z.string().optional(),
    skipChecks,
  })
  .refine(({ name, confirm = name }) => name === confirm, NAME_AGAIN)
  .refine(
    ({ count, by, remove }) => [count, by, remove].filter((given) => given !== undefined).length === 1,
    {
      path: ['count'],
      message: 'give one of count, by and remove',
    },
  )
  .refine(({ size, pool, remove }) => size === undefined || (pool !== undefined && !remove), {
    path: ['size'],
    message: 'is for a new pool, so give its name and its count',
  });

export const stopInput = z
  .strictObject({ name: clusterName, confirm: z.string().optional() })
  .refine(({ name, confirm = name }) => name === confirm, NAME_AGAIN);

export const applyInput = z
  .strictObject({
    spec: givenSpec,
    dryRun: z.boolean().default(false),
    confirm: z.string().optional(),
    skipChecks,
  })
  .refine(({ spec, confirm = spec.name }) => spec.name === confirm, NAME_AGAIN);

export const restoreInput = z
  .strictObject({
    name: clusterName,
    confirm: z.string(NAME_AGAIN.error).optional(),
    dryRun: z.boolean().default(false),
    backup: z.string().regex(BACKUP_ID, 'must be an ID from slipway backups').optional(),
    spec: givenSpec.optional(),
    skipChecks,
  })
  .refine(({ name, spec }) => name === (spec?.name ?? name), { ...NAME_AGAIN, path: ['spec', 'name'] })
  .refine(({ name, dryRun, confirm = dryRun && name }) => name === confirm, NAME_AGAIN);

export const confirmDeadInput = z.strictObject({ name: clusterName, node: z.string().min(1).max(63) });

export const adoptInput = z.strictObject({
  spec: givenSpec,
  takeOver: z.boolean().default(false),
  skipChecks,
});

export const releaseInput = z
  .strictObject({ name: clusterName, confirm: z.string(NAME_AGAIN.error) })
  .refine(({ name, confirm }) => name === confirm, NAME_AGAIN);

export const doctorInput = z.strictObject({ spec: givenSpec.optional() }).prefault({});

export const sizesInput = z.strictObject({ location, subscriptionId: z.guid().optional() });

export const verifyInput = z.strictObject({
  name: clusterName,
  image: z
    .string()
    .regex(/^\w[\w.:/@-]{0,500}$/, 'must be the name of a container image')
    .optional(),
});

export const deleteInput = z
  .strictObject({
    name: clusterName,
    confirm: z.string().optional(),
    dryRun: z.boolean().default(false),
    deleteDisks: z.boolean().default(false),
    deleteTakenOver: z.boolean().default(false),
  })
  .refine(({ name, dryRun, confirm = dryRun && name }) => name === confirm, NAME_AGAIN);

export const deployInput = z.strictObject({ name: clusterName, workload: workloadSpec });
export const undeployInput = z.strictObject({
  name: clusterName,
  workload: workloadName,
  namespace: objectName.default('default'),
});

/** The input of the workflows that need only the cluster's name. */
export const nameInput = z.strictObject({ name: clusterName });

export const backupInput = z.strictObject({ name: clusterName, newStore: z.boolean().default(false) });

export const backupsInput = z.strictObject({ name: clusterName, all: z.boolean().default(false) });

export const certificateInput = z.strictObject({
  name: clusterName,
  request: z
    .string()
    .regex(
      /^-----BEGIN CERTIFICATE REQUEST-----[\w\s+/=]+-----END CERTIFICATE REQUEST-----\s*$/,
      'must be a PEM certificate request',
    ),
  ttl: duration
    .refine(
      (ttl) => milliseconds(ttl) >= milliseconds('10m') && milliseconds(ttl) <= milliseconds('7d'),
      'must be between 10m and 7d',
    )
    .default('8h'),
  role: z.enum(ACCESS_ROLES, `must be one of: ${ACCESS_ROLES.join(', ')}`).default('admin'),
});

export const userName = z
  .string()
  .regex(/^(?! )\P{C}{1,100}(?<! )$/u, 'must be a name of up to 100 characters');
export const revokeInput = z.strictObject({ name: clusterName, user: userName });

export const forceInput = z
  .strictObject({
    node: z.string().max(63).optional(),
    all: z.boolean().optional(),
    check: z.enum(CHECKS).optional(),
    loseData: z.boolean().optional(),
  })
  .refine(
    ({ node, all, check }) => [node !== undefined, all, check].filter(Boolean).length < 2,
    'give only one of node, all and check',
  )
  .refine(({ node, loseData }) => node !== undefined || !loseData, 'loseData needs the name of a node');

export type CreateInput = z.input<typeof createInput>;
export type UpgradeInput = z.input<typeof upgradeInput>;
export type RollbackInput = z.input<typeof rollbackInput>;
export type PatchInput = z.input<typeof patchInput>;
export type ScaleInput = z.input<typeof scaleInput>;
export type StopInput = z.input<typeof stopInput>;
export type DeleteInput = z.input<typeof deleteInput>;
export type ApplyInput = z.input<typeof applyInput>;
export type RestoreInput = z.input<typeof restoreInput>;
export type ConfirmDeadInput = z.input<typeof confirmDeadInput>;
export type AdoptInput = z.input<typeof adoptInput>;
export type ReleaseInput = z.input<typeof releaseInput>;
export type DeployInput = z.input<typeof deployInput>;
export type UndeployInput = z.input<typeof undeployInput>;
export type DoctorInput = NonNullable<z.input<typeof doctorInput>>;
export type SizesInput = z.input<typeof sizesInput>;
export type VerifyInput = z.input<typeof verifyInput>;
export type NameInput = z.input<typeof nameInput>;
export type BackupInput = z.input<typeof backupInput>;
export type BackupsInput = z.input<typeof backupsInput>;
export type CertificateInput = z.input<typeof certificateInput>;
export type RevokeInput = z.input<typeof revokeInput>;
export type ForceInput = z.input<typeof forceInput>;

export type UpgradeRequest = z.output<typeof upgradeInput>;
export type PatchRequest = z.output<typeof patchInput>;
export type CertificateRequest = z.output<typeof certificateInput>;
export type ScaleRequest = z.output<typeof scaleInput>;
export type RestoreRequest = z.output<typeof restoreInput>;
export type ApplyRequest = z.output<typeof applyInput>;

/** The request for an operation that rolls through a cluster's nodes, with defaults filled in. */
export type RolloutRequest =
  | ({ type: 'upgrade' } & UpgradeRequest)
  | ({ type: 'rollback' } & z.output<typeof rollbackInput>)
  | ({ type: 'patch' } & PatchRequest);

/** The parts of a kubeconfig that are not secret. */
export interface ClusterAccess {
  server: string;
  /** The address at which a tunnel reaches the API, and therefore the name to expect in the API's certificate. */
  internalAddress: string;
  /** `server` is one of the masters, whose certificate may be older than its address. */
  isServerAMaster?: boolean;
  authority: string;
  certificate: string;
}
