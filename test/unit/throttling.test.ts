import { createHttpHeaders, createPipelineRequest } from '@azure/core-rest-pipeline';
import { pacing, sharedRetryAfter } from '../../src/activities/providers/azure/throttling';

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

describe('pacing', () => {
  /** Resolves to how many of 20 `later` requests are sent at once, after the reply to `first` has had this header. */
  async function sentAfter(first, header, later) {
    // At this scale, no bucket is refilled while the test runs.
    const policy = pacing(1e-6);
    await policy.sendRequest(first, async () => ({ status: 200, headers: createHttpHeaders(header) }));
    const cancel = new AbortController();
    const next = jest.fn(() => new Promise(() => undefined));
    for (let count = 0; count < 20; count++)
      policy.sendRequest({ ...later, abortSignal: cancel.signal }, next).catch(() => undefined);
    await new Promise(setImmediate);
    cancel.abort();
    return next.mock.calls.length;
  }

  it.each([
    [11_999, 'GET', 20],
    [44, 'GET', 5],
    [0, 'GET', 0],
    [0, 'PUT', 20],
  ])('with %i reads left, sends %s requests at once: %i', async (remaining, method, sent) => {
    const header = { 'x-ms-ratelimit-remaining-subscription-reads': String(remaining) };
    const later = request(method, 'Microsoft.Network');
    expect(await sentAfter(request('GET', 'Microsoft.Compute'), header, later)).toBe(sent);
  });

  it.each([
    ['Microsoft.Compute/HighCostGetSubscriptionMaximum;899', 'virtualMachines?$skiptoken=a', 20],
    ['Microsoft.Compute/HighCostGetSubscriptionMaximum;44', 'virtualMachines?$skiptoken=a', 5],
    ['Microsoft.Compute/HighCostGet3Min;139,Microsoft.Compute/HighCostGet30Min;3', 'virtualMachines', 0],
    ['Microsoft.Compute/HighCostGetSubscriptionMaximum;0', 'virtualMachines/a', 20],
  ])('after a list of VMs has left %s, sends GETs of %s at once: %i', async (remaining, path, sent) => {
    const get = (end) =>
      createPipelineRequest({
        url: `https://arm.test/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/${end}`,
      });
    const header = { 'x-ms-ratelimit-remaining-resource': remaining };
    expect(await sentAfter(get('virtualMachines'), header, get(path))).toBe(sent);
  });
});

it("one VM's limit holds back that VM alone", async () => {
  const policy = sharedRetryAfter();
  const put = (vm, abortSignal = undefined) =>
    createPipelineRequest({
      method: 'PUT',
      url: `https://arm.test/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/${vm}`,
      abortSignal,
    });
  const headers = createHttpHeaders({
    'retry-after': '120',
    'x-ms-ratelimit-remaining-resource':
      'Microsoft.Compute/PutVMSubscriptionMaximum;1400,Microsoft.Compute/PutVMResource;0',
  });
  await policy.sendRequest(put('a'), async () => ({ status: 429, headers }));
  const ok = async () => ({ status: 200, headers: createHttpHeaders() });
  await expect(policy.sendRequest(put('b', AbortSignal.abort()), ok)).resolves.toMatchObject({ status: 200 });
  await expect(policy.sendRequest(put('a', AbortSignal.abort()), ok)).rejects.toThrow('aborted');
});
