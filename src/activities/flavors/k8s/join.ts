import { Blocked, messageOf } from '../../../model/errors';
import { closed } from '../../../model/gate';
import { internalApiAddress } from '../../../model/network/api-endpoint';
import { apiUrl, joinDocuments } from '../../../model/kubernetes/kubeadm';
import { inheriting } from '../../../model/kubernetes/legacy';
import { ANNOTATIONS, labelsFor, STARTUP_TAINT } from '../../../model/kubernetes/nodes';
import { yamlDocuments } from '../../../model/kubernetes/yaml';
import { MASTER_POOL } from '../../../model/names';
import { withAddress } from '../../../model/node';
import type { AddressedMachine, Machine } from '../../../model/node';
import { podRoute } from '../../../model/node-graph';
import { hasControlPlane, kubernetesOf, reaching } from '../../../model/record';
import { setServing } from '../../azure/provision';
import type { HeldCluster } from '../../cluster';
import { dropLegacy, legacyFrom } from '../../kubernetes/legacies';
import { deleteNode, patchNode, readNode } from '../../kubernetes/nodes';
import { issueToken, revokeToken } from '../../kubernetes/tokens';
import { patience, untilOpen } from '../../wait';
import { applyAddons } from './addons';
import { askJoinedMaster, kubernetesApi } from './control-plane';
import { crashOn } from './crashes';
import { cutOffThePast, found, ownApi } from './found';
import { storeVersion } from './hop';
import { leave, stepDown } from './leave';

const REGISTRATION_TIMEOUT_MS = 180_000;

export async function join(cluster: HeldCluster, unaddressed: Machine): Promise<void> {
  const machine = withAddress(unaddressed);
  const isMaster = machine.pool === MASTER_POOL;
  const isFirst = isMaster && !hasControlPlane(cluster.record);
  await (isFirst ? found(cluster, machine) : runJoin(cluster, machine)).catch(async (error: unknown) => {
    throw isMaster && error instanceof Blocked ? await undoFailedJoin(cluster, machine, error) : error;
  });
  // Once the record says so, every plan asks the cluster through its balancer, so that must lead somewhere.
  if (isFirst) await setServing(cluster.resources, machine.name, true);
  if (isMaster) {
    const { record } = cluster;
    const reached = reaching(record, [machine.version ?? kubernetesOf(record).version]);
    await cluster.amend({ ...reached, ...(record.restore && { restoredIn: record.restore.since }) });
    if (record.restore) await cutOffThePast(cluster, record.restore.since);
    if (!isFirst) await setServing(cluster.resources, machine.name, true);
  }
  await admit(cluster, machine).catch(async (error: unknown) => {
    const hasLeft = isMaster && error instanceof Blocked && (await stepDown(cluster, machine));
    throw hasLeft ? new Blocked({ ...error.obstacle, backsOff: true }) : error;
  });
}

/** A master whose join has failed must not keep its vote. Resolves to what blocks the operation. */
async function undoFailedJoin(cluster: HeldCluster, machine: Machine, failure: Blocked): Promise<Blocked> {
  const crash = await crashOn(cluster, machine);
  if (hasControlPlane(cluster.record)) {
    await leave(cluster, machine);
    await deleteNode(await kubernetesApi(cluster), machine.name);
  }
  if (!crash) return failure;
  // The host script says so only of a part that exits although all that it needs is there.
  const { reason, remedy: readTheLog } = failure.obstacle;
  if (!reason.includes('keeps exiting')) return new Blocked(closed(`${reason}${crash}`, readTheLog));
  const { name } = cluster;
  const remedy = `It has no vote in etcd. If the spec's settings are the cause, run slipway cancel ${name} and correct them. slipway resume ${name} tries again now.`;
  return new Blocked({ ...closed(crash, remedy), backsOff: true });
}

async function runJoin(cluster: HeldCluster, machine: AddressedMachine): Promise<void> {
  const { hosts, record } = cluster;
  const isMaster = machine.pool === MASTER_POOL;
  const { state } = await hosts.call(machine, 'join-state', {});
  if (state === 'succeeded') return;
  // An earlier attempt's kubeadm is still at work, with the token that it was given.
  if (state === 'running') return hosts.runJob(machine, 'join', { config: '', discovery: '' });

  const kubernetes = await kubernetesApi(cluster);
  if (state === 'failed') {
    await leave(cluster, machine);
    await hosts.call(machine, 'reset-join', {});
  }
  // Whatever Node there is comes from a join that has been undone.
  await deleteNode(kubernetes, machine.name);
  if (isMaster) await storeVersion(cluster, machine);
  const pki = isMaster
    ? await askJoinedMaster(cluster, (master) => hosts.call(master, 'read-pki', {}))
    : undefined;
  const server = apiUrl(internalApiAddress(record));
  const authority = Buffer.from(kubernetes.authority).toString('base64');
  await hosts.runJob(machine, 'join', {
    config: yamlDocuments(joinDocuments(record, machine, await issueToken(kubernetes, machine.name))),
    discovery: yamlDocuments([
      {
        apiVersion: 'v1',
        kind: 'Config',
        clusters: [{ name: '', cluster: { server, 'certificate-authority-data': authority } }],
      },
    ]),
    ...(pki && { pki, ownApi: ownApi(cluster, machine) }),
  });
}

/** Gives a registered node its route, its labels and what its predecessor had, and only then lets pods onto it. */
async function admit(cluster: HeldCluster, machine: AddressedMachine): Promise<void> {
  const { name, address, replaces } = machine;
  const kubernetes = await kubernetesApi(cluster);
  let podCidr = '';
  await untilOpen(
    async () => {
      const remedy = 'Look at journalctl -u kubelet on the host, and at kube-controller-manager.';
      try {
        podCidr = (await readNode(kubernetes, name))?.spec?.podCIDR ?? '';
        return podCidr ? 'open' : closed(`Node ${name} has not registered, or has no pod range.`, remedy);
      } catch (error) {
        // The balancer admits a first master only after a probe.
        return closed(`The API does not answer through its balancer: ${messageOf(error)}`, remedy);
      }
    },
    patience(cluster.services.intervals, REGISTRATION_TIMEOUT_MS),
  );
  await cluster.resources.create(podRoute(cluster.record, name, { podCidr, address }));
  // No node is ready without its pod network, or initialised without the cloud provider.
  if (machine.pool === MASTER_POOL && cluster.record.lifecycle === 'creating')
    await applyAddons(
      cluster,
      ({ early }) => early,
      () => machine,
    );
  await revokeToken(kubernetes, name);
  const legacy = replaces === undefined ? undefined : await legacyFrom(kubernetes, replaces);
  await patchNode(kubernetes, name, (node) => {
    const { labels, annotations, taints } = inheriting(node, legacy);
    return {
      metadata: {
        labels: { ...labels, ...labelsFor(cluster.record, machine) },
        annotations: { [ANNOTATIONS.stage]: 'joined', ...annotations },
      },
      spec: { taints: taints.filter(({ key }) => key !== STARTUP_TAINT.key) },
    };
  });
}

export async function accept(cluster: HeldCluster, { name, replaces }: Machine): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  await patchNode(kubernetes, name, () => ({ metadata: { annotations: { [ANNOTATIONS.stage]: 'valid' } } }));
  if (replaces !== undefined) await dropLegacy(kubernetes, replaces);
}
