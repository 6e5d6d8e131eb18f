import mapValues from 'lodash/mapValues';
import memoize from 'lodash/memoize';
import sumBy from 'lodash/sumBy';
import { SlipwayError } from '../common/errors';
import type { Template } from './template';

// Every pool's template repeats the spec's settings, and a rollout plan repeats every template for each hop. Temporal
// refuses a payload over 2 MB, so a large value with templates in it is stored with each of its parts once.

/** Anything smaller is stored as it is, and can be read in Temporal's UI. */
const LARGE_VALUE = 256 * 1024;
const LEAST_PART = 100;
/** Leaves room in one of Temporal's messages for an operation's progress. */
const MOST_CARRIED_KB = 1800;
const PARTS = '$slipwayParts';
const PART = '$slipwayPart';

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

function isTemplate({ size, diskGb, image }: Partial<Template>): boolean {
  return typeof size === 'string' && typeof diskGb === 'number' && typeof image === 'object';
}

/** About how much of `room` a value's JSON would leave. It stops once none is left, so a huge value costs no more. */
function roomAfter(value: unknown, room: number): number {
  if (typeof value !== 'object' || value === null) return room - String(value).length;
  let left = room;
  for (const [key, child] of Object.entries(value)) if (left > 0) left = roomAfter(child, left - key.length);
  return left;
}

/** Only Slipway's own values have templates, so a result that users read is never changed. */
export function withPartsShared(value: unknown): unknown {
  if (!isPlainObject(value) || roomAfter(value, LARGE_VALUE) > 0) return value;

  const indexes = new Map<string, number>();
  const parts: unknown[] = [];
  let hasTemplate = false;
  let isAmbiguous = false;
  const share = memoize((whole: unknown): unknown => {
    hasTemplate ||= isPlainObject(whole) && isTemplate(whole);
    isAmbiguous ||= isPlainObject(whole) && PART in whole;
    const part = mapChildren(whole, share);
    const key = JSON.stringify(part) ?? '';
    if (key.length < LEAST_PART) return part;
    if (!indexes.has(key)) indexes.set(key, parts.push(part) - 1);
    return { [PART]: indexes.get(key) };
  });
  const shared = mapValues(value, share);
  return hasTemplate && !isAmbiguous ? { ...shared, [PARTS]: parts } : value;
}

/** The inverse of `withPartsShared`. */
export function withPartsRestored<T>(value: T): T {
  if (!isPlainObject(value) || !Array.isArray(value[PARTS])) return value;
  const { [PARTS]: shared, ...rest } = value;
  const parts: unknown[] = [];
  const restore = (part: unknown): unknown =>
    isPlainObject(part) && typeof part[PART] === 'number' ? parts[part[PART]] : mapChildren(part, restore);
  // A part refers only to earlier ones.
  for (const part of shared as unknown[]) parts.push(restore(part));
  return restore(rest) as T;
}

/** Refuses an operation that would hang later, when Temporal rejects the values that it carries from run to run. */
export function assertCanCarry(cluster: string, values: object[]): void {
  const bytesOf = (value: object): number =>
    new TextEncoder().encode(JSON.stringify(withPartsShared(value))).length;
  const kilobytes = Math.ceil(sumBy(values, bytesOf) / 1024);
  if (kilobytes > MOST_CARRIED_KB)
    throw new SlipwayError(
      'InvalidInput',
      `The spec of cluster ${cluster}, with the earlier settings that are kept beside it, takes ${kilobytes} KB in Temporal, and the limit is ${MOST_CARRIED_KB} KB. Nothing was changed. Give large manifests by url, or change one large value at a time.`,
    );
}

function mapChildren(value: unknown, change: (child: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((child) => change(child));
  return isPlainObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, child]) => [key, change(child)]))
    : value;
}
