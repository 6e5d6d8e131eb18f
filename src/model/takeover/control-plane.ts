import cloneDeep from 'lodash/cloneDeep';
import get from 'lodash/get';
import groupBy from 'lodash/groupBy';
import isEmpty from 'lodash/isEmpty';
import isEqual from 'lodash/isEqual';
import mapValues from 'lodash/mapValues';
import omit from 'lodash/omit';
import omitBy from 'lodash/omitBy';
import set from 'lodash/set';
import uniq from 'lodash/uniq';
import { dotted, rangeOf } from '../common/cidr';
import { mergedDeeply } from '../common/merge';
import { ADMISSION_FILE, controlPlaneDefaults } from '../kubernetes/control-plane-defaults';
import type { KubernetesSpec } from '../spec/cluster-spec';
import { flagsOf, programOf, PROGRAMS, STATIC_PODS, volumesOf } from '../spec/kubeadm-flags';
import type { StaticPod } from '../spec/kubeadm-flags';
import { commonTo, differencesOf, mayBeSecret, runningValues } from './differences';
import { flagsOfPod, mountsOf } from './static-pods';
import type { HandEdit, Mount } from './static-pods';
import { certificateOf, podIn } from './survey';
import type { Settings, StoredConfiguration, SurveyedMaster } from './survey';

// Puts the settings of a running control plane into a spec's terms. What runs outranks what kubeadm has stored.

const EXTRAS = PROGRAMS.flatMap((program) =>
  ['extraArgs', 'extraVolumes', 'extraEnvs'].map((list) => `${program}.${list}`),
);

/** Slipway sets these from other fields of the spec. */
const DERIVED = [
  ...['apiVersion', 'kind', 'kubernetesVersion', 'controlPlaneEndpoint', 'certificatesDir'],
  ...['networking.podSubnet', 'networking.serviceSubnet', 'apiServer.certSANs'],
];

/** @see https://kubernetes.io/docs/reference/config-api/kubeadm-config.v1beta4/ */
const KUBEADM_DEFAULTS = {
  apiServer: {},
  caCertificateValidityPeriod: '87600h0m0s',
  certificateValidityPeriod: '8760h0m0s',
  encryptionAlgorithm: 'RSA-2048',
  etcd: { local: { dataDir: '/var/lib/etcd' } },
  imageRepository: 'registry.k8s.io',
  networking: { dnsDomain: 'cluster.local' },
};

/** Against the pods of this configuration, every flag and mount that someone has added shows. */
export function withoutExtras(stored: StoredConfiguration): Settings {
  return omit(stored, EXTRAS);
}

/** The stored settings that are neither kubeadm's defaults, nor read from what runs. */
export function storedSettings(stored: StoredConfiguration): Settings {
  const differences = differencesOf(omit(stored, EXTRAS, DERIVED), KUBEADM_DEFAULTS);
  return runningValues(differences.filter(({ running }) => running !== undefined));
}

/** The address at this place in the range of Services, such as 1 for the API's. */
export function serviceAddress({ networking }: StoredConfiguration, place: number): string {
  return dotted(rangeOf(networking?.serviceSubnet ?? '10.96.0.0/12').first + place);
}

/** The names in a master's certificate for the API that kubeadm would not put there by itself. */
export function addedNames(stored: StoredConfiguration, master: SurveyedMaster): string[] {
  const service = 'kubernetes.default.svc';
  const usual = [
    ...['kubernetes', 'kubernetes.default', service, `${service}.${stored.networking?.dnsDomain}`],
    ...[
      serviceAddress(stored, 1),
      stored.controlPlaneEndpoint?.replace(/:\d+$/, ''),
      master.name,
      master.address,
    ],
  ];
  return certificateOf(master, 'apiserver.crt')?.names.filter((name) => !usual.includes(name)) ?? [];
}

/** A cluster that Slipway has built and released has them. */
export function runsSecureDefaults(masters: SurveyedMaster[]): boolean {
  return masters.every(({ master }) =>
    Object.values(flagsOfPod(podIn(master.manifests, 'kube-apiserver')))
      .flat()
      .includes(ADMISSION_FILE),
  );
}

function isSlipways({ pod, path: [section, name], running }: HandEdit): boolean {
  const kubeadm = {
    clusterConfiguration: {},
    kubeletConfiguration: {},
    kubeProxyConfiguration: {},
    ignorePreflightErrors: [],
  };
  const [defaults, program] = [controlPlaneDefaults({ kubeadm }, true), programOf(pod)];
  return section === 'mounts'
    ? volumesOf(defaults, program).some(({ mountPath }) => mountPath === name)
    : flagsOf(defaults, program).some((flag) => flag.name === name && isEqual([flag.value], running));
}

/** The fields of a pod that no patch of Slipway's sets, because their values depend on the version. */
const NOT_PATCHED = /^spec\.containers\.0\.(command|image|volumeMounts)$/;

function canCarry(edit: HandEdit): boolean {
  const { pod, path, running } = edit;
  if (mayBeSecret(edit) || NOT_PATCHED.test(path.join('.'))) return false;
  // kubeadm's configuration can add flags, mounts and variables, but take none away, and etcd gets no mount.
  return isField(edit) || (running !== undefined && !(pod === 'etcd' && path[0] === 'mounts'));
}

function isField({ path: [section] }: HandEdit): boolean {
  return section === 'metadata' || section === 'spec';
}

/** kubeadm sorts a flag's values, although it is the first issuer that signs tokens. */
function isSorted(values: unknown[]): boolean {
  return isEqual(values, values.toSorted());
}

function extrasOf(pod: StaticPod, edits: HandEdit[], mounts: Mount[]): Record<string, object[]> {
  const under = (section: string): [name: string, values: unknown[]][] =>
    edits.flatMap(({ pod: edited, path: [first, name = ''], running }) =>
      edited === pod && first === section ? [[name, running as unknown[]]] : [],
    );
  const added = mounts.filter(({ mountPath }) => under('mounts').some(([path]) => path === mountPath));
  return {
    extraArgs: under('flags').flatMap(([name, values]) =>
      (isSorted(values) ? values : values.slice(0, 1)).map((value) => ({ name, value })),
    ),
    // A pod can mount one volume twice, and kubeadm cannot.
    extraVolumes: added.map((mount, index) =>
      mounts.filter(({ name }) => name === mount.name).length > 1
        ? { ...mount, name: `extra-${index}` }
        : mount,
    ),
    extraEnvs: under('env').map(([name, [value]]) => ({ name, ...(value as object) })),
  };
}

type Patches = NonNullable<KubernetesSpec['kubeadm']['patches']>;
type PatchStep = NonNullable<Patches[StaticPod]>[number];

export interface ControlPlaneSettings {
  clusterConfiguration: Settings;
  patches: Patches;
}

function patchesOf(edits: HandEdit[], stepsOf: (edit: HandEdit) => PatchStep[]): Patches {
  return omitBy(
    mapValues(groupBy(edits, 'pod'), (ofPod) => ofPod.flatMap(stepsOf)),
    isEmpty,
  );
}

/** `edits` has a list for each master. */
function sharedEdits(edits: HandEdit[][]): HandEdit[] {
  return commonTo(edits.map((ofMaster) => ofMaster.map((edit) => ({ ...edit, rendered: undefined })))).filter(
    canCarry,
  );
}

/** Carries over the flags, mounts and variables that all masters share. */
export function controlPlaneSettings(
  stored: StoredConfiguration,
  masters: SurveyedMaster[],
  edits: HandEdit[][],
): ControlPlaneSettings {
  const hasSlipways = runsSecureDefaults(masters);
  const shared = sharedEdits(edits).filter((edit) => !(hasSlipways && isSlipways(edit)));
  const clusterConfiguration = cloneDeep(storedSettings(stored));
  const add = (path: string, list: unknown[]): unknown =>
    list.length > 0 && set(clusterConfiguration, path, list);
  add('apiServer.certSANs', uniq(masters.flatMap((master) => addedNames(stored, master))));
  for (const pod of STATIC_PODS) {
    const mounts = mountsOf(podIn(masters[0]?.master.manifests ?? [], pod) ?? {});
    for (const [name, list] of Object.entries(extrasOf(pod, shared, mounts)))
      add(`${programOf(pod)}.${name}`, list);
  }
  const laterValues = ({ path: [section, name], running }: HandEdit): PatchStep[] =>
    section === 'flags' && !isSorted(running as string[])
      ? (running as string[])
          .slice(1)
          .map((value) => ({ op: 'add', path: '/spec/containers/0/command/-', value: `--${name}=${value}` }))
      : [];
  return { clusterConfiguration, patches: patchesOf(shared, laterValues) };
}

/** Carries over the other fields. `edits` are against the pods of these settings, as kubeadm derives probes from flags. */
export function withEditedFields(
  { clusterConfiguration, patches }: ControlPlaneSettings,
  edits: HandEdit[][],
): ControlPlaneSettings {
  const stepOf = ({ path, running }: HandEdit): PatchStep[] => {
    const pointer = path.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
    return [
      running === undefined
        ? { op: 'remove', path: pointer }
        : { op: 'add', path: pointer, value: running as PatchStep['value'] },
    ];
  };
  return {
    clusterConfiguration,
    patches: mergedDeeply([patches, patchesOf(sharedEdits(edits).filter(isField), stepOf)]),
  };
}

/** After a restore by hand, etcd's data is where the masters say, whatever kubeadm has stored. */
export function withRunningDataDir(
  stored: StoredConfiguration,
  masters: SurveyedMaster[],
): StoredConfiguration {
  const [dataDir, other] = uniq(
    masters.map(({ master }) => flagsOfPod(podIn(master.manifests, 'etcd'))['data-dir']?.at(-1)),
  );
  return dataDir && !other ? set(cloneDeep(stored), 'etcd.local.dataDir', dataDir) : stored;
}

/** The flags in kubeadm's stored configuration that no master runs with. */
export function flagsNotRunning(stored: StoredConfiguration, masters: SurveyedMaster[]): string[] {
  return STATIC_PODS.flatMap((pod) =>
    flagsOf(stored, programOf(pod)).flatMap(({ name, value }) =>
      masters.some(({ master }) => get(flagsOfPod(podIn(master.manifests, pod)), [name])?.includes(value))
        ? []
        : `--${name} of ${pod}`,
    ),
  );
}
