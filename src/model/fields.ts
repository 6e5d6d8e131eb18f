import { z } from 'zod';

export const azureName = z.string().regex(/^[\w.()-]{0,89}[\w()-]$/, 'must be letters, digits and _ - . ( )');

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

export const overrides = z.record(z.string(), z.json()).default({});

export function publicUrl(protocol: RegExp, error: string): z.ZodURL {
  return z
    .url({ protocol, error })
    .regex(/^[^@?#\s]*$/, 'must hold no credentials, query or spaces: the spec is not secret')
    .overwrite((url) => url.replace(/\/+$/, ''));
}

export const webUrl = publicUrl(/^https?$/, 'must be an http or https URL');

/** A part of a spec that `true` turns on with its defaults. */
export function switchable<S extends z.ZodObject>(
  terms: S,
): z.ZodOptional<z.ZodType<z.output<S> | undefined, boolean | z.input<S>>> {
  const expand = (given: boolean | z.input<S>): unknown =>
    given === true ? {} : given === false ? undefined : given;
  return z.preprocess(expand, terms.optional()).optional();
}

/** A number where text is wanted, as YAML reads an unquoted zone or port. */
export function textual<S extends z.ZodType<string>>(text: S): z.ZodType<z.output<S>, string | number> {
  return z.preprocess((given: string | number) => (typeof given === 'number' ? String(given) : given), text);
}

/** What is wrong between the fields of a spec. */
export interface Problem {
  path: (string | number)[];
  message: string;
}

export function unless(holds: unknown, message: string, ...path: Problem['path']): Problem[] {
  return holds ? [] : [{ path, message }];
}

/** A problem for each item whose key an earlier one has. */
export function repeats<T>(
  items: T[],
  keyOf: (item: T) => string,
  problem: (item: T, index: number) => Problem,
): Problem[] {
  const keys = items.map(keyOf);
  return items.flatMap((item, index) => (keys.indexOf(keyOf(item)) < index ? [problem(item, index)] : []));
}
