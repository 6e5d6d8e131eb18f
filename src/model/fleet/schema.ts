import { z } from 'zod';
import { upgradeFields } from '../changes/requests';
import { clusterName } from '../common/names';
import { numeric } from '../common/parse';
import { duration, flag, repeats } from '../common/schema-fields';
import { targetVersion } from '../common/versions';

const MAX_CLUSTERS = 1000;
const MAX_STAGES = 50;

const concurrency = numeric(z.int().min(1).max(100));

const stage = z.strictObject({
  name: clusterName.optional(),
  clusters: z.array(clusterName).min(1).max(MAX_CLUSTERS),
  concurrency: concurrency.optional(),
  soak: duration.optional(),
  approval: flag.optional(),
});

const { via, etcd, skipChecks, rollout, masterRollout, poolConcurrency, schedule } = upgradeFields;

/** What a fleet is upgraded to. It is made exact once, so that the last stage gets what the first has tried. */
export type FleetTarget = Pick<FleetRequest, 'version' | 'image' | 'via'>;
export const fleetInput = z
  .strictObject({
    version: z
      .union(
        [z.literal('latest'), targetVersion],
        'must be latest, a minor in quotes such as "1.34", or an exact version',
      )
      .optional(),
    image: z
      .string()
      .regex(/^(latest|\d+(\.\d+){2})$/, 'must be latest, or an exact version of the image')
      .optional(),
    controlPlaneOnly: flag.default(false),
    replaceAll: flag.default(false),
    ...{ via, etcd, skipChecks, rollout, masterRollout, poolConcurrency, schedule },
    stages: z.array(stage).min(1).max(MAX_STAGES),
    concurrency: concurrency.default(1),
    soak: duration.default('0s'),
    approval: flag.default(false),
  })
  .superRefine(({ stages }, context) => {
    const places = stages.flatMap(({ clusters }, index) =>
      clusters.map((name, place) => ({ name, path: ['stages', index, 'clusters', place] })),
    );
    const problems =
      places.length > MAX_CLUSTERS
        ? [{ path: ['stages'], message: `are over the limit of ${MAX_CLUSTERS} clusters` }]
        : [
            places,
            stages.map((each, index) => ({ name: nameOf(each, index), path: ['stages', index] })),
          ].flatMap((named) =>
            repeats(
              named,
              ({ name }) => name,
              ({ name, path }) => ({ path, message: `${name} is listed twice` }),
            ),
          );
    for (const problem of problems) context.addIssue({ code: 'custom', ...problem });
  });

export const approveInput = z.strictObject({ stage: z.string().optional() });
export const fleetScope = z.strictObject({ cluster: z.string().optional() });

export type FleetInput = z.input<typeof fleetInput>;
export type FleetRequest = z.output<typeof fleetInput>;
export type ApproveInput = z.input<typeof approveInput>;
export type FleetScope = z.input<typeof fleetScope>;

/** A stage with its defaults. `approval` comes before it, and `soak` after it. */
export type FleetStage = Required<z.output<typeof stage>>;

function nameOf({ name }: { name?: string }, index: number): string {
  return name ?? `stage-${index + 1}`;
}

export function stagesOf({ stages, concurrency, soak, approval }: FleetRequest): FleetStage[] {
  return stages.map((each, index) => ({
    name: nameOf(each, index),
    clusters: each.clusters,
    concurrency: each.concurrency ?? concurrency,
    soak: each.soak ?? soak,
    approval: each.approval ?? (approval && index > 0),
  }));
}
