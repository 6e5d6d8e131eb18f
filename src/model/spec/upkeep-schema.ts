import { z } from 'zod';
import { numeric } from '../common/parse';
import { choice, duration, milliseconds, secretName, switchable } from '../common/schema-fields';
import { amount } from './rollout-policy';

export const DAYS = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'] as const;

function lasting(least: string, most: string): z.ZodString {
  const isWithin = (text: string): boolean =>
    !(milliseconds(text) < milliseconds(least) || milliseconds(text) > milliseconds(most));
  return duration.refine(isWithin, `must be between ${least} and ${most}`);
}

export const backups = z
  .strictObject({
    every: z
      .union([z.literal('never'), lasting('10m', '30d')], { error: 'must be never, or between 10m and 30d' })
      .default('24h')
      .describe('Between two scheduled [backups](recovery.md), from `10m` to `30d`; or `never`'),
    keep: numeric(z.int().min(1).max(1000))
      .default(14)
      .describe('How many to keep of each kind: scheduled, manual, and before an upgrade'),
  })
  .prefault({});

export const autoRepair = switchable(
  z.strictObject({
    after: lasting('1m', '1d').default('10m').describe('How long a node must stay unhealthy'),
    maxUnhealthy: amount
      .default('20%')
      .describe('With more unhealthy nodes than this, none is replaced. A percentage is rounded up'),
  }),
).describe('`true`, or the terms, to have [unhealthy nodes replaced](upkeep.md#auto-repair)');

const poolSize = numeric(z.int().min(0).max(5000));

export const autoscaling = z
  .strictObject({
    min: poolSize.describe('The fewest nodes, which may be 0'),
    max: poolSize.describe('The most nodes'),
  })
  .refine(({ min, max }) => min <= max, { path: ['max'], error: 'must not be less than min' })
  .optional()
  .describe('The range in which the pool [grows and shrinks](autoscaling.md) with its pods');

export type Autoscaling = NonNullable<z.output<typeof autoscaling>>;

export function withinRange(count: number, range?: Autoscaling): number {
  return range ? Math.min(range.max, Math.max(range.min, count)) : count;
}

const moment = z.union(
  [z.iso.date(), z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })],
  'must be a day in UTC such as 2027-12-20, or a time with its offset such as 2027-12-20T18:00+01:00',
);

/** The instants between which a freeze holds. A `to` that is a day includes that day. */
export function spanOf({ from, to }: { from: string; to: string }): [number, number] {
  return [Date.parse(from), Date.parse(to) + (to.includes('T') ? 0 : milliseconds('1d'))];
}

const freeze = z
  .strictObject({
    from: moment.describe('A day in UTC, or a time with its offset'),
    to: moment.describe('The same. A day is included'),
  })
  .refine((given) => !(spanOf(given)[0] >= spanOf(given)[1]), { path: ['to'], error: 'must be after from' });

export const autoUpgrade = z
  .strictObject({
    kubernetes: choice('none', 'patch', 'stable')
      .default('none')
      .describe("`patch` takes the newest patch of each pool's minor, and `stable` the next minor too"),
    os: choice('none', 'image', 'packages')
      .default('none')
      .describe('`image` replaces the nodes for each new image, and `packages` patches them once a week'),
    minimumAge: lasting('0s', '90d')
      .default('7d')
      .describe('How long ago Slipway must first have seen a release or an image'),
    freezes: z.array(freeze).max(50).default([]).describe('Up to 50 periods without automatic upgrades'),
  })
  .optional()
  .describe('Has the cluster [upgraded with nobody asking](upkeep.md#automatic-upgrades)');

export type AutoUpgrade = NonNullable<z.output<typeof autoUpgrade>>;

export const EVENTS = [
  'started',
  'blocked',
  'waiting',
  'finished',
  'upgrade-rejected',
  'backup-failing',
  'repair-standing-down',
  'certificate-expiring',
  'support-ending',
] as const;

const webhook = z
  .strictObject({
    url: secretName.describe("The name of the worker's secret that holds the URL"),
    format: choice('json', 'slack', 'teams').default('json').describe('`json`, `slack` or `teams`'),
    signingKey: secretName
      .optional()
      .describe("The name of the worker's secret that signs each message. Required for `json`"),
    events: z
      .array(choice(...EVENTS))
      .min(1)
      .max(EVENTS.length)
      .optional()
      .describe('Default: all'),
  })
  .refine(({ format, signingKey }) => format !== 'json' || signingKey, {
    path: ['signingKey'],
    error: 'is required for the format json, so that the receiver can tell who has sent a message',
  });

export const notifications = z
  .array(webhook)
  .max(10)
  .optional()
  .describe('Up to 10 [webhooks](notifications.md) that are told what happens');

export type Webhook = z.output<typeof webhook>;

const day = z
  .preprocess(
    (given: string) =>
      DAYS.find((name) => name.slice(0, 3).toLowerCase() === `${given}`.toLowerCase()) ?? given,
    choice(...DAYS),
  )
  .meta({ type: 'string' });

/**
 * Accepts only UTC and Area/City names. Some versions of Node also accept an offset or an abbreviation, which
 * would not follow daylight saving time as the user expects.
 */
function isTimeZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return /^utc$|^[a-z]+\//i.test(timeZone);
  } catch {
    return false;
  }
}

const START = 'must be a time of day in quotes, from "00:00" to "23:59"';

const maintenanceWindow = z.strictObject({
  days: z
    .array(day)
    .min(1)
    .max(DAYS.length)
    .optional()
    .describe('On which it opens, as `Saturday` or `sat`. Default: every day'),
  start: z
    .string({ error: (issue) => (issue.input === undefined ? undefined : START) })
    .regex(/^([01]?\d|2[0-3]):[0-5]\d$/, START)
    .overwrite((time) => time.padStart(5, '0'))
    .describe('When it opens, as `22:00`'),
  duration: lasting('1m', '7d').describe('How long it stays open, from `1m` to `7d`'),
  timeZone: z
    .string()
    .refine(isTimeZone, 'must be UTC, or a name from the time zone database such as Europe/Berlin')
    .describe('Such as `Europe/Berlin`, or `UTC`'),
});

export const maintenanceWindows = z
  .array(maintenanceWindow)
  .max(20)
  .default([])
  .describe(
    'Up to 20 [windows](upkeep.md#maintenance-windows), outside which no upgrade, rollback, apply or scale removes a node in service',
  );

export type MaintenanceWindow = z.output<typeof maintenanceWindow>;
