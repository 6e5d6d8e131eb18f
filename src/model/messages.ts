import { z } from 'zod';
import { duration, milliseconds } from './duration';
import { clusterName, poolName } from './names';
import { clusterSpec, nodeCount } from './spec';
import { kubernetesVersion } from './versions';

export const DEFAULT_TASK_QUEUE = 'slipway';

export const SIGNALS = { pause: 'pause', resume: 'resume', force: 'force', report: 'reportNode' } as const;
export const QUERIES = { progress: 'progress', record: 'record' } as const;
export const UPDATES = { claim: 'claim', amend: 'amend', release: 'release' } as const;

export const createInput = z.strictObject({ spec: clusterSpec, keepOnFailure: z.boolean().default(false) });
export const upgradeInput = z.strictObject({ name: clusterName, version: kubernetesVersion.optional() });
export const scaleInput = z.strictObject({ name: clusterName, pool: poolName.optional(), count: nodeCount });
export const deleteInput = z
  .strictObject({ name: clusterName, confirm: z.string() })
  .refine(({ name, confirm }) => name === confirm, {
    path: ['confirm'],
    message: "must be the cluster's name again",
  });
export const statusInput = z.strictObject({ name: clusterName });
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
});
export const forceInput = z
  .strictObject({ node: z.string().optional(), all: z.boolean().optional() })
  .refine(({ node, all }) => node === undefined || !all, 'give either node or all, not both');

export type CreateInput = z.input<typeof createInput>;
export type UpgradeInput = z.input<typeof upgradeInput>;
export type ScaleInput = z.input<typeof scaleInput>;
export type DeleteInput = z.input<typeof deleteInput>;
export type StatusInput = z.input<typeof statusInput>;
export type CertificateInput = z.input<typeof certificateInput>;
export type ForceInput = z.input<typeof forceInput>;

/** The public half of a kubeconfig. */
export interface ClusterAccess {
  server: string;
  authority: string;
  certificate: string;
}
