import type { V1Pod } from '@kubernetes/client-node';

import omit from 'lodash/omit';
import { CRI_SOCKET, KUBEADM_API } from '../kubernetes/kubeadm';
import { STATIC_PODS } from '../spec/kubeadm-flags';
import type { StaticPod } from '../spec/kubeadm-flags';
import { API_PORT } from '../spec/network-schema';
import { differencesOf } from './differences';
import type { Difference } from './differences';
import { apiServerVersionOf, podIn } from './survey';
import type { Manifest, SurveyedMaster } from './survey';

// Compares a master's static pods with those that kubeadm would write.

/** An entry of `extraVolumes` in kubeadm's configuration. */
export interface Mount {
  name: string;
  hostPath: string;
  mountPath: string;
  readOnly: boolean;
  pathType?: string;
}

/** The path of its difference begins with `flags`, `mounts` or `env`, or else is that of a field of the pod. */
export interface HandEdit extends Difference {
  pod: StaticPod;
}

/** etcd reads these only when a member first starts, and kubeadm lists the members anew at each upgrade. */
const FIRST_START_FLAGS = ['initial-cluster', 'initial-cluster-state'];

/** The documents from which a master's kubeadm renders its static pods, at the version that they run. */
export function renderingDocuments(master: SurveyedMaster, clusterConfiguration: object): object[] {
  return [
    {
      apiVersion: KUBEADM_API,
      kind: 'InitConfiguration',
      nodeRegistration: { name: master.name, criSocket: CRI_SOCKET },
      localAPIEndpoint: { advertiseAddress: master.address, bindPort: API_PORT },
      // host/survey.sh puts them there.
      patches: { directory: '/mnt/patches' },
    },
    { ...clusterConfiguration, kubernetesVersion: `v${apiServerVersionOf(master)}` },
  ];
}

/** The values of each flag in a command, whether it is written as `--a=b`, `--a b` or `--a`. */
export function flagsIn([, ...words]: string[]): Record<string, string[]> {
  const flags = new Map<string, string[]>();
  words.map(String).forEach((word, index, all) => {
    const [, name, given] = /^--?([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const next = all[index + 1];
    if (name)
      flags.set(name, [
        ...(flags.get(name) ?? []),
        given ?? (next?.startsWith('-') === false ? next : 'true'),
      ]);
  });
  return Object.fromEntries(flags);
}

export function flagsOfPod(pod?: V1Pod): Record<string, string[]> {
  const { command = [], args = [] } = pod?.spec?.containers[0] ?? {};
  return flagsIn([...command, ...args]);
}

/** The mounts that kubeadm's configuration can express. */
export function mountsOf({ spec }: V1Pod): Mount[] {
  return (spec?.containers[0]?.volumeMounts ?? []).flatMap(
    ({ name, mountPath, readOnly = false, ...others }) => {
      const { path, type } = spec?.volumes?.find((volume) => volume.name === name)?.hostPath ?? {};
      return path && Object.keys(others).length === 0
        ? { name, hostPath: path, mountPath, readOnly, ...(type && { pathType: type }) }
        : [];
    },
  );
}

/** A pod in the form in which it is compared. The tags of its images are left out, as an upgrade is to change them. */
function comparable(pod: V1Pod): object {
  const { metadata, spec } = pod;
  const [own, ...sidecars] = spec?.containers ?? [];
  const mounts = mountsOf(pod);
  const container = {
    ...omit(own, 'args', 'env'),
    command: own?.command?.[0],
    image: own?.image?.replace(/(:[^:/@]+)?(@.*)?$/, ''),
    volumeMounts: own?.volumeMounts?.filter(
      ({ mountPath }) => !mounts.some((each) => each.mountPath === mountPath),
    ),
  };
  return {
    flags: omit(flagsOfPod(pod), FIRST_START_FLAGS),
    // A list is one value, so that a mount or a variable differs as a whole.
    mounts: Object.fromEntries(mounts.map((mount) => [mount.mountPath, [omit(mount, 'name', 'mountPath')]])),
    env: Object.fromEntries((own?.env ?? []).map(({ name, ...value }) => [name, [value]])),
    metadata: omit(metadata, 'creationTimestamp'),
    spec: { ...omit(spec, 'volumes'), containers: { ...[container, ...sidecars] } },
  };
}

export function handEditsOf({ master }: SurveyedMaster, rendered: Manifest[]): HandEdit[] {
  return STATIC_PODS.flatMap((pod) =>
    differencesOf(comparable(podIn(master.manifests, pod) ?? {}), comparable(podIn(rendered, pod) ?? {})).map(
      (difference) => ({ ...difference, pod }),
    ),
  );
}

export function subjectOf({ pod, path }: HandEdit): string {
  const [section, name] = path;
  if (section === 'flags') return `${pod}'s flag --${name}`;
  if (section === 'mounts') return `${pod}'s mount at ${name}`;
  return section === 'env' ? `${pod}'s variable ${name}` : `${pod}'s field ${path.join('.')}`;
}
