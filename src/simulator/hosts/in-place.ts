import { randomUUID } from 'node:crypto';
import minor from 'semver/functions/minor';
import type { Update, UpdateDownload, Verbs } from '../../activities/ssh/verbs';
import { storeConfiguration, storedMaxPods } from '../kubernetes/bootstrap';
import type { StepTime } from '../pace';
import { keyFileOf } from '../site/encryption';
import { listMembers, servesEtcd } from '../site/etcd';
import { controlPlaneOf, documentOf } from '../site/kubeadm-config';
import { HostError } from '../site/site';
import type { Site, Step } from '../site/site';
import type { Host } from '../site/state';
import { checkKubeadm, programsIn, reach, setupOf, writeFiles } from './node-setup';
import { checkInstall } from './scripts';

// Updates and patches. Their times are guesses.

const BOOT: StepTime = [20, 30, 60];

export const DOWNLOAD_UPDATE: Step<UpdateDownload>[] = [
  {
    name: 'all',
    time: [10, 20, 40],
    run(site, host, { downloads }) {
      checkInstall(site, host, {});
      programsIn(downloads);
    },
  },
];

/** Between `member` and `voter`, a master's etcd member and API server are down. */
export const UPDATE: Step<Update>[] = [
  { name: 'start', time: [2, 4, 8], run: installKubeadm },
  {
    name: 'member',
    time: [2, 4, 8],
    run: (site, host, { controlPlane }) => beginRestart(site, host, controlPlane !== undefined),
  },
  { name: 'voter', time: [10, 20, 40], run: restartControlPlane },
  { name: 'node', time: [2, 4, 8], run: restartKubelet },
];

function installKubeadm(
  site: Site,
  host: Host,
  { files, downloads, kubeadmConfig, controlPlane }: Update,
): void {
  checkInstall(site, host, { files });
  const { cluster, setup } = setupOf(site, host);
  host.programs = { kubelet: host.programs?.kubelet ?? '', kubeadm: programsIn(downloads).kubeadm };
  const configuration = documentOf('ClusterConfiguration', kubeadmConfig);
  checkKubeadm(host, configuration.kubernetesVersion);
  reach(site, host, cluster.endpoint);
  if (!controlPlane) return;
  if (minor(configuration.kubernetesVersion) > minor(setup.controlPlane?.version ?? '') + 1)
    throw new HostError(
      'Specified version to upgrade to is too high; kubeadm can upgrade only 1 minor version at a time',
    );
  if (controlPlane.encryption) setup.encryption ??= keyFileOf(controlPlane.encryption);
  storeConfiguration(cluster, configuration);
}

function beginRestart(site: Site, host: Host, checksEtcd: boolean): void {
  if (checksEtcd && listMembers(site, host).members.some(({ voting, healthy }) => voting && !healthy))
    throw new HostError('This member of etcd is not restarted while another is unhealthy.');
  host.isRestarting = true;
}

/** Like kubeadm, goes back to the old static pods if the new API server does not start. */
function restartControlPlane(site: Site, host: Host, { files, kubeadmConfig, controlPlane }: Update): void {
  delete host.isRestarting;
  const updated = { ...host, files: {} };
  writeFiles(updated, files);
  if (controlPlane) {
    const next = controlPlaneOf(documentOf('ClusterConfiguration', kubeadmConfig), updated.files);
    const crash = site.faults.strike('api-server-crashes', host.computerName)
      ? 'Error: a simulated crash'
      : next?.crash;
    if (crash) throw new HostError(`kube-apiserver keeps exiting:\n${crash}`);
    setupOf(site, host).setup.controlPlane = next;
  }
  host.files = updated.files;
}

function restartKubelet(site: Site, host: Host, { downloads }: Update): void {
  const { cluster, setup } = setupOf(site, host);
  host.programs = programsIn(downloads);
  if (setup.kubelet) setup.kubelet.maxPods = storedMaxPods(cluster);
}

export const DOWNLOAD_PATCHES: Step<object>[] = [{ name: 'all', time: [5, 10, 20], run: checkInstall }];

/** Each simulated host has one patch to install, which needs a reboot. */
export const INSTALL_PATCHES: Step<object>[] = [
  {
    name: 'all',
    time: [10, 20, 60],
    run(site, host) {
      checkInstall(site, host, {});
      host.patchedInBoot ??= host.bootId;
    },
  },
];

type RebootRequest = Verbs['reboot']['input'];

export function pendingPatches(
  _site: Site,
  host: Host,
  { id, reboot }: RebootRequest,
): Verbs['pending-patches']['output'] {
  const { bootId, patchedInBoot, lastReboot } = host;
  const isWanted = reboot === 'always' || (reboot === 'ifNeeded' && patchedInBoot === bootId);
  return {
    hasPackages: !patchedInBoot,
    needsReboot: lastReboot?.id === id ? lastReboot.bootId === bootId : isWanted,
  };
}

export function beginReboot(site: Site, host: Host, request: RebootRequest): Verbs['reboot']['output'] {
  if (pendingPatches(site, host, request).needsReboot) {
    beginRestart(site, host, host.setup?.member !== undefined && servesEtcd(site, host));
    host.lastReboot = { id: request.id, bootId: host.bootId };
  }
  return { bootId: host.lastReboot?.bootId ?? '' };
}

/** Takes a host that was asked to reboot down, and up again. Returns whether it did either. */
export function advanceReboot(site: Site, host: Host): boolean {
  const { computerName: name, lastReboot, bootId, running, isRestarting } = host;
  if (lastReboot?.bootId !== bootId) return false;
  if (running) {
    if (!site.waited(`${name} shut down`, [1, 1, 1])) return false;
    site.onJobStep(name, () => Object.assign(host, { running: false, isRestarting: true }));
    return true;
  }
  // A host that was switched off meanwhile is no longer restarting.
  if (!isRestarting || site.faults.on('reboot-hangs', name) || !site.waited(`${name} boot`, BOOT))
    return false;
  Object.assign(host, { running: true, bootId: randomUUID() });
  delete host.isRestarting;
  return true;
}
