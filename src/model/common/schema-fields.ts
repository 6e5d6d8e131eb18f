import ms from 'ms';
import { z } from 'zod';
import type { Problem } from './parse';

export const labelKey = z
  .string()
  .regex(
    /^((?=[^/]{1,253}\/)[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/,
    'is not a valid key',
  )
  .refine((key) => !key.startsWith('slipway/'), 'the prefix slipway/ is reserved');
export const labelValue = z
  .string()
  .regex(/^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/, 'must be up to 63 letters, digits, "-", "_" and "."');

export const secretName = z
  .string()
  .regex(/^[A-Z0-9_]{1,100}$/, 'must name a secret of the worker: NAME, for SLIPWAY_SECRET_NAME');

export function withUnixLines(text: string): string {
  return text.replaceAll('\r\n', '\n');
}

export const overrides = z.record(z.string(), z.json()).default({});

export function publicUrl(protocol: RegExp, error: string): z.ZodURL {
  return z
    .url({ protocol, error })
    .regex(/^[^@?#\s]*$/, 'must hold no credentials, query or spaces: the spec is not secret')
    .overwrite((url) => url.replace(/\/+$/, ''));
}

export const webUrl = publicUrl(/^https?$/, 'must be an http or https URL');

/** An optional section of a spec, which `true` turns on with its defaults. */
export function switchable<S extends z.ZodObject>(
  terms: S,
): z.ZodOptional<z.ZodType<z.output<S> | undefined, boolean | z.input<S>>> {
  const expand = (given: boolean | z.input<S>): unknown =>
    asFlag(given) === true ? {} : asFlag(given) === false ? undefined : given;
  return z
    .preprocess(expand, terms.optional())
    .optional()
    .meta({ type: ['boolean', 'object'], default: false });
}

/** A section that `false` turns off, where leaving it out means a default. */
export function orFalse<S extends z.ZodObject>(
  section: S,
  error: string,
): z.ZodType<z.output<S> | false, z.input<S> | false> {
  return z.preprocess(
    (given: z.input<S> | false) => asFlag(given),
    z.union([section, z.literal(false)], error),
  );
}

/**
 * Text that may arrive as an integer or a boolean, because it was not quoted in YAML. Fractions are refused:
 * parsing has already turned 1.10 into 1.1.
 */
export function textual<S extends z.ZodType<string>>(
  text: S,
): z.ZodType<z.output<S>, string | number | boolean> {
  const asText = (given: string | number | boolean): unknown =>
    typeof given === 'boolean' || Number.isSafeInteger(given) ? String(given) : given;
  return z.preprocess(asText, text).meta({ type: ['string', 'number', 'boolean'] });
}

/** One of the given words, in upper or lower case. */
export function choice<const T extends string>(...words: [T, ...T[]]): z.ZodType<T, T> {
  const spelt = (given: T): unknown =>
    words.find((word) => typeof given === 'string' && word.toLowerCase() === given.toLowerCase()) ?? given;
  const error = ({ input }: { input: unknown }): string | undefined =>
    input === undefined ? undefined : `must be one of: ${words.join(', ')}`;
  return z.preprocess(spelt, z.enum(words, { error }));
}

const spokenFlag = z.stringbool();

/** Accepts booleans written as text, because YAML 1.1 has `yes` and `no`, and templates quote everything. */
function asFlag<T>(given: T): T | boolean {
  return typeof given === 'string' ? (spokenFlag.safeParse(given).data ?? given) : given;
}

export const flag: z.ZodType<boolean, boolean> = z.preprocess(
  asFlag<boolean>,
  z.boolean('must be true or false'),
);

export function unless(holds: unknown, message: string, ...path: Problem['path']): Problem[] {
  return holds ? [] : [{ path, message }];
}

/** Reports each item that has the same key as an earlier item. */
export function repeats<T>(
  items: T[],
  keyOf: (item: T) => string,
  problem: (item: T, index: number) => Problem,
): Problem[] {
  const keys = items.map(keyOf);
  return items.flatMap((item, index) => (keys.indexOf(keyOf(item)) < index ? [problem(item, index)] : []));
}

/** The highest factor by which a worker can be told to speed up time. */
export const MAX_TIME_SCALE = 1000;

const EXAMPLE = 'must be a duration with a unit, such as 30s, 20m or 1h';

export const duration = z.string({ error: EXAMPLE }).regex(/^\d{1,6}(\.\d+)?(ms|s|m|h|d)$/, EXAMPLE);

export function milliseconds(text: string): number {
  return ms(text as ms.StringValue);
}
