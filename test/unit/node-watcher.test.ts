import { MockActivityEnvironment } from '@temporalio/testing';
import { watchNode } from '../../src/activities/kubernetes/node-watcher';
import { eventually } from '../support/eventually';

const HOUR_MS = 3_600_000;

/** A watcher whose waits end only at an event. `open` delays the reply to each watch. */
function watched(open = async () => undefined) {
  const watches = [];
  const list = async () => ({ metadata: { resourceVersion: '7' }, items: [] });
  async function watch(path, query, onEvent, onEnd) {
    const request = new AbortController();
    watches.push({ path, query, onEvent, onEnd, signal: request.signal });
    await open();
    return request;
  }
  const core = { listNode: list, listPodForAllNamespaces: list };
  const watcher = watchNode({ core, watch }, 'web-1', { pollMs: 10, retryMs: HOUR_MS });
  const wait = (mostMs = HOUR_MS) => new MockActivityEnvironment().run(() => watcher.wait(mostMs));
  return { watches, wait, close: watcher.close };
}

it("watches one node and its pods, wakes at a pod's change, and ends both watches", async () => {
  const { watches, wait, close } = watched();
  await wait();
  expect(watches).toMatchObject([
    { path: '/api/v1/nodes', query: { fieldSelector: 'metadata.name=web-1', resourceVersion: '7' } },
    { path: '/api/v1/pods', query: { fieldSelector: 'spec.nodeName=web-1', resourceVersion: '7' } },
  ]);

  const waiting = wait();
  watches[1].onEvent('ADDED', { metadata: { name: 'shop', resourceVersion: '8' } });
  await waiting;

  close();
  expect(watches.map(({ signal }) => signal.aborted)).toEqual([true, true]);
});

it('wakes when a watch fails, and opens that one again from where it was', async () => {
  const { watches, wait, close } = watched();
  await wait();
  watches[1].onEvent('ADDED', { metadata: { name: 'shop', resourceVersion: '8' } });
  await wait();

  const waiting = wait();
  watches[1].onEnd(new Error('The master has gone.'));
  await waiting;
  await wait();

  expect(watches.slice(2)).toMatchObject([{ path: '/api/v1/pods', query: { resourceVersion: '8' } }]);
  close();
});

it('ends a watch that opens after the wait is over', async () => {
  let letOpen;
  const opened = new Promise((resolve) => (letOpen = resolve));
  const { watches, wait, close } = watched(() => opened);
  await wait(1);
  close();
  letOpen();
  await eventually(
    'both watches have ended',
    () => watches.filter(({ signal }) => signal.aborted).length === 2,
  );
});
