import { EventEmitter, once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import type { Agent } from 'node:https';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import { cancellationSignal } from '@temporalio/activity';
import type { Intervals } from '../../model/progress';
import type { News } from '../wait';

/** A watch can die without a word. */
const WATCH_LIFETIME_MS = 300_000;
const ANY_NODE = Symbol('any node');

/**
 * One watch of a cluster's Nodes and one of its pods, for all who wait on a node. They only say when to look again,
 * and whoever waits also looks now and then without them.
 */
export class NodeNews {
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private watching?: AbortController;

  constructor(
    private readonly server: string,
    private readonly agent: Agent,
  ) {}

  about(node: string, { pollMs, retryMs }: Intervals): News {
    let heard = new AbortController();
    const hear = (): void => heard.abort();
    this.changes.on(`node ${node}`, hear).on(ANY_NODE, hear);
    return {
      wait: async (mostMs) => {
        this.watching ??= this.watch(pollMs);
        const signal = AbortSignal.any([heard.signal, cancellationSignal()]);
        // Changes come in bursts, and one look after the burst will do.
        await sleep(Math.min(mostMs, retryMs), undefined, { signal }).catch(() =>
          sleep(Math.min(mostMs, pollMs / 10), undefined, { signal: cancellationSignal() }),
        );
        heard = new AbortController();
      },
      close: () => {
        this.changes.off(`node ${node}`, hear).off(ANY_NODE, hear);
        if (this.changes.listenerCount(ANY_NODE) > 0) return;
        this.watching?.abort();
        this.watching = undefined;
      },
    };
  }

  /** While a watch keeps failing, each failure has everyone look, which comes down to polling. */
  private watch(retryMs: number): AbortController {
    const watching = new AbortController();
    const keepFollowing = async (kind: string): Promise<void> => {
      while (!watching.signal.aborted) {
        const aged = new AbortController();
        const timer = setTimeout(() => aged.abort(), WATCH_LIFETIME_MS).unref();
        await this.follow(`/api/v1/${kind}`, AbortSignal.any([watching.signal, aged.signal])).catch(
          () => undefined,
        );
        clearTimeout(timer);
        this.changes.emit(ANY_NODE);
        await sleep(retryMs, undefined, { ref: false });
      }
    };
    void Promise.all(['nodes', 'pods'].map(keepFollowing));
    return watching;
  }

  private async follow(path: string, signal: AbortSignal): Promise<void> {
    // Without a version to start from, a watch would begin with every object that there is.
    const { metadata } = (await json(await this.get(`${path}?limit=1`, signal))) as V1PodList;
    const events = await this.get(`${path}?watch=true&resourceVersion=${metadata?.resourceVersion}`, signal);
    events.socket.setTimeout(0);
    this.changes.emit(ANY_NODE);
    for await (const line of createInterface({ input: events })) {
      const { object } = JSON.parse(line) as { object: V1Pod };
      this.changes.emit(`node ${object.spec?.nodeName ?? object.metadata?.name}`);
    }
  }

  private async get(path: string, signal: AbortSignal): Promise<IncomingMessage> {
    const request = get(this.server + path, { agent: this.agent, signal }).on('error', () => undefined);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    return response;
  }
}
