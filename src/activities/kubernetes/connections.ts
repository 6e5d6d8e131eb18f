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
  ServerConfiguration,
} from '@kubernetes/client-node';
import type { RequestContext, V1PersistentVolume } from '@kubernetes/client-node';
import { apiUrl } from '../../model/kubernetes/kubeadm';
import { API_PORT } from '../../model/spec/network-schema';
import { SharedReads } from '../runtime/concurrency';
import { currentFence } from '../runtime/fence';
import { tunnelledHttps } from './transport';
import type { ApiTransport, Credentials, OpenTransport } from './transport';

const CREDENTIAL_LIFETIME_MS = 3_600_000;

export interface Kubernetes {
  core: CoreV1Api;
  apps: AppsV1Api;
  policy: PolicyV1Api;
  admission: AdmissionregistrationV1Api;
  certificates: CertificatesV1Api;
  /** For objects of any kind. */
  objects: KubernetesObjectApi;
  watch: ApiTransport['watch'];
  /** Lists every PersistentVolume. Drains that start at the same time share one request. */
  listVolumes(): Promise<V1PersistentVolume[]>;
  /** The cluster's CA certificate, in PEM. */
  authority: string;
  /** The admin kubeconfig is secret: it stays in the worker's memory, or goes to a master over SSH. */
  adminKubeconfig: string;
}

/** How one activity connects and authenticates to a cluster's API server. */
export interface ApiDialer {
  clusterId: string;
  address: string;
  dial(address: string, port: number): Promise<Duplex>;
  readAdminKubeconfig(): Promise<string>;
}

/** A Kubernetes client for each cluster, kept between activities. */
export class KubernetesConnections {
  private readonly open = new Map<string, { kubernetes: Kubernetes; transport: ApiTransport }>();
  /** The latest dialer for each cluster. An earlier dialer belongs to an activity that may have ended. */
  private readonly dialers = new Map<string, ApiDialer>();

  constructor(private readonly openTransport: OpenTransport = tunnelledHttps) {}

  async to(dialer: ApiDialer): Promise<Kubernetes> {
    const { clusterId, address } = dialer;
    this.dialers.set(clusterId, dialer);
    const known = this.open.get(clusterId);
    if (known) return known.kubernetes;

    const adminKubeconfig = await dialer.readAdminKubeconfig();
    const credentials = credentialsIn(adminKubeconfig);
    const dial = (): Promise<Duplex> => (this.dialers.get(clusterId) ?? dialer).dial(address, API_PORT);
    const transport = this.openTransport(apiUrl(address), dial, credentials);
    const configuration = createConfiguration({
      baseServer: new ServerConfiguration(apiUrl(address), {}),
      httpApi: transport.http,
      authMethods: {
        default: {
          getName: () => 'client certificate',
          async applySecurityAuthentication(request: RequestContext): Promise<void> {
            if (request.getHttpMethod() !== HttpMethod.GET) await currentFence()();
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

  close(): void {
    for (const { transport } of this.open.values()) transport.close();
  }
}

export function credentialsIn(kubeconfig: string): Credentials {
  const config = new KubeConfig();
  config.loadFromString(kubeconfig);
  const pem = (base64 = ''): string => Buffer.from(base64, 'base64').toString();
  const user = config.getCurrentUser();
  return { ca: pem(config.getCurrentCluster()?.caData), cert: pem(user?.certData), key: pem(user?.keyData) };
}
