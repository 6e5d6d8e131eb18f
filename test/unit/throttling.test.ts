import { createHttpHeaders, createPipelineRequest } from '@azure/core-rest-pipeline';
import { sharedRetryAfter } from '../../src/activities/azure/throttling';

const request = (method, provider, abortSignal = undefined) =>
  createPipelineRequest({
    method,
    url: `https://arm.test/subscriptions/s/providers/${provider}/things/a`,
    abortSignal,
  });

/** Resolves to whether a request is sent at once, after one PUT to Compute has got this 429. */
async function isSentAfter(bodyAsText, method, provider) {
  const policy = sharedRetryAfter();
  const headers = createHttpHeaders({ 'retry-after': '120' });
  await policy.sendRequest(request('PUT', 'Microsoft.Compute'), async () => ({
    status: 429,
    headers,
    bodyAsText,
  }));
  const cancel = new AbortController();
  const next = jest.fn(async () => ({ status: 200, headers: createHttpHeaders() }));
  const attempt = policy.sendRequest(request(method, provider, cancel.signal), next);
  cancel.abort();
  await attempt.catch(({ name }) => expect(name).toBe('AbortError'));
  return next.mock.calls.length === 1;
}

it.each([
  ['PUT', 'Microsoft.Compute', false],
  ['PATCH', 'microsoft.compute', false],
  ['GET', 'Microsoft.Compute', true],
  ['PUT', 'Microsoft.Network', true],
])('after a throttled write to Compute, a %s to %s is sent at once: %s', async (method, provider, sent) => {
  expect(await isSentAfter('{}', method, provider)).toBe(sent);
});

it('one busy object holds back no other request', async () => {
  expect(await isSentAfter('{"error":{"code":"RetryableError"}}', 'PUT', 'Microsoft.Compute')).toBe(true);
});
