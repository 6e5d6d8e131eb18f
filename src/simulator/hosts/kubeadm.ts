import { randomUUID } from 'node:crypto';
import minor from 'semver/functions/minor';
import type { JobVerb, Verbs } from '../../activities/ssh/verbs';
import { issue, newAuthority } from '../certificate';
import { applyAddon } from '../kubernetes/addons';
import {
  CONTROL_PLANE,
  installAddons,
  isTokenValid,
  storeConfiguration,
  storedConfiguration,
  storedMaxPods,
  storeKubeletConfiguration,
  storeToken,
  upgradeAddons,
} from '../kubernetes/bootstrap';
import type { StepTime } from '../pace';
import { newExpiry, renew } from '../site/certificates';
import { checkSecrets, keyFileOf } from '../site/encryption';
import { addLearner, newMember, promote } from '../site/etcd';
import { compact, defragment } from '../site/etcd-space';
import { controlPlaneOf, documentOf, kubeletOf } from '../site/kubeadm-config';
import type { Document } from '../site/kubeadm-config';
import { nicOf } from '../site/network';
import { isReady } from '../site/objects';
import { HostError } from '../site/site';
import type { Site, Step } from '../site/site';
import type { Cluster, Host, Pki, Setup } from '../site/state';
import { emptyObjects, find } from '../site/storage';
import { DOWNLOAD_PATCHES, DOWNLOAD_UPDATE, INSTALL_PATCHES, UPDATE } from './in-place';
import { checkKubeadm, programsIn, reach, setupOf, writeFiles } from './node-setup';
import { checkInstall, PREPARE_PLAIN, RUN_ONCE } from './scripts';
import { contentsOf } from './snapshots';
import type { Contents } from './snapshots';

type InputOf<V extends JobVerb> = Verbs[V]['input'] &
  (V extends 'init' | 'restore' ? { certificates: Pki } : unknown);

// The medians match the benchmarks' assumptions: 60 s to prepare a host, 10 s to join an agent, 30 s for a master.
const THIRD_OF_JOIN: StepTime = [6, 10, 16];
const HALF_OF_AGENT_JOIN: StepTime = [3, 5, 8];

const PREPARE: Step<InputOf<'prepare'>>[] = [{ name: 'all', time: [40, 60, 90], run: install }];

const INIT: Step<InputOf<'init'>>[] = [
  { name: 'start', time: THIRD_OF_JOIN, run: beginInit },
  { name: 'voter', time: THIRD_OF_JOIN, run: bootstrapCluster },
  { name: 'node', time: THIRD_OF_JOIN, run: finishInit },
];

const RESTORE: Step<InputOf<'restore'>>[] = [
  { name: 'start', time: THIRD_OF_JOIN, run: beginInit },
  {
    name: 'voter',
    time: THIRD_OF_JOIN,
    run: (site, host, input) => bootstrapCluster(site, host, input, contentsOf(host)),
  },
  { name: 'node', time: THIRD_OF_JOIN, run: startFirstKubelet },
];

const RENEW: Step<InputOf<'renew-certificates'>>[] = [{ name: 'all', time: [2, 4, 8], run: renew }];

const JOIN_AGENT: Step<InputOf<'join'>>[] = [
  { name: 'start', time: HALF_OF_AGENT_JOIN, run: discover },
  { name: 'node', time: HALF_OF_AGENT_JOIN, run: startKubelet },
];

const JOIN_MASTER: Step<InputOf<'join'>>[] = [
  { name: 'start', time: HALF_OF_AGENT_JOIN, run: discover },
  {
    name: 'member',
    time: THIRD_OF_JOIN,
    run: (site, host) => addLearner(site, setupOf(site, host).cluster, addressOf(site, host)),
  },
  { name: 'voter', time: THIRD_OF_JOIN, run: startEtcd },
  { name: 'node', time: HALF_OF_AGENT_JOIN, run: startKubelet },
];

const STORE_VERSION: Step<InputOf<'store-version'>>[] = [{ name: 'all', time: [1, 2, 4], run: storeVersion }];
const STORE_SETTINGS: Step<InputOf<'store-settings'>>[] = [
  { name: 'all', time: [1, 2, 4], run: storeSettings },
];
const UPGRADE_ADDONS: Step<InputOf<'upgrade-addons'>>[] = [
  { name: 'all', time: [2, 4, 8], run: finishUpgrade },
];

const APPLY_ADDON: Step<InputOf<'apply-addon'>>[] = [{ name: 'all', time: [2, 5, 15], run: installAddon }];

const CHECK_SECRETS: Step<InputOf<'check-secrets'>>[] = [{ name: 'all', time: [1, 2, 4], run: checkSecrets }];
const COMPACT: Step<object>[] = [{ name: 'all', time: [1, 2, 4], run: compact }];
const DEFRAGMENT: Step<object>[] = [{ name: 'all', time: [2, 10, 30], run: defragment }];

export function stepsOf(verb: JobVerb, input: object): Step<object>[] {
  const join = 'pki' in input ? JOIN_MASTER : JOIN_AGENT;
  return {
    prepare: PREPARE,
    'prepare-plain': PREPARE_PLAIN,
    'prepare-inherited': PREPARE_PLAIN,
    'run-once': RUN_ONCE,
    'store-settings': STORE_SETTINGS,
    init: INIT,
    restore: RESTORE,
    'renew-certificates': RENEW,
    join,
    'download-update': DOWNLOAD_UPDATE,
    update: UPDATE,
    'download-patches': DOWNLOAD_PATCHES,
    'install-patches': INSTALL_PATCHES,
    'store-version': STORE_VERSION,
    'upgrade-addons': UPGRADE_ADDONS,
    'apply-addon': APPLY_ADDON,
    'check-secrets': CHECK_SECRETS,
    'etcd-compact': COMPACT,
    'etcd-defragment': DEFRAGMENT,
  }[verb];
}

/** Creates a cluster's certificates. This is done before the job begins, because a job's steps are synchronous. */
export async function newPki(config: string, given?: Record<string, string>): Promise<Pki> {
  const { controlPlaneEndpoint, apiServer } = documentOf('ClusterConfiguration', config);
  const { 'ca.crt': cert, 'ca.key': key } = given ?? {};
  const authority = cert && key ? { cert, key } : await newAuthority('CN=kubernetes');
  const addresses = [addressIn(controlPlaneEndpoint), ...apiServer.certSANs];
  return {
    authority,
    server: await issue(authority, 'CN=kube-apiserver', addresses),
    admin: await issue(authority, 'O=kubeadm:cluster-admins, CN=kubernetes-admin'),
  };
}

function install(site: Site, host: Host, { downloads, files }: InputOf<'prepare'>): void {
  checkInstall(site, host, { files });
  host.programs = programsIn(downloads);
  writeFiles(host, files);
}

function beginInit(_site: Site, host: Host, { config, files, ownApi }: InputOf<'init'>): void {
  checkUnused(host);
  writeFiles(host, files);
  checkKubeadm(host, documentOf('ClusterConfiguration', config).kubernetesVersion);
  host.ownApi = ownApi.balancer !== undefined;
}

function bootstrapCluster(
  site: Site,
  host: Host,
  { config, certificates, encryption }: InputOf<'init'>,
  restored?: Contents,
): void {
  const configuration = documentOf('ClusterConfiguration', config);
  const { clusterName, controlPlaneEndpoint } = configuration;
  const member = { ...newMember(addressOf(site, host)), name: host.computerName, voting: true };
  const id = randomUUID();
  site.state.clusters[id] = {
    name: clusterName,
    endpoint: addressIn(controlPlaneEndpoint),
    pki: certificates,
    members: [member],
    revision: 0,
    objects: emptyObjects(),
    releases: {},
    ...restored,
    id,
    awaitsAgents: restored !== undefined,
  };
  delete host.snapshot;
  host.setup = {
    cluster: id,
    member: member.id,
    controlPlane: controlPlaneOf(configuration, host.files),
    encryption: encryption ? keyFileOf(encryption) : undefined,
    expiresAt: newExpiry(),
  };
}

function finishInit(site: Site, host: Host, input: InputOf<'init'>): void {
  startFirstKubelet(site, host, input);
  installAddons(setupOf(site, host).cluster);
}

/**
 * Fails if a master's API server crashes. By this step the master's etcd member is already a voter. Its kubelet
 * uses the local API server, and so never registers.
 */
function checkApiServer({ faults }: Site, { computerName, setup }: Host): void {
  if (!setup?.controlPlane) return;
  if (faults.strike('api-server-crashes', computerName))
    setup.controlPlane.crash = 'Error: a simulated crash';
  if (setup.controlPlane.crash) throw new HostError('kube-apiserver keeps exiting.');
}

function startFirstKubelet(site: Site, host: Host, { config }: InputOf<'init'>): void {
  checkApiServer(site, host);
  const { cluster, setup } = setupOf(site, host);
  reach(site, host, cluster.endpoint);
  store(cluster, config);
  storeKubeletConfiguration(cluster, documentOf('KubeletConfiguration', config));
  const kubelet = kubeletOf(documentOf('InitConfiguration', config).nodeRegistration);
  setup.kubelet = { ...asMaster(kubelet), maxPods: storedMaxPods(cluster) };
}

function discover(
  site: Site,
  host: Host,
  { config, discovery, files, pki, encryption }: InputOf<'join'>,
): void {
  checkUnused(host);
  writeFiles(host, files);
  const cluster = reach(site, host, serverIn(discovery));
  const token = documentOf('JoinConfiguration', config).discovery.tlsBootstrapToken;
  if (site.faults.strike('token-expires', host.computerName) || !isTokenValid(cluster, token))
    throw new HostError('unable to fetch the kubeadm-config ConfigMap: Unauthorized');
  // A joining master runs the version in the cluster's stored configuration, whichever binaries it has installed.
  const configuration = storedConfiguration(cluster);
  checkKubeadm(host, configuration.kubernetesVersion);
  const existingNode = find(cluster, 'nodes', host.computerName);
  if (existingNode && isReady(existingNode))
    throw new HostError(
      `a Node with name "${host.computerName}" and status "Ready" already exists in the cluster`,
    );
  if (pki && pki['ca.key'] !== cluster.pki.authority.key)
    throw new HostError('failure loading the CA certificate');
  host.setup = {
    cluster: cluster.id,
    controlPlane: pki && controlPlaneOf(configuration, host.files),
    encryption: encryption ? keyFileOf(encryption) : undefined,
    expiresAt: newExpiry(),
  };
}

function startEtcd(site: Site, host: Host): void {
  const { cluster, setup } = setupOf(site, host);
  const member = cluster.members.find(({ address }) => address === addressOf(site, host));
  // A member that has started before needs its old data directory, which a new host does not have.
  if (!member || member.name)
    throw new HostError('error creating local etcd static pod: context deadline exceeded');
  member.name = host.computerName;
  setup.member = member.id;
  promote(site, cluster, member);
}

function startKubelet(site: Site, host: Host, { config, ownApi }: InputOf<'join'>): void {
  checkApiServer(site, host);
  const { cluster, setup } = setupOf(site, host);
  reach(site, host, cluster.endpoint);
  const kubelet = kubeletOf(documentOf('JoinConfiguration', config).nodeRegistration);
  setup.kubelet = { ...(setup.controlPlane ? asMaster(kubelet) : kubelet), maxPods: storedMaxPods(cluster) };
  host.ownApi = ownApi?.balancer !== undefined;
}

function storeVersion(site: Site, host: Host, { config, adminKubeconfig }: InputOf<'store-version'>): void {
  checkKubeadm(host, documentOf('ClusterConfiguration', config).kubernetesVersion);
  store(reach(site, host, serverIn(adminKubeconfig)), config);
}

function storeSettings(site: Site, host: Host, { config }: InputOf<'store-settings'>): void {
  checkKubeadm(host, documentOf('ClusterConfiguration', config).kubernetesVersion);
  const cluster = reach(site, host, setupOf(site, host).cluster.endpoint);
  storeKubeletConfiguration(cluster, documentOf('KubeletConfiguration', config));
}

function finishUpgrade(site: Site, host: Host, { config, addons }: InputOf<'upgrade-addons'>): void {
  const { kubernetesVersion } = documentOf('UpgradeConfiguration', config).apply;
  checkKubeadm(host, kubernetesVersion);
  if (minor(kubernetesVersion) < 32) throw new HostError('too many arguments. Required arguments: [version]');
  const cluster = reach(site, host, setupOf(site, host).cluster.endpoint);
  // CoreDNS only gets a new image, and the simulator has one for all releases.
  const reinstalled = addons.filter((name) => name !== 'coredns');
  upgradeAddons(cluster, kubernetesVersion, reinstalled);
}

function installAddon(site: Site, host: Host, addon: InputOf<'apply-addon'>): void {
  if (site.faults.strike('addon-fails', `${host.computerName}-${addon.name}`))
    throw new HostError(`Error: a simulated failure, with the values ${JSON.stringify(addon.chart?.values)}`);
  applyAddon(reach(site, host, setupOf(site, host).cluster.endpoint), addon);
}

function store(cluster: Cluster, config: string): void {
  const configuration: Document<'ClusterConfiguration'> = documentOf('ClusterConfiguration', config);
  storeConfiguration(cluster, configuration);
  for (const { token } of documentOf('InitConfiguration', config).bootstrapTokens) storeToken(cluster, token);
}

function asMaster({ labels, taints }: NonNullable<Setup['kubelet']>): NonNullable<Setup['kubelet']> {
  return {
    labels: { ...labels, [CONTROL_PLANE]: '' },
    taints: [...taints, { key: CONTROL_PLANE, effect: 'NoSchedule' }],
  };
}

function checkUnused({ setup }: Host): void {
  if (setup)
    throw new HostError('[ERROR FileAvailable--etc-kubernetes-kubelet.conf]: the file already exists');
}

function addressOf(site: Site, host: Host): string {
  return nicOf(site, host)?.address ?? '';
}

function addressIn(endpoint: string): string {
  return new URL(`https://${endpoint}`).hostname;
}

function serverIn(kubeconfig: string): string {
  return new URL(documentOf('Config', kubeconfig).clusters[0].cluster.server).hostname;
}
