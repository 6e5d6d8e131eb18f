import { HttpMethod, RequestContext, wrapHttpLibrary } from '@kubernetes/client-node';
import { queued } from '../../src/activities/kubernetes/request-queue';
import { currentFence } from '../../src/activities/runtime/fence';

jest.mock('../../src/activities/runtime/fence');

it('a write that waits in the queue is not sent if the lease is lost meanwhile', async () => {
  let holdsLease = true;
  jest.mocked(currentFence).mockReturnValue(async () => {
    if (!holdsLease) throw new Error('The lease is lost.');
  });
  let answer;
  const answered = new Promise((resolve) => (answer = resolve));
  const send = jest.fn(() => answered);
  const http = queued(wrapHttpLibrary({ send }));
  const request = (method) => http.send(new RequestContext('https://unused/', method)).toPromise();

  const reads = Array.from({ length: 100 }, () => request(HttpMethod.GET));
  const write = request(HttpMethod.DELETE);
  await new Promise(setImmediate);
  expect(send).toHaveBeenCalledTimes(32);
  holdsLease = false;
  answer({});
  await expect(write).rejects.toThrow('The lease is lost.');
  await Promise.all(reads);
  expect(send).toHaveBeenCalledTimes(100);
});
