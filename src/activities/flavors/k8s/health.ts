import type { V1Node } from '@kubernetes/client-node';
import { memberOf, unstartedName } from '../../../model/cluster/etcd';
import { NOT_JOINED, withAddress } from '../../../model/cluster/node';
import type { Machine } from '../../../model/cluster/node';
import { MASTER_POOL } from '../../../model/common/names';
import { closed, firstClosed } from '../../../model/common/obstacle';
import type { Verdict } from '../../../model/common/obstacle';
import { apiUrl } from '../../../model/kubernetes/kubeadm';
import {
  LABELS,
  membershipOf,
  nodeHealth,
  podsReady,
  releaseOf,
  rolledOut,
} from '../../../model/kubernetes/nodes';
import { healthGate } from '../../../model/kubernetes/workloads';
import type { ClusterContext } from '../../context/cluster';
import { listVacancies } from '../../kubernetes/node-metadata';
import { podsOn, readNode, SYSTEM } from '../../kubernetes/nodes';
import { readWorkload } from '../../kubernetes/workloads';
import type { TimedVerdict } from '../../runtime/wait';
import type { ClusterView } from '../flavor';
import { addonHealth } from './addons';
import { crashOn, etcdMembers, kubernetesApi, readEtcd } from './control-plane';
import { daemonSetsReady } from './daemon-sets';
import { enterBalancers } from './traffic';

export async function state(cluster: ClusterContext, machines: Machine[]): Promise<ClusterView> {
  const kubernetes = await kubernetesApi(cluster);
  const [{ members, alarms }, nodes, vacancies] = await Promise.all([
    readEtcd(cluster, machines),
    listOwnNodes(cluster, machines),
    listVacancies(kubernetes),
  ]);
  const memberships = new Map(nodes.map((node) => [node.metadata?.name ?? '', membershipOf(node)]));
  const masters = machines.filter(({ pool }) => pool === MASTER_POOL);
  for (const member of members) {
    const name =
      masters.find((master) => memberOf([member], master))?.name ??
      (member.name || unstartedName(cluster.name, member));
    memberships.set(name, {
      ...(memberships.get(name) ?? NOT_JOINED),
      member: { voting: member.voting, healthy: member.healthy },
    });
  }
  return { memberships, vacancies, alarms };
}

/** Lists the cluster's Nodes: those with its ID label, and those that lost the label but are named after its VMs. */
export async function listOwnNodes(cluster: ClusterContext, machines: Machine[]): Promise<V1Node[]> {
  const names = new Set<string | undefined>(machines.map(({ name }) => name));
  const { items } = await (await kubernetesApi(cluster)).core.listNode();
  return items.filter(
    ({ metadata }) => metadata?.labels?.[LABELS.clusterId] === cluster.record.id || names.has(metadata?.name),
  );
}

/** A Node still shows its status from before a boot, including Ready, until its kubelet reports again. */
async function reportedSinceBoot(
  { hosts }: ClusterContext,
  machine: Machine,
  node?: V1Node,
): Promise<Verdict> {
  const { bootId } = await hosts.call(machine, 'boot-id', {});
  return node?.status?.nodeInfo?.bootID === bootId
    ? 'open'
    : closed(
        `Node ${machine.name} has not reported since it booted.`,
        'Look at its kubelet with slipway logs.',
      );
}

/** A new or updated node must also match its peers. One that has only been started need not be better than it was. */
export async function validateNode(
  cluster: ClusterContext,
  machine: Machine,
  { isNew = true } = {},
): Promise<TimedVerdict> {
  const kubernetes = await kubernetesApi(cluster);
  const master = machine.pool === MASTER_POOL;
  const [node, pods] = await Promise.all([
    readNode(kubernetes, machine.name),
    podsOn(kubernetes, machine.name),
  ]);
  const systemPods = pods.filter(({ metadata }) => metadata?.namespace === SYSTEM);
  let verdict: TimedVerdict = nodeHealth({ ...machine, master }, node, systemPods);
  if (verdict === 'open' && node && (!isNew || membershipOf(node).retirement === 'restarted'))
    verdict = await reportedSinceBoot(cluster, machine, node);
  if (verdict === 'open' && isNew) verdict = await daemonSetsReady(kubernetes, machine, pods);
  if (verdict === 'open' && isNew) verdict = await enterBalancers(cluster, machine);
  if (!master) return verdict;
  const whole = verdict === 'open' ? await validateMaster(cluster, machine) : verdict;
  const crash = whole !== 'open' && (await crashOn(cluster, machine));
  return crash ? { ...whole, reason: `${whole.reason} ${crash}` } : whole;
}

function masterFault({ name }: Machine, what: string): Verdict {
  return closed(`Master ${name} ${what}.`, 'Look at its pods in kube-system.');
}

export async function apiServerHealth({ hosts }: ClusterContext, master: Machine): Promise<Verdict> {
  const { ready, version = '' } = await hosts.call(master, 'api-server', {
    url: apiUrl(withAddress(master).address),
  });
  if (!ready) return masterFault(master, 'has no ready API server');
  return master.version === undefined || releaseOf(version) === master.version
    ? 'open'
    : masterFault(master, `runs API server ${version}, not ${master.version}`);
}

async function validateMaster(cluster: ClusterContext, master: Machine): Promise<Verdict> {
  const apiServer = await apiServerHealth(cluster, master);
  if (apiServer !== 'open') return apiServer;
  const member = memberOf(await etcdMembers(cluster, [master]), master);
  return member?.voting && member.healthy
    ? 'open'
    : masterFault(master, 'is not a healthy voting member of etcd');
}

/** Checks kube-proxy and CoreDNS, if the cluster has them, and the cluster's add-ons. */
export async function validateServices(cluster: ClusterContext): Promise<Verdict> {
  const { core, apps } = await kubernetesApi(cluster);
  const selector = { namespace: SYSTEM, labelSelector: 'k8s-app in (kube-proxy,kube-dns)' };
  const [pods, daemonSets] = await Promise.all([
    core.listNamespacedPod(selector),
    apps.listNamespacedDaemonSet(selector),
  ]);
  return firstClosed([podsReady(pods.items), ...daemonSets.items.map(rolledOut), await addonHealth(cluster)]);
}

export async function healthGates(cluster: ClusterContext, gates: string[]): Promise<Verdict> {
  const ask = async (gate: string): Promise<Verdict> =>
    healthGate(gate, await readWorkload(await kubernetesApi(cluster), gate));
  return firstClosed(await Promise.all(gates.map(ask)));
}
