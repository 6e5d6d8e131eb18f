import { predecessorOf, withAddress } from '../../../model/cluster/node';
import type { AddressedMachine, Machine } from '../../../model/cluster/node';
import { hasControlPlane, kubernetesOf, reaching } from '../../../model/cluster/record';
import { Blocked, messageOf } from '../../../model/common/errors';
import { MASTER_POOL } from '../../../model/common/names';
import { closed } from '../../../model/common/obstacle';
import { inheritedConfiguration } from '../../../model/kubernetes/encryption';
import { etcdDataDir, internalApiUrl, joinDocuments, yamlDocuments } from '../../../model/kubernetes/kubeadm';
import { withMetadata } from '../../../model/kubernetes/node-metadata';
import {
  ANNOTATIONS,
  inheritedLabels,
  LABELS,
  labelsFor,
  membershipOf,
  STARTUP_TAINT,
} from '../../../model/kubernetes/nodes';
import { podCidrOf } from '../../../model/spec/network';
import type { LeasedContext } from '../../context/cluster';
import { revokeAgain } from '../../kubernetes/access';
import { dropPreservedMetadata, readPreservedMetadata } from '../../kubernetes/node-metadata';
import { deleteNode, patchNode, readNode } from '../../kubernetes/nodes';
import { issueToken, revokeToken } from '../../kubernetes/tokens';
import { untilOpen, waitUpTo } from '../../runtime/wait';
import { applyAddons } from './addons';
import { catchUpProxies, tellOfMasters } from './api-proxy';
import { bootstrap, forgetNamesake, isolateOldNodes, nodeSetup, ownApi } from './bootstrap';
import { askJoinedMaster, crashOn, kubernetesApi, readPki } from './control-plane';
import { leave, stepDown } from './leave';
import { forgetRestoredUpdates } from './restored-updates';
import { canRotateServingCertificate } from './serving-certificates';
import { storeVersion } from './stored-configuration';
import { introduceToPeers } from './vxlan';

const REGISTRATION_TIMEOUT_MS = 180_000;

export async function join(cluster: LeasedContext, unaddressed: Machine): Promise<void> {
  const machine = withAddress(unaddressed);
  const isMaster = machine.pool === MASTER_POOL;
  const isFirst = isMaster && !hasControlPlane(cluster.record);
  if (isMaster && cluster.record.joining !== machine.name) await cluster.amend({ joining: machine.name });
  await (isFirst ? bootstrap(cluster, machine) : runJoin(cluster, machine)).catch(async (error: unknown) => {
    throw isMaster && error instanceof Blocked ? await undoFailedJoin(cluster, machine, error) : error;
  });
  // Add the first master to the load balancer before amending the record. After the amendment, every plan reaches
  // the API through the load balancer, which must have a backend by then.
  if (isFirst) await cluster.provider.apiBalancer?.setServing(machine.name, true);
  if (isFirst && cluster.record.restore && machine.login) await forgetNamesake(cluster, machine);
  if (isMaster) {
    const { record } = cluster;
    const reached = reaching(record, [machine.version ?? kubernetesOf(record).version]);
    await cluster.amend({ ...reached, ...(record.restore && { restoredIn: record.restore.since }) });
    // This comes before the admission, after which no later run would repeat the join.
    if (record.restore) {
      await revokeAgain(await kubernetesApi(cluster), cluster.record.revocations);
      await isolateOldNodes(cluster, record.restore.since);
      await forgetRestoredUpdates(cluster);
    }
    if (!isFirst) await cluster.provider.apiBalancer?.setServing(machine.name, true);
  }
  await admit(cluster, machine).catch(async (error: unknown) => {
    const hasLeft = isMaster && error instanceof Blocked && (await stepDown(cluster, machine));
    throw hasLeft ? new Blocked({ ...error.obstacle, backsOff: true }) : error;
  });
}

/**
 * Removes a master whose join has failed from etcd, so that it keeps no vote. Resolves to the error to block with.
 */
async function undoFailedJoin(cluster: LeasedContext, machine: Machine, failure: Blocked): Promise<Blocked> {
  const crash = await crashOn(cluster, machine);
  if (hasControlPlane(cluster.record)) {
    await leave(cluster, machine);
    await deleteNode(await kubernetesApi(cluster), machine.name);
  }
  if (!crash) return failure;
  // The host script reports "keeps exiting" only for a container that crashes although its dependencies are up.
  const { reason, remedy: readTheLog } = failure.obstacle;
  if (!reason.includes('keeps exiting')) return new Blocked(closed(`${reason}${crash}`, readTheLog));
  const { name } = cluster;
  const remedy = `The master is not a member of etcd. If the spec's settings are the cause, run slipway cancel ${name} and correct them. slipway resume ${name} tries again now.`;
  return new Blocked({ ...closed(crash, remedy), backsOff: true });
}

async function runJoin(cluster: LeasedContext, machine: AddressedMachine): Promise<void> {
  const { hosts, record } = cluster;
  const isMaster = machine.pool === MASTER_POOL;
  const { state } = await hosts.call(machine, 'join-state', {});
  if (state === 'succeeded') return;
  // An earlier attempt's kubeadm is still running with its own token, so just attach to that job.
  if (state === 'running')
    return hosts.runJob(machine, 'join', { config: '', discovery: '', files: [], hostOnly: [] });

  const kubernetes = await kubernetesApi(cluster);
  if (state === 'failed') {
    await leave(cluster, machine);
    await hosts.call(machine, 'reset-join', { etcdDataDir: etcdDataDir(record) });
  }
  // Any Node with this name is left over from a join that was undone.
  await deleteNode(kubernetes, machine.name);
  await tellOfMasters(cluster, machine);
  if (isMaster) await storeVersion(cluster, machine);
  const rotates = await canRotateServingCertificate(cluster, machine);
  const pki = isMaster ? await readPresentPki(cluster) : undefined;
  const server = internalApiUrl(record);
  const authority = Buffer.from(kubernetes.authority).toString('base64');
  await hosts.runJob(machine, 'join', {
    config: yamlDocuments(
      joinDocuments(record, machine, await issueToken(kubernetes, machine.name), rotates),
    ),
    discovery: yamlDocuments([
      {
        apiVersion: 'v1',
        kind: 'Config',
        clusters: [{ name: '', cluster: { server, 'certificate-authority-data': authority } }],
      },
    ]),
    ...(await nodeSetup(cluster, machine, rotates)),
    ...(pki && { pki, encryption: inheritedConfiguration(record, pki), ownApi: ownApi(cluster, machine) }),
  });
}

/** A master that has left etcd, or that a restore has replaced, may have encryption keys that are out of date. */
function readPresentPki(cluster: LeasedContext): Promise<Record<string, string>> {
  const { hosts, record } = cluster;
  return askJoinedMaster(cluster, async (master) => {
    if (master.epoch < (record.restore?.since ?? 0) || !(await hosts.call(master, 'etcd-serves', {})).serves)
      throw new Error(`${master.name} is not part of etcd's quorum`);
    return readPki(cluster, master);
  });
}

/**
 * Gives a registered node its pod route, its labels and the metadata of the node that it replaces. Only then is
 * the startup taint removed, so that pods can be scheduled.
 */
async function admit(cluster: LeasedContext, machine: AddressedMachine): Promise<void> {
  const { name, address } = machine;
  const replaces = predecessorOf(machine);
  const kubernetes = await kubernetesApi(cluster);
  let podCidr = '';
  await untilOpen(
    async () => {
      const remedy = 'Look at journalctl -u kubelet on the host, and at kube-controller-manager.';
      try {
        const node = await readNode(kubernetes, name);
        podCidr = node?.spec?.podCIDR ?? '';
        return podCidr || (node && !podCidrOf(cluster.record.spec))
          ? 'open'
          : closed(`Node ${name} has not registered, or has no pod range.`, remedy);
      } catch (error) {
        // The load balancer forwards to the first master only after a health probe has passed.
        return closed(`The API does not answer through its balancer: ${messageOf(error)}`, remedy);
      }
    },
    waitUpTo(cluster.services.intervals, REGISTRATION_TIMEOUT_MS),
  );
  await cluster.provider.podRoutes?.add(name, { podCidr, address });
  await introduceToPeers(cluster, machine);
  if (machine.pool === MASTER_POOL) await catchUpProxies(cluster);
  // Nodes need the pod network to become Ready, and the cloud provider to be initialised.
  if (machine.pool === MASTER_POOL && cluster.record.lifecycle === 'creating')
    await applyAddons(
      cluster,
      ({ early }) => early,
      () => machine,
    );
  await revokeToken(kubernetes, name);
  const preserved = replaces === undefined ? undefined : await readPreservedMetadata(kubernetes, replaces);
  await patchNode(kubernetes, name, (node) => {
    const { labels, annotations, taints } = withMetadata(node, preserved);
    return {
      metadata: {
        labels: {
          ...labels,
          ...cluster.provider.topologyLabels(machine),
          ...labelsFor(cluster.record, machine),
          [LABELS.address]: address,
        },
        annotations: {
          [ANNOTATIONS.joinStage]: 'joined',
          ...annotations,
          ...(machine.login && { [ANNOTATIONS.epoch]: String(machine.epoch) }),
        },
      },
      spec: { taints: taints.filter(({ key }) => key !== STARTUP_TAINT.key) },
    };
  });
}

export async function accept(cluster: LeasedContext, machine: Machine): Promise<void> {
  const [name, replaces] = [machine.name, predecessorOf(machine)];
  const kubernetes = await kubernetesApi(cluster);
  await patchNode(kubernetes, name, (node) => ({
    metadata: {
      // The backup that a takeover begins with has its Nodes without these.
      ...(machine.isInherited && { labels: inheritedLabels(cluster.record, machine, node) }),
      annotations: {
        [ANNOTATIONS.joinStage]: 'valid',
        // A node that was changed in place is now only cordoned, and its next step undoes that.
        ...(membershipOf(node).retirement === 'restarted' && { [ANNOTATIONS.retirement]: 'draining' }),
      },
    },
  }));
  if (replaces !== undefined) await dropPreservedMetadata(kubernetes, replaces);
}
