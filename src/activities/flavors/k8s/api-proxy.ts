import pLimit from 'p-limit';
import { API_PROXY_ADDRESS } from '../../../model/cluster/api-endpoint';
import type { HostFile } from '../../../model/cluster/host-files';
import { withAddress } from '../../../model/cluster/node';
import type { Machine } from '../../../model/cluster/node';
import { MASTER_POOL } from '../../../model/common/names';
import { usesApiProxy } from '../../../model/spec/inventory';
import type { ClusterContext } from '../../context/cluster';
import { CONCURRENT_PROBES } from '../../runtime/concurrency';
import { readHostFile } from '../../ssh/verbs';
import { FAILED_HOST_LIMIT_MS } from './control-plane';

// Without a load balancer, a service on each node sends its connections for the API to a master that is ready.

const PROGRAM = '/usr/local/lib/slipway/api-proxy.sh';
const SCRIPT = readHostFile('api-proxy.sh');

export function apiProxyFiles({ record }: ClusterContext, machine: Machine): HostFile[] {
  if (!usesApiProxy(record.spec)) return [];
  const command = `${PROGRAM} ${API_PROXY_ADDRESS} ${withAddress(machine).address}`;
  return [
    { path: PROGRAM, content: SCRIPT, mode: '0700' },
    {
      path: '/etc/systemd/system/slipway-api-proxy.service',
      content: `[Unit]\nBefore=kubelet.service\nStartLimitIntervalSec=0\n[Service]\nExecStartPre=${command} once\nExecStart=${command}\nRestart=always\nRestartSec=3\n[Install]\nWantedBy=multi-user.target\n`,
    },
  ];
}

function masterAddresses(machines: Machine[]): { addresses: string[] } {
  return {
    addresses: machines.flatMap(
      ({ pool, vm, address }) => (pool === MASTER_POOL && vm === 'running' && address) || [],
    ),
  };
}

export async function tellOfMasters(
  { record, provider, hosts }: ClusterContext,
  node: Machine,
): Promise<void> {
  if (usesApiProxy(record.spec))
    await hosts.call(node, 'set-masters', masterAddresses(await provider.listMachines()));
}

/** Tells these nodes where the masters are. One that does not answer is caught up once it does. */
export async function catchUpProxies(
  { record, provider, hosts }: ClusterContext,
  nodes?: Machine[],
): Promise<void> {
  if (!usesApiProxy(record.spec) || nodes?.length === 0) return;
  const machines = await provider.listMachines();
  const masters = masterAddresses(machines);
  const limit = pLimit(CONCURRENT_PROBES);
  await Promise.all(
    (nodes ?? machines)
      .filter(({ vm }) => vm === 'running')
      .map((node) => limit(() => hosts.tryCall(node, 'set-masters', masters, FAILED_HOST_LIMIT_MS))),
  );
}
