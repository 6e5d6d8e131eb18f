import { queryOf } from '../../src/client/connection';
import { OperationHandle } from '../../src/client/operation-handle';
import { HANDING_OVER } from '../../src/model/operation/handler-names';

const grpcFailure = (code) =>
  new Error('Failed to get the history', {
    cause: Object.assign(new Error('gRPC'), { code, details: '', metadata: {} }),
  });

function handleOn({ result = jest.fn(), describeTaskQueue = jest.fn() }) {
  const passThrough = (_limit, call) => call();
  const client = {
    options: {},
    withAbortSignal: passThrough,
    withDeadline: passThrough,
    workflowService: { describeTaskQueue },
  };
  return new OperationHandle({ client, result } as never, '', new AbortController().signal, 'slipway');
}

it('goes on waiting for a result while Temporal is unavailable, but not if it refuses', async () => {
  const result = jest.fn().mockRejectedValueOnce(grpcFailure(14)).mockResolvedValueOnce('done');
  expect(await handleOn({ result }).result()).toBe('done');
  await expect(handleOn({ result: jest.fn().mockRejectedValue(grpcFailure(7)) }).result()).rejects.toThrow(
    'history',
  );
});

const polled = (secondsAgo) => async () => ({
  pollers: [{ lastAccessTime: { seconds: Date.now() / 1000 - secondsAgo } }],
});

it.each([
  ['Temporal does not answer', () => Promise.reject(grpcFailure(14))],
  ['No worker answers', async () => ({ pollers: [] })],
  ['No worker answers', polled(200)],
  ['slow to answer', polled(5)],
])('explains a silence: %s', async (why, describeTaskQueue) => {
  expect(await handleOn({ describeTaskQueue }).whySilent()).toContain(why);
});

it('a query is asked again if it meets a worker that is handing runs over', async () => {
  const query = jest.fn().mockRejectedValueOnce(new Error(HANDING_OVER)).mockResolvedValue('answer');
  expect(await queryOf({ withDeadline: (_deadline, ask) => ask() }, 'slipway', query)).toBe('answer');
});
