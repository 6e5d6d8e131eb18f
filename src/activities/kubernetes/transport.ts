import { Agent } from 'node:https';
import type { RequestOptions } from 'node:https';
import type { Duplex } from 'node:stream';
import { connect, createSecureContext, type SecureContext } from 'node:tls';
import { IsomorphicFetchHttpLibrary, KubeConfig, Watch } from '@kubernetes/client-node';
import type { HttpLibrary } from '@kubernetes/client-node';

const RESPONSE_TIMEOUT_MS = 15_000;

/** The administrator's client certificate, its key and the cluster's CA, all in PEM. */
export interface Credentials {
  ca: string;
  cert: string;
  key: string;
}

/** Carries the Kubernetes client's requests to one cluster. */
export interface ApiTransport {
  http: HttpLibrary;
  watch: Watch['watch'];
  close(): void;
}

export type OpenTransport = (
  server: string,
  dial: () => Promise<Duplex>,
  credentials: Credentials,
) => ApiTransport;

/** HTTPS over the stream that `dial` returns, such as an SSH channel through a gateway. */
export function tunnelledHttps(
  server: string,
  dial: () => Promise<Duplex>,
  credentials: Credentials,
  timeoutMs = RESPONSE_TIMEOUT_MS,
): ApiTransport {
  const host = new URL(server).hostname;
  const secureContext = createSecureContext(credentials);
  const requests = new TunnelAgent(host, dial, secureContext, timeoutMs);
  const library = new IsomorphicFetchHttpLibrary();
  return {
    http: {
      send(request) {
        request.setAgent(requests);
        return library.send(request);
      },
    },
    async watch(...args) {
      const agent = new TunnelAgent(host, dial, secureContext, timeoutMs);
      const config = new KubeConfig();
      config.loadFromClusterAndUser({ name: 'cluster', server, skipTLSVerify: false }, { name: 'admin' });
      config.applyToFetchOptions = () => Promise.resolve({ agent });
      const request = await new Watch(config).watch(...args);
      // A watch is silent while nothing changes, so the time limit applies only until its headers have arrived.
      for (const socket of Object.values(agent.sockets).flat()) socket?.setTimeout(0);
      return request;
    },
    close: () => requests.destroy(),
  };
}

class TunnelAgent extends Agent {
  constructor(
    private readonly host: string,
    private readonly dial: () => Promise<Duplex>,
    private readonly secureContext: SecureContext,
    private readonly silenceMs: number,
  ) {
    super({ keepAlive: true, timeout: silenceMs });
  }

  override createConnection(
    _options: RequestOptions,
    done?: (error: Error | null, stream: Duplex) => void,
  ): undefined {
    this.dial().then(
      (stream) => done?.(null, this.secured(stream)),
      (error: Error) => done?.(error, undefined as never),
    );
  }

  private secured(stream: Duplex): Duplex {
    const socket = connect({ secureContext: this.secureContext, socket: stream, host: this.host });
    // An SSH channel stays half-open, so the HTTPS agent would reuse it after a retiring master has closed it.
    socket.once('end', () => socket.destroy());
    return socket.setTimeout(this.silenceMs).on('timeout', () => {
      socket.destroy(new Error(`the Kubernetes API has not answered for ${this.silenceMs / 1000} s`));
      // A master that vanishes does not close its connections, and all idle connections may lead to it.
      for (const idle of Object.values(this.freeSockets).flat()) idle?.destroy();
    });
  }
}
