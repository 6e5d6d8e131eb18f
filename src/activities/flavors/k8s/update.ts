import { withAddress } from '../../../model/cluster/node';
import type { AddressedMachine, Machine } from '../../../model/cluster/node';
import { kubernetesOf, poolRecord, reaching, rolloutPolicyOf } from '../../../model/cluster/record';
import { fitsMachine, withImageVersion } from '../../../model/cluster/template';
import { Blocked } from '../../../model/common/errors';
import { MASTER_POOL } from '../../../model/common/names';
import { milliseconds } from '../../../model/common/schema-fields';
import { traitsOf } from '../../../model/common/versions';
import { newConfiguration, PLAIN_TEXT } from '../../../model/kubernetes/encryption';
import { downloadsForUpdate } from '../../../model/kubernetes/host-setup';
import {
  clusterDocuments,
  etcdDataDir,
  initDocuments,
  inPlaceDocuments,
  yamlDocuments,
} from '../../../model/kubernetes/kubeadm';
import { ANNOTATIONS, LABELS, membershipOf, protectionLevelOf } from '../../../model/kubernetes/nodes';
import { adoptAgainRemedy } from '../../../model/kubernetes/own-encryption';
import { KUBERNETES_REGISTRY, registryFile } from '../../../model/spec/host-rules';
import type { LeasedContext, ClusterContext } from '../../context/cluster';
import { packagesFor } from '../../context/host-configuration';
import { patchNode } from '../../kubernetes/nodes';
import { newToken } from '../../kubernetes/tokens';
import { templateId } from '../../runtime/template-id';
import type { JobState, Update } from '../../ssh/verbs';
import { nodeSetup, ownApi } from './bootstrap';
import { kubernetesApi } from './control-plane';
import { restartOutdatedProxy } from './kube-proxy';
import { addonsToKeep } from './kubeadm-addons';
import { runtimeFiles } from './prepare';
import { canRotateServingCertificate, canVerifyKubelets } from './serving-certificates';
import { assertSameEncryption } from './stored-configuration';
import { resume, serveAgain, suspend } from './suspend';

// Gives a node its pool's software where it is, by kubeadm's own upgrade.

/** kubeadm's own limit for each static pod, after which it rolls that back. */
const LONGEST_RESTART_SECONDS = 300;

/** Stands for the template of a node that has its pool's software on another kind of machine, and so is stale. */
const OTHER_MACHINE = 'other-machine';

/** Without a new version there is little to wait for, and the new settings may be what lets a download succeed. */
export async function download({ hosts, record }: ClusterContext, machine: Machine): Promise<void> {
  if (machine.version === kubernetesOf(record, machine.pool).version) return;
  await hosts.runJob(
    machine,
    'download-update',
    {
      downloads: downloadsForUpdate(record, machine),
      kubeadmConfig: yamlDocuments(clusterDocuments(record)),
      ...(machine.pool === MASTER_POOL && { controlPlane: { etcdDataDir: etcdDataDir(record) } }),
    },
    'The download',
  );
}

export async function update(cluster: LeasedContext, unaddressed: Machine, id: string): Promise<void> {
  const machine = withAddress(unaddressed);
  const { hosts } = cluster;
  const stateOfJob = async (): Promise<JobState> => (await hosts.call(machine, 'update-state', { id })).state;
  // An earlier attempt's job may have a lone master's API down, so nothing is asked of Kubernetes before that has ended.
  if ((await stateOfJob()) === 'running') await hosts.awaitEarlierJob(machine, `update-${id}`, 'The update');
  if ((await stateOfJob()) !== 'succeeded') await runUpdate(cluster, machine, id);
  await recordUpdate(cluster, machine);
}

async function runUpdate(cluster: LeasedContext, machine: AddressedMachine, id: string): Promise<void> {
  const { hosts, record } = cluster;
  const isMaster = machine.pool === MASTER_POOL;
  const rotates = await canRotateServingCertificate(cluster, machine);
  const input = { id, ...(await inputFor(cluster, machine, rotates)) };
  await suspend(cluster, machine, 'updating');
  // A node of an earlier release lacks its address, without which no master approves its kubelet's certificate.
  await patchNode(await kubernetesApi(cluster), machine.name, () => ({
    metadata: {
      labels: { [LABELS.address]: machine.address, ...(!rotates && { [LABELS.servingCertificate]: null }) },
    },
  }));
  // This comes first, as kubeadm can start the new API server and then roll it back, which would leave no trace.
  if (isMaster) await cluster.amend(reaching(cluster.record, [kubernetesOf(record).version]));
  await hosts.runJob(machine, 'update', input, 'The update').catch(async (error: unknown) => {
    if (!isMaster || !(error instanceof Blocked)) throw error;
    await serveAgain(cluster, machine);
    const { name } = cluster;
    const remedy = `${error.obstacle.remedy} If the spec's settings are the cause, run slipway cancel ${name} and correct them. slipway resume ${name} tries again now.`;
    throw new Blocked({ ...error.obstacle, remedy, backsOff: true });
  });
}

async function inputFor(
  cluster: LeasedContext,
  machine: AddressedMachine,
  rotatesServingCertificate: boolean,
): Promise<Omit<Update, 'id'>> {
  const { record } = cluster;
  const { pool } = machine;
  const readySeconds = Math.ceil(milliseconds(rolloutPolicyOf(record, pool).readyTimeout) / 1000);
  const timeoutSeconds = Math.min(LONGEST_RESTART_SECONDS, readySeconds);
  const runtime = machine.isInherited ? [] : runtimeFiles(cluster, pool);
  const { files, ...setup } = await nodeSetup(cluster, machine, rotatesServingCertificate, runtime);
  // The owner's containerd may have a mirror of its own for that registry.
  const ownersFile = machine.isInherited ? registryFile(KUBERNETES_REGISTRY) : undefined;
  const forEveryNode = {
    ...setup,
    files: files.filter(({ path }) => path !== ownersFile),
    packages: packagesFor(record, pool),
    downloads: downloadsForUpdate(record, machine),
    upgradeConfig: yamlDocuments(inPlaceDocuments(record, pool, timeoutSeconds)),
  };
  if (pool !== MASTER_POOL)
    return { ...forEveryNode, command: 'node', kubeadmConfig: yamlDocuments(clusterDocuments(record)) };

  await assertSameEncryption(cluster, adoptAgainRemedy(cluster.name));
  const kept = traitsOf(kubernetesOf(record).version).lacksUpgradePhases
    ? await addonsToKeep(cluster)
    : undefined;
  // The token is never stored, as no phase that uses it is run.
  const documents = initDocuments(record, machine, newToken(machine.name), await canVerifyKubelets(cluster));
  return {
    ...forEveryNode,
    command: (await isFirstAtVersion(cluster, machine)) ? 'apply' : 'node',
    kubeadmConfig: yamlDocuments(documents),
    ownApi: ownApi(cluster, machine),
    patches: { ...setup.patches, ...kept?.patches },
    controlPlane: {
      etcdDataDir: etcdDataDir(record),
      // No key is made while any master lacks this file, so the others write plain text too.
      encryption: newConfiguration(record, PLAIN_TEXT),
      putBack: kept?.putBack,
      timeoutSeconds,
    },
  };
}

async function isFirstAtVersion(cluster: LeasedContext, { name }: Machine): Promise<boolean> {
  const { core } = await kubernetesApi(cluster);
  const { items } = await core.listNode({ labelSelector: `${LABELS.pool}=${MASTER_POOL}` });
  const { version } = kubernetesOf(cluster.record);
  return !items.some((node) => node.metadata?.name !== name && membershipOf(node).kubeletVersion === version);
}

async function recordUpdate(cluster: LeasedContext, machine: Machine): Promise<void> {
  const { provider, record } = cluster;
  const { name, pool, image } = machine;
  const { template } = poolRecord(record, pool);
  const { version } = kubernetesOf(record, pool);
  const id = fitsMachine(template, machine)
    ? templateId(withImageVersion(template, image?.version))
    : OTHER_MACHINE;
  // A master is of no use to the cluster until this, so it does not wait for the provider's slow marks.
  await serveAgain(cluster, machine);
  await provider.annotate(name, 'version', () => version);
  await provider.annotate(name, 'templateId', () => id);
  if (pool === MASTER_POOL) await provider.annotate(name, 'etcdVersion', () => template.etcdVersion);
  await restartOutdatedProxy(cluster, name);
  const rotates = await canRotateServingCertificate(cluster, machine);
  await resume(
    cluster,
    { ...machine, version },
    {
      labels: {
        [LABELS.protections]: protectionLevelOf(record, pool),
        ...(rotates && { [LABELS.servingCertificate]: 'rotated' }),
      },
      annotations: { [ANNOTATIONS.templateId]: id, [ANNOTATIONS.version]: version },
    },
  );
}
