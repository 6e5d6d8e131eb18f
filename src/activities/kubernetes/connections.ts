import { X509Certificate } from 'node:crypto';
import { Agent } from 'node:https';
import type { RequestOptions } from 'node:https';
import type { Duplex } from 'node:stream';
import { connect } from 'node:tls';
import {
  AdmissionregistrationV1Api,
  AppsV1Api,
  CertificatesV1Api,
  CoreV1Api,
  createConfiguration,
  HttpMethod,
  KubeConfig,
  KubernetesObjectApi,
  PolicyV1Api,
  ServerConfiguration,
} from '@kubernetes/client-node';
import type { RequestContext, V1PersistentVolume } from '@kubernetes/client-node';
import { API_PORT } from '../../model/network/addresses';
import { apiUrl } from '../../model/kubernetes/kubeadm';
import { currentFence } from '../fence';
import { SharedReads } from '../shared-reads';
import { NodeNews } from './news';

const SILENCE_MS = 15_000;
const CREDENTIAL_LIFETIME_MS = 3_600_000;

export interface Kubernetes {
  core: CoreV1Api;
  apps: AppsV1Api;
  policy: PolicyV1Api;
  admission: AdmissionregistrationV1Api;
  certificates: CertificatesV1Api;
  /** For objects of any kind. */
  objects: KubernetesObjectApi;
  news: NodeNews;
  /** Every PersistentVolume. Drains that begin together share one list. */
  listVolumes(): Promise<V1PersistentVolume[]>;
  /** The cluster's CA certificate, in PEM. */
  authority: string;
  /** A secret: it stays in the worker's memory, or goes to a master over SSH. */
  adminKubeconfig: string;
}

export interface Route {
  clusterId: string;
  address: string;
  dial(address: string, port: number): Promise<Duplex>;
  readAdminKubeconfig(): Promise<string>;
}

/** TLS over whatever stream the route gives, such as an SSH channel. */
class RoutedAgent extends Agent {
  constructor(
    public route: Route,
    private readonly credentials: { ca: string; cert: string; key: string },
  ) {
    super({ keepAlive: true, timeout: SILENCE_MS });
  }

  override createConnection(
    _options: RequestOptions,
    done?: (error: Error | null, stream: Duplex) => void,
  ): undefined {
    const { address } = this.route;
    this.route.dial(address, API_PORT).then(
      (stream) => done?.(null, this.secured(stream, address)),
      (error: Error) => done?.(error, undefined as never),
    );
  }

  private secured(stream: Duplex, host: string): Duplex {
    const socket = connect({ ...this.credentials, socket: stream, host });
    // An SSH channel stays half open, and the agent would reuse it after a retiring master has closed it.
    socket.once('end', () => socket.destroy());
    return socket.setTimeout(SILENCE_MS).on('timeout', () => {
      socket.destroy(new Error(`the Kubernetes API has not answered for ${SILENCE_MS / 1000} s`));
      // A master that has vanished closes nothing, and the spare connections may all lead to it.
      for (const spare of Object.values(this.freeSockets).flat()) spare?.destroy();
    });
  }
}

/** A Kubernetes client for each cluster, kept between activities. */
export class KubernetesConnections {
  private readonly open = new Map<string, { kubernetes: Kubernetes; agent: RoutedAgent }>();

  async to(route: Route): Promise<Kubernetes> {
    const known = this.open.get(route.clusterId);
    if (known) {
      // The earlier route belongs to an activity that may have ended.
      known.agent.route = route;
      return known.kubernetes;
    }
    const adminKubeconfig = await route.readAdminKubeconfig();
    const credentials = credentialsIn(adminKubeconfig);
    const agent = new RoutedAgent(route, credentials);
    const configuration = createConfiguration({
      baseServer: new ServerConfiguration(apiUrl(route.address), {}),
      authMethods: {
        default: {
          getName: () => 'client certificate',
          async applySecurityAuthentication(request: RequestContext): Promise<void> {
            if (request.getHttpMethod() !== HttpMethod.GET) await currentFence()();
            request.setAgent(agent);
          },
        },
      },
    });
    const core = new CoreV1Api(configuration);
    const volumes = new SharedReads<V1PersistentVolume[]>();
    const kubernetes = {
      core,
      listVolumes: () => volumes.next('all', async () => (await core.listPersistentVolume()).items),
      apps: new AppsV1Api(configuration),
      admission: new AdmissionregistrationV1Api(configuration),
      policy: new PolicyV1Api(configuration),
      certificates: new CertificatesV1Api(configuration),
      objects: new KubernetesObjectApi(configuration),
      news: new NodeNews(apiUrl(route.address), agent),
      authority: credentials.ca,
      adminKubeconfig,
    };
    this.open.set(route.clusterId, { kubernetes, agent });
    // Another worker may renew the cluster's certificates, and nothing would tell this one.
    const validMs = Date.parse(new X509Certificate(credentials.cert).validTo) - Date.now();
    const lifetimeMs = Math.max(0, Math.min(CREDENTIAL_LIFETIME_MS, validMs));
    setTimeout(() => this.open.delete(route.clusterId), lifetimeMs).unref();
    return kubernetes;
  }

  close(): void {
    for (const { agent } of this.open.values()) agent.destroy();
  }
}

export function credentialsIn(kubeconfig: string): { ca: string; cert: string; key: string } {
  const config = new KubeConfig();
  config.loadFromString(kubeconfig);
  const pem = (base64 = ''): string => Buffer.from(base64, 'base64').toString();
  const user = config.getCurrentUser();
  return { ca: pem(config.getCurrentCluster()?.caData), cert: pem(user?.certData), key: pem(user?.keyData) };
}
