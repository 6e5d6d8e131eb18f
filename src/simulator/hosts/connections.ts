import type { Duplex } from 'node:stream';
import { serveApi } from '../kubernetes/api-server';
import { API_PORT, destinations, servesApi } from './network';
import type { Site } from './site';
import { hangUp, serveSsh } from './sshd';
import type { Connect } from './sshd';
import type { Host } from './state';

const SSH_PORT = 22;
const LIMITED_HANDSHAKES = 3;

interface Flow {
  host: Host;
  port: number;
  stream: Duplex;
  loggingIn: boolean;
}

/** The open connections to the hosts. */
export class Connections {
  private readonly flows = new Set<Flow>();
  private turn = 0;

  constructor(private readonly site: Site) {}

  readonly connect: Connect = (address, port, from) => {
    const { site, flows } = this;
    const listening = destinations(site, address, port, from).filter((each) => this.listens(each, port));
    const host = listening[this.turn++ % listening.length];
    if (!host) return undefined;
    const handshakes = [...flows].filter((flow) => flow.host === host && flow.loggingIn).length;
    if (handshakes >= LIMITED_HANDSHAKES && site.faults.strike('handshakes-limited', host.computerName))
      return hangUp;

    return (stream) => {
      const flow = { host, port, stream, loggingIn: port === SSH_PORT };
      flows.add(flow);
      stream.on('error', () => hangUp(stream)).once('close', () => flows.delete(flow));
      if (port === SSH_PORT) serveSsh(site, host, stream, this.connect, () => (flow.loggingIn = false));
      else serveApi(site, host, stream);
    };
  };

  /** Cuts the connections whose server has stopped. */
  prune(): void {
    this.cut((host, port) => !this.listens(host, port));
  }

  cut(which: (host: Host, port: number) => boolean): void {
    for (const flow of this.flows) {
      if (!which(flow.host, flow.port)) continue;
      this.flows.delete(flow);
      hangUp(flow.stream);
    }
  }

  private listens(host: Host, port: number): boolean {
    return host.running && (port === SSH_PORT || (port === API_PORT && servesApi(this.site, host)));
  }
}
