import { createHmac } from 'node:crypto';

export const SIGNING_KEY = `whsec_${Buffer.alloc(32, 'only for tests').toString('base64')}`;

/** A spec's webhook, whose secrets the tests' workers have. */
export const WEBHOOK = { url: 'HOOK', signingKey: 'HOOK_KEY' };

/** The events among these requests. Each signature is checked as the standard describes, without the product's library. */
export function eventsIn(received) {
  return received.map(({ headers, body }) => {
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
    const key = Buffer.from(SIGNING_KEY.replace('whsec_', ''), 'base64');
    expect(headers['webhook-signature']).toBe(
      `v1,${createHmac('sha256', key).update(signed).digest('base64')}`,
    );
    const { type, data } = JSON.parse(body);
    return { type, ...data };
  });
}
