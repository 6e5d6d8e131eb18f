import { X509Certificate } from 'node:crypto';
import type { Duplex } from 'node:stream';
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
  RbacAuthorizationV1Api,
  ServerConfiguration,
} from '@kubernetes/client-node';
import type { Configuration, V1DaemonSet, V1PersistentVolume, V1Service } from '@kubernetes/client-node';
import { apiUrl } from '../../model/kubernetes/kubeadm';
import { SharedReads } from '../runtime/concurrency';
import { queued } from './request-queue';
import { tunnelledHttps } from './transport';
import type { ApiTransport, Credentials, OpenTransport } from './transport';

const CREDENTIAL_LIFETIME_MS = 3_600_000;

export interface Reply {
  status: number;
  /** Undefined if the answer is not JSON. */
  body: unknown;
}

export interface Kubernetes {
  core: CoreV1Api;
  apps: AppsV1Api;
  policy: PolicyV1Api;
  admission: AdmissionregistrationV1Api;
  certificates: CertificatesV1Api;
  rbac: RbacAuthorizationV1Api;
  /** For objects of any kind. */
  objects: KubernetesObjectApi;
  /** Sends JSON as it is, where `objects` would drop the fields that its models lack. A refusal does not throw. */
  send: (method: 'GET' | 'POST' | 'PATCH', path: string, body?: object) => Promise<Reply>;
  watch: ApiTransport['watch'];
  // Nodes that ask for one of these lists at the same time share one request.
  listVolumes(): Promise<V1PersistentVolume[]>;
  listDaemonSets(): Promise<V1DaemonSet[]>;
  /** The Services of type LoadBalancer. */
  listLoadBalancers(): Promise<V1Service[]>;
  /** The cluster's CA certificate, in PEM. */
  authority: string;
  /** The admin kubeconfig is secret: it stays in the worker's memory, or goes to a master over SSH. */
  adminKubeconfig: string;
}

/** How one activity connects and authenticates to a cluster's API server. */
export interface ApiDialer {
  clusterId: string;
  endpoint: { host: string; port: number };
  dial(address: string, port: number): Promise<Duplex>;
  readAdminKubeconfig(): Promise<string>;
}

/** A Kubernetes client for each cluster, kept between activities. */
export class KubernetesConnections {
  private readonly open = new Map<string, { kubernetes: Kubernetes; transport: ApiTransport }>();
  private readonly opening = new Map<string, Promise<Kubernetes>>();
  /** The latest dialer for each cluster. An earlier dialer belongs to an activity that may have ended. */
  private readonly dialers = new Map<string, ApiDialer>();

  constructor(private readonly openTransport: OpenTransport = tunnelledHttps) {}

  async to(dialer: ApiDialer): Promise<Kubernetes> {
    const { clusterId } = dialer;
    this.dialers.set(clusterId, dialer);
    // Another activity's attempt can fail for reasons of its own, such as its cancellation. This one then tries itself.
    const underWay = this.opening.get(clusterId);
    const shared =
      this.open.get(clusterId)?.kubernetes ?? (underWay && (await underWay.catch(() => undefined)));
    if (shared) return shared;
    const opening = dialer
      .readAdminKubeconfig()
      .then(
        (adminKubeconfig) => this.open.get(clusterId)?.kubernetes ?? this.connect(dialer, adminKubeconfig),
      )
      .finally(() => this.opening.delete(clusterId));
    this.opening.set(clusterId, opening);
    return opening;
  }

  close(): void {
    for (const { transport } of this.open.values()) transport.close();
  }

  private connect(dialer: ApiDialer, adminKubeconfig: string): Kubernetes {
    const {
      clusterId,
      endpoint: { host, port },
    } = dialer;
    const server = apiUrl(host, port);
    const credentials = credentialsIn(adminKubeconfig);
    const dial = (): Promise<Duplex> => (this.dialers.get(clusterId) ?? dialer).dial(host, port);
    const transport = this.openTransport(server, dial, credentials);
    const configuration = createConfiguration({
      baseServer: new ServerConfiguration(server, {}),
      httpApi: queued(transport.http),
    });
    const core = new CoreV1Api(configuration);
    const apps = new AppsV1Api(configuration);
    const kubernetes = {
      core,
      apps,
      listVolumes: sharedList(() => core.listPersistentVolume()),
      listDaemonSets: sharedList(() => apps.listDaemonSetForAllNamespaces()),
      listLoadBalancers: sharedList(() =>
        core.listServiceForAllNamespaces({ fieldSelector: 'spec.type=LoadBalancer' }),
      ),
      admission: new AdmissionregistrationV1Api(configuration),
      policy: new PolicyV1Api(configuration),
      certificates: new CertificatesV1Api(configuration),
      rbac: new RbacAuthorizationV1Api(configuration),
      objects: new KubernetesObjectApi(configuration),
      send: sender(configuration),
      watch: transport.watch,
      authority: credentials.ca,
      adminKubeconfig,
    };
    this.open.set(clusterId, { kubernetes, transport });
    // Expire the cached client: another worker may renew the cluster's certificates without this one knowing.
    const validMs = Date.parse(new X509Certificate(credentials.cert).validTo) - Date.now();
    const lifetimeMs = Math.max(0, Math.min(CREDENTIAL_LIFETIME_MS, validMs));
    setTimeout(() => this.open.delete(clusterId), lifetimeMs).unref();
    return kubernetes;
  }
}

function sender({ baseServer, httpApi }: Configuration): Kubernetes['send'] {
  return async (method, path, body) => {
    const request = baseServer.makeRequestContext(path, HttpMethod[method]);
    request.setHeaderParam('Accept', 'application/json');
    if (body) {
      request.setHeaderParam('Content-Type', `application/${method === 'PATCH' ? 'merge-patch+' : ''}json`);
      request.setBody(JSON.stringify(body));
    }

    const response = await httpApi.send(request).toPromise();
    const text = await response.body.text();
    try {
      return { status: response.httpStatusCode, body: JSON.parse(text) as unknown };
    } catch {
      return { status: response.httpStatusCode, body: undefined };
    }
  };
}

function sharedList<T>(list: () => Promise<{ items: T[] }>): () => Promise<T[]> {
  const reads = new SharedReads<T[]>();
  return () => reads.next('all', async () => (await list()).items);
}

export function credentialsIn(kubeconfig: string): Credentials {
  const config = new KubeConfig();
  config.loadFromString(kubeconfig);
  const pem = (base64 = ''): string => Buffer.from(base64, 'base64').toString();
  const user = config.getCurrentUser();
  return { ca: pem(config.getCurrentCluster()?.caData), cert: pem(user?.certData), key: pem(user?.keyData) };
}
