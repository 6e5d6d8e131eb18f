import { webhooksFinding } from '../../src/activities/context/webhooks';
import { messageFor } from '../../src/model/status/webhook-formats';
import { validateSpec } from '../../src/model/spec/defaults';
import { specInput } from '../support/fixtures';
import { SIGNING_KEY, WEBHOOK } from '../support/webhooks';

const HOSTILE = '<!channel> [pay here](https://evil.example) <at>all</at> *"\\\n';
const event = {
  type: 'blocked',
  cluster: 'prod',
  at: 'then',
  summary: 'It is blocked.',
  reason: HOSTILE,
  remedy: 'x'.repeat(9000),
};

/** The `type` of each object that holds this text. */
function holdersOf(text, value) {
  if (typeof value !== 'object') return [];
  const values = Object.values(value);
  return [...(values.includes(text) ? [value.type] : []), ...values.flatMap((each) => holdersOf(text, each))];
}

it.each([
  ['slack', 'plain_text'],
  ['teams', 'TextRun'],
])("%s gets a user's text only where it reads no markup, and not more than it takes", (format, type) => {
  const message = messageFor({ format }, event, 'https://ui.example/run');
  expect(holdersOf(HOSTILE, message)).toEqual([type]);
  const json = JSON.stringify(message);
  expect([
    json.split('evil.example').length,
    /x{3000}/.test(json),
    json.includes('https://ui.example/run'),
  ]).toEqual([2, false, true]);
});

it.each([
  [{ HOOK: 'hooks.example/T0/s3cret', HOOK_KEY: SIGNING_KEY }, 'SLIPWAY_SECRET_HOOK is not an http'],
  [{ HOOK: 'https://me:s3cret@hooks.example/', HOOK_KEY: SIGNING_KEY }, 'without a user'],
  [{ HOOK: 'https://hooks.example/s3cret', HOOK_KEY: 's3cret' }, 'SLIPWAY_SECRET_HOOK_KEY is not a key'],
])('a secret that cannot be used is named, and not quoted', (secrets, why) => {
  const { evidence } = webhooksFinding({ notifications: [WEBHOOK] }, new Map(Object.entries(secrets)));
  expect([evidence.includes(why), evidence.includes('s3cret')]).toEqual([true, false]);
});

it.each([
  [{ notifications: [{ url: 'https://hooks.example/x', format: 'slack' }] }, 'must name a secret'],
  [{ notifications: [{ url: 'HOOK' }] }, 'signingKey: is required'],
  [{ autoUpgrade: { freezes: [{ from: '2027-12-20', to: '2027-12-01' }] } }, 'must be after from'],
  [{ autoUpgrade: { freezes: [{ from: '2027-12-20T10:00', to: '2027-12-21' }] } }, 'with its offset'],
  [{ pools: [{ name: 'web', autoscaling: { min: 3, max: 2 } }] }, 'must not be less than min'],
  [{ pools: [{ name: 'web', autoscaling: { min: 0, max: 1000 } }] }, 'has room for'],
])('a spec with %j is refused', (fields, why) => expect(() => validateSpec(specInput(fields))).toThrow(why));
