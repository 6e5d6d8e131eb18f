import { z } from 'zod';
import { someOf } from '../common/errors';
import type { ApiObject } from './objects';
import type { Note } from './report';
import { ORIGINAL_VOLUME } from './rewrite';

const failure = z
  .object({
    message: z.string().default(''),
    reason: z.string().default(''),
    details: z.object({ causes: z.array(z.object({ field: z.string().optional() })).default([]) }).optional(),
  })
  .catch({ message: '', reason: '' });

const CALLED = /(?:webhook|ValidatingAdmissionPolicy) (?:for \S+ \S+ failed|["'][\w.-]+["'])/;

/** Unauthorised, timed out, in conflict with an object that has just gone, or throttled. */
const PASSING = [401, 408, 409, 429];

/**
 * Why the API server refuses an object, or undefined if the failure says nothing about the object and may pass. The
 * server's own message is never quoted, because it can quote the object's values, which may be secret.
 */
export function refusalIn(status: number, body: unknown): string | undefined {
  const { message, reason, details } = failure.parse(body);
  const [gatekeeper] = CALLED.exec(message) ?? [];
  if (gatekeeper)
    return gatekeeper.endsWith('failed')
      ? 'its conversion webhook does not answer'
      : `${gatekeeper} did not admit it`;
  if (status === 413 || /request is too large|larger than max/.test(message)) return 'it is too large';
  if (status >= 500 || PASSING.includes(status)) return undefined;
  if (status === 404) return 'the cluster lacks its namespace or its kind';
  const fields = [...new Set(details?.causes.flatMap(({ field }) => field ?? []))];
  if (fields.length > 0) return `its ${someOf(fields.map((field) => field.slice(0, 100)))} is not valid here`;
  return `the API server answered ${status}${/^[A-Za-z]{1,40}$/.test(reason) ? ` ${reason}` : ''}`;
}

export function refusedNote(title: string, { metadata }: ApiObject, why: string): Note {
  const volume = metadata.annotations?.[ORIGINAL_VOLUME];
  const remedy = volume
    ? `Create it yourself, with the data of its volume (${volume}).`
    : 'Create it yourself.';
  return { topic: 'refused', text: `${title} not copied, because ${why}. ${remedy}` };
}
