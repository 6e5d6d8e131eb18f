import { z } from 'zod';
import { textual } from '../common/schema-fields';
import { QUANTITY } from '../kubernetes/quantity';

function quantity(examples: string): z.ZodString {
  const error = `must be a Kubernetes quantity, such as ${examples}`;
  return z.string({ error }).regex(QUANTITY, { error, abort: true });
}

export const cores = textual(quantity('250m or 2'));

export const bytes = textual(
  quantity('512Mi or 2G').refine(
    (text) => !text.endsWith('m'),
    'ends in m, which means thousandths of a byte. Write Mi or M',
  ),
);
