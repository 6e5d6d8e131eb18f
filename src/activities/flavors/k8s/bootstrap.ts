import { internalEndpoint } from '../../../model/cluster/api-endpoint';
import type { HostFile } from '../../../model/cluster/host-files';
import type { AddressedMachine } from '../../../model/cluster/node';
import { kubernetesOf } from '../../../model/cluster/record';
import { MASTER_POOL } from '../../../model/common/names';
import { hasSecureDefaults, signsKubelets } from '../../../model/kubernetes/control-plane-defaults';
import { inheritedConfiguration, keyAfter, newConfiguration } from '../../../model/kubernetes/encryption';
import { etcdDataDir, initDocuments, patchFiles, yamlDocuments } from '../../../model/kubernetes/kubeadm';
import { filesForJoin } from '../../../model/kubernetes/node-defaults';
import { ANNOTATIONS, membershipOf, STARTUP_TAINT } from '../../../model/kubernetes/nodes';
import { API_PORT } from '../../../model/spec/network-schema';
import { archiveOf } from '../../context/backups';
import type { LeasedContext } from '../../context/cluster';
import { hostSetup } from '../../context/host-configuration';
import { deleteNode, patchNode } from '../../kubernetes/nodes';
import { newToken } from '../../kubernetes/tokens';
import type { NodeSetup, OwnApi } from '../../ssh/verbs';
import { apiProxyFiles, tellOfMasters } from './api-proxy';
import { kubernetesApi } from './control-plane';
import { listOwnNodes } from './health';
import { APPROVER_FILES } from './serving-certificates';
import { vxlanFiles } from './vxlan';

export function ownApi({ record, provider }: LeasedContext, { address }: AddressedMachine): OwnApi {
  return { balancer: provider.apiBalancer && internalEndpoint(record).host, address, port: API_PORT };
}

/** The spec's files are written again, because the reset after a failed join empties some of their folders. */
export async function nodeSetup(
  cluster: LeasedContext,
  machine: AddressedMachine,
  rotatesServingCertificate: boolean,
  otherFiles: HostFile[] = [],
): Promise<NodeSetup> {
  const { hosts, record, provider } = cluster;
  const { pool } = machine;
  const kubernetes = kubernetesOf(record, pool);
  const { files } = hostSetup(cluster, pool, [
    ...otherFiles,
    ...filesForJoin(record, pool, await hosts.call(machine, 'capacity', {}), rotatesServingCertificate),
    ...(pool === MASTER_POOL && hasSecureDefaults(kubernetes) ? APPROVER_FILES : []),
    ...vxlanFiles(cluster, machine.name),
    ...apiProxyFiles(cluster, machine),
  ]);

  return { files, hostOnly: provider.hostOnlyEndpoints, patches: patchFiles(kubernetes.kubeadm) };
}

/** Bootstraps the first master, for a new cluster or from the backup that is being restored. */
export async function bootstrap(cluster: LeasedContext, machine: AddressedMachine): Promise<void> {
  const { hosts, record } = cluster;
  const { state } = await hosts.call(machine, 'join-state', {});
  if (state === 'failed') await hosts.call(machine, 'reset-join', { etcdDataDir: etcdDataDir(record) });
  await tellOfMasters(cluster, machine);
  const signs = signsKubelets(kubernetesOf(record));
  // A restored cluster may have kubelets of an earlier release, and there is no API yet to ask.
  const config = yamlDocuments(
    initDocuments(record, machine, newToken(machine.name), signs && !record.restore),
  );
  const setup = await nodeSetup(cluster, machine, signs);
  const input = { ...setup, config, ownApi: ownApi(cluster, machine) };
  if (!record.restore)
    return hosts.runJob(machine, 'init', {
      ...input,
      encryption: newConfiguration(record, keyAfter([], 'first')),
    });

  const { backup } = record.restore;
  const archive = archiveOf(cluster);
  const { pki } = await archive.open(backup);
  if (state === 'none' || state === 'failed')
    await hosts.upload(machine, 'write-snapshot', await archive.snapshot(backup));
  const etcd = { mirror: record.spec.mirrors.etcd, dataDir: etcdDataDir(record), member: machine.name };
  await hosts.runJob(machine, 'restore', {
    ...input,
    pki,
    encryption: inheritedConfiguration(record, pki),
    etcd,
  });
}

/** On a host of an inventory, a restore's first master can have the name of a Node in the backup, but not its past. */
export async function forgetNamesake(cluster: LeasedContext, { name }: AddressedMachine): Promise<void> {
  await patchNode(await kubernetesApi(cluster), name, ({ spec }) => ({
    metadata: {
      annotations: {
        [ANNOTATIONS.joinStage]: null,
        [ANNOTATIONS.retirement]: null,
        [ANNOTATIONS.cordoned]: null,
      },
    },
    spec: {
      unschedulable: false,
      taints: [...(spec?.taints ?? []).filter(({ key }) => key !== STARTUP_TAINT.key), STARTUP_TAINT],
    },
  }));
}

/**
 * Cuts off the nodes that predate a restore. Old masters leave the API's load balancer, in case someone starts
 * them. Nodes that are newer than the backup lose their pod routes, because the restored cluster considers their
 * pod CIDRs free and assigns them again.
 */
export async function isolateOldNodes(cluster: LeasedContext, since: number): Promise<void> {
  const { provider } = cluster;
  const machines = await provider.listMachines();
  const items = await listOwnNodes(cluster, machines);
  const known = new Set(
    items.filter((node) => membershipOf(node).joinStage !== 'unjoined').map(({ metadata }) => metadata?.name),
  );
  const earlier = machines.filter(({ epoch }) => epoch < since);
  for (const { name } of earlier.filter(({ pool }) => pool === MASTER_POOL))
    await provider.apiBalancer?.setServing(name, false);
  // The backup's Node for a host that has joined again since has another pod CIDR.
  const joinedIn = new Map(
    items.map(({ metadata }) => [metadata?.name, metadata?.annotations?.[ANNOTATIONS.epoch]]),
  );
  for (const { name, epoch, pool } of earlier) {
    if (pool !== MASTER_POOL && Number(joinedIn.get(name)) < epoch)
      await deleteNode(await kubernetesApi(cluster), name);
  }
  const unknown = earlier.filter(({ name }) => !known.has(name));
  await provider.podRoutes?.remove(unknown.map(({ name }) => name));
}
