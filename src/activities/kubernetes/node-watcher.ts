import { setTimeout as sleep } from 'node:timers/promises';
import { ListWatch } from '@kubernetes/client-node';
import type { KubernetesListObject, KubernetesObject, Watch } from '@kubernetes/client-node';
import { cancellationSignal } from '@temporalio/activity';
import type { Intervals } from '../../model/operation/terms';
import type { Watcher } from '../runtime/wait';
import type { Kubernetes } from './connections';
import { onNode, UNSCHEDULED } from './nodes';

type List = (options: {
  fieldSelector: string;
  resourceVersion: string;
}) => Promise<KubernetesListObject<KubernetesObject>>;

interface Subject {
  path: string;
  fieldSelector: string;
  list: List;
}

function podsWith({ core }: Kubernetes, fieldSelector: string): Subject {
  return { path: '/api/v1/pods', fieldSelector, list: (options) => core.listPodForAllNamespaces(options) };
}

export function watchNode(kubernetes: Kubernetes, node: string, intervals: Intervals): Watcher {
  const list: List = (options) => kubernetes.core.listNode(options);
  const itself = { path: '/api/v1/nodes', fieldSelector: `metadata.name=${node}`, list };
  return watching(kubernetes, [itself, podsWith(kubernetes, onNode(node))], intervals);
}

export function watchUnscheduledPods(kubernetes: Kubernetes, intervals: Intervals): Watcher {
  return watching(kubernetes, [podsWith(kubernetes, UNSCHEDULED)], intervals);
}

/**
 * An informer's event only tells the waiter to check again. The waiter also checks periodically, because a watch can
 * die without an error.
 */
function watching({ watch }: Kubernetes, subjects: Subject[], { pollMs, retryMs }: Intervals): Watcher {
  let changed = new AbortController();
  const onChange = (): void => changed.abort();
  let isClosed = false;
  // An informer's own `stop` misses a watch that is still being opened.
  const watchUntilClosed: Watch['watch'] = async (...args) => {
    const request = await watch(...args);
    if (isClosed) request.abort();
    return request;
  };
  const informerOn = ({ path, fieldSelector, list }: Subject): ListWatch<KubernetesObject> => {
    // Version 0 is served from the API server's cache, which has an index of pods by node.
    // https://kubernetes.io/docs/reference/using-api/api-concepts/#semantics-for-get-and-list
    const listCached = (): ReturnType<List> => list({ fieldSelector, resourceVersion: '0' });
    return new ListWatch(
      path,
      { watch: watchUntilClosed } as Watch,
      listCached,
      false,
      undefined,
      fieldSelector,
    );
  };
  const informers = subjects.map(informerOn);
  const stopped = new Set(informers);
  for (const informer of informers) {
    informer.on('change', onChange);
    informer.on('error', () => {
      stopped.add(informer);
      onChange();
    });
  }

  return {
    async wait(mostMs) {
      // An informer stops at an error and is started again here. One that keeps failing degrades to polling.
      for (const informer of stopped) void informer.start().then(onChange);
      stopped.clear();
      const signal = AbortSignal.any([changed.signal, cancellationSignal()]);
      // Events come in bursts, so wait briefly after the first and then check once.
      await sleep(Math.min(mostMs, retryMs), undefined, { signal }).catch(() =>
        sleep(Math.min(mostMs, stopped.size > 0 ? pollMs : pollMs / 10), undefined, {
          signal: cancellationSignal(),
        }),
      );
      changed = new AbortController();
    },
    close() {
      isClosed = true;
      for (const informer of informers) void informer.stop();
    },
  };
}
