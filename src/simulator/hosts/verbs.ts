import type { JobVerb, Verb, Verbs } from '../../activities/ssh/verbs';
import { issue } from '../certificate';
import { certificatesOf, kubeconfigOf } from '../site/certificates';
import { isLoaded, plainTextSecrets, writeKeys } from '../site/encryption';
import { listMembers, moveLeader, removeMember, servesEtcd } from '../site/etcd';
import { disarm, spaceOf } from '../site/etcd-space';
import { servesApi } from '../site/network';
import { clusterOf, HostError } from '../site/site';
import type { Site } from '../site/site';
import type { Cluster, Host } from '../site/state';
import { backupState, closeBackup, openBackup, readBackup } from './backup-reader';
import { beginReboot, pendingPatches } from './in-place';
import { end, isJobVerb, jobName, jobResult, jobState, startJob } from './jobs';
import { newPki } from './kubeadm';
import { inspectRelease, masterReport } from './preflight';

type Handlers<V extends Verb> = {
  [Each in V]: (
    site: Site,
    host: Host,
    input: Verbs[Each]['input'],
  ) => Verbs[Each]['output'] | Promise<Verbs[Each]['output']>;
};
type ChangingVerb =
  | 'write-keys'
  | 'write-files'
  | 'set-masters'
  | 'pull-images'
  | 'write-encryption-keys'
  | 'open-backup'
  | 'close-backup'
  | 'reboot'
  | 'halt-join'
  | 'reset-join'
  | 'stop-control-plane'
  | 'use-balancer'
  | 'verify-kubelets'
  | 'etcd-disarm'
  | 'etcd-remove'
  | 'etcd-move-leader';

const READS: Handlers<Exclude<Verb, JobVerb | ChangingVerb>> = {
  ping: () => ({}),
  'boot-id': (_site, { bootId }) => ({ bootId }),
  'read-keys': (_site, { authorizedKeys }) => ({
    content: Buffer.from(authorizedKeys.map((key) => `${key}\n`).join('')).toString('base64'),
  }),
  run: () => ({ code: 0, output: '' }),
  'pod-exec': () => ({ code: 1, output: btoa('A simulated pod runs nothing.') }),
  'stored-secret': (site, host, { namespace, name }) => ({
    provider: plainTextSecrets(masterCluster(site, host)).includes(`${namespace}/${name}`) ? '' : 'secretbox',
  }),
  'join-state': (_site, host) => ({ state: jobState(host, 'join') }),
  'update-state': (_site, host, input) => ({ state: jobState(host, 'update', input) }),
  'pending-patches': pendingPatches,
  capacity: () => ({ cpus: 4, memoryMiB: 16_000 }),
  'missing-modules': ({ faults }, { computerName }, { names }) => ({
    names: faults.on('kernel-lacks-modules', computerName) ? names : [],
  }),
  'read-pki': (site, host) => ({
    ...sharedPki(masterCluster(site, host)),
    ...(host.setup?.encryption && { 'slipway-encryption.yaml': host.setup.encryption.text }),
  }),
  'read-encryption-keys': (_site, { setup }) => ({ configuration: setup?.encryption?.text }),
  'encryption-keys-loaded': (_site, host) => ({ loaded: isLoaded(host) }),
  'read-admin-kubeconfig'(site, host) {
    const cluster = masterCluster(site, host);
    return { kubeconfig: kubeconfigOf(cluster, cluster.pki.admin) };
  },
  async 'issue-kubelet-kubeconfig'(site, host, { node }) {
    const cluster = masterCluster(site, host);
    const pair = await issue(cluster.pki.authority, `O=system:nodes, CN=system:node:${node}`);
    return { kubeconfig: kubeconfigOf(cluster, pair) };
  },
  certificates: certificatesOf,
  'etcd-serves': (site, host) => ({ serves: servesEtcd(site, host) }),
  'api-server': (site, host) =>
    servesApi(site, host)
      ? {
          ready: true,
          version: `v${host.setup?.controlPlane?.version}`,
          verifiesKubelets: host.setup?.controlPlane?.verifiesKubelets,
        }
      : { ready: false },
  'etcd-members': listMembers,
  'etcd-space': spaceOf,
  // No traffic flows in the simulator.
  'open-connections': () => ({ count: 0 }),
  'await-job': jobResult,
  'etcd-database'(site, host) {
    const { revision } = masterCluster(site, host);
    const down = site.faults.on('etcd-down', host.computerName);
    const modifiedAt = (down && site.faults.beginningOf(down)) ?? new Date();
    return { modifiedAt: modifiedAt.toISOString(), ...(!down && { revision }) };
  },
  'encryption-flag': (_site, { setup }) => ({ file: setup?.controlPlane?.encryptionFile }),
  'crashed-containers'(_site, { setup }) {
    const { crash, stopped } = (setup?.member && setup.controlPlane) || {};
    return {
      containers:
        crash && !stopped ? [{ name: 'kube-apiserver', log: Buffer.from(crash).toString('base64') }] : [],
    };
  },
  'backup-state': backupState,
  'read-backup': readBackup,
  'master-report': masterReport,
  'inspect-release': inspectRelease,
};

const CHANGES: Handlers<ChangingVerb> = {
  'write-keys'(_site, host, { content }) {
    host.authorizedKeys = Buffer.from(content, 'base64').toString().split('\n').filter(Boolean);
    return {};
  },
  // A simulated host keeps no file that could be written again.
  'write-files': () => ({}),
  'set-masters'(_site, host, { addresses }) {
    host.masters = addresses;
    return {};
  },
  'pull-images'(_site, host, { images }) {
    host.pulledAhead = images;
    return {};
  },
  'write-encryption-keys': writeKeys,
  'halt-join'(_site, host) {
    end(host.jobs.join, 'failed', 'Terminated');
    return {};
  },
  'reset-join'(_site, host) {
    if (jobState(host, 'join') !== 'failed')
      throw new HostError('Only a host whose join has failed may be reset.');
    delete host.setup;
    delete host.ownApi;
    delete host.jobs.join;
    return {};
  },
  'stop-control-plane'(_site, { setup }) {
    if (setup?.controlPlane) setup.controlPlane.stopped = true;
    return {};
  },
  'use-balancer'(_site, host) {
    if (host.setup) host.setup.usesBalancer = true;
    host.ownApi = false;
    return {};
  },
  'verify-kubelets'(_site, { setup }) {
    if (setup?.controlPlane) setup.controlPlane.verifiesKubelets = true;
    return {};
  },
  'open-backup': openBackup,
  'close-backup': closeBackup,
  reboot: beginReboot,
  'etcd-disarm': disarm,
  'etcd-remove': removeMember,
  'etcd-move-leader': moveLeader,
};

/** Makes a change to a host at the worker's request. */
export function change<T>(site: Site, host: Host, kind: string, apply: () => T): Promise<T> {
  return site.tap({ channel: 'ssh', kind, target: host.computerName, caller: 'worker' }, apply);
}

/** Returns what the host script would print for a verb, or throws a `HostError` where the script would fail. */
export async function runVerb(site: Site, host: Host, verb: string, input: never): Promise<unknown> {
  if (Object.hasOwn(READS, verb)) return READS[verb as keyof typeof READS](site, host, input);
  if (Object.hasOwn(CHANGES, verb))
    return change(site, host, verb, () => CHANGES[verb as ChangingVerb](site, host, input));
  if (!isJobVerb(verb)) throw new HostError(`Unknown verb: ${verb}`);

  const given: { config: string; pki?: Record<string, string> } = input;
  const isBootstrap = (verb === 'init' || verb === 'restore') && jobState(host, verb) === 'none';
  const whole = isBootstrap ? { ...given, certificates: await newPki(given.config, given.pki) } : given;
  await change(site, host, verb, () => startJob(host, verb, whole));
  return jobResult(site, host, { name: jobName(verb, input) });
}

export function masterCluster(site: Site, host: Host): Cluster {
  const cluster = host.setup?.controlPlane && clusterOf(site, host);
  if (!cluster) throw new HostError('/etc/kubernetes: No such file or directory');
  return cluster;
}

/** The PKI files that masters share. One key pair stands in for all three CAs and for the service account key. */
function sharedPki({ pki: { authority } }: Cluster): Record<string, string> {
  const pairs = [
    ['ca.crt', 'ca.key'],
    ['sa.pub', 'sa.key'],
    ['front-proxy-ca.crt', 'front-proxy-ca.key'],
    ['etcd/ca.crt', 'etcd/ca.key'],
  ] as const;
  return Object.fromEntries(
    pairs.flatMap(([cert, key]) => [
      [cert, authority.cert],
      [key, authority.key],
    ]),
  );
}
