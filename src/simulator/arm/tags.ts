import { z } from 'zod';

export const tagsSchema = z
  .record(
    z
      .string()
      .max(512)
      .regex(/^[^<>%&\\?/]+$/),
    z.string().max(256),
  )
  .refine((tags) => Object.keys(tags).length <= 50, 'A resource takes at most 50 tags');
