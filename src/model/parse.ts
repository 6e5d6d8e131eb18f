import { z } from 'zod';
import { SlipwayError } from './errors';

/** Checks input against a schema. The error names every wrong field by its path. */
export function parse<T>(schema: z.ZodType<T>, input: unknown, what: string): T {
  const result = schema.safeParse(input, {
    error: (issue) => {
      if (issue.code === 'invalid_key') return issue.issues[0]?.message;
      return issue.input === undefined ? 'is required' : undefined;
    },
  });
  if (result.success) return result.data;
  const problems = result.error.issues.map(
    ({ path, message }) => `  ${path.length > 0 ? `${z.core.toDotPath(path)}: ` : ''}${message}`,
  );
  throw new SlipwayError('InvalidInput', [`${what} is not valid:`, ...problems].join('\n'));
}

/** A number, in quotes or not. */
export function numeric<T extends z.ZodType<number, number>>(
  schema: T,
): z.ZodType<z.output<T>, number | string> {
  const error = ({ input }: { input: unknown }): string | undefined =>
    input === undefined ? undefined : 'must be a number';
  return z
    .union([z.number(), z.string().regex(/^\d+$/, { error })], { error })
    .transform(Number)
    .pipe(schema);
}
