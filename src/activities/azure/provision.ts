import { stringify } from 'yaml';
import { isWantOfCapacity, noCapacity } from '../../model/azure-errors';
import { Blocked, messageOf } from '../../model/errors';
import { closed } from '../../model/gate';
import { allEnded } from '../../model/graph';
import { tagOf, TAGS } from '../../model/ownership';
import { apiBackendPools } from '../../model/network/api-endpoint';
import type { Machine, NodeRef } from '../../model/node';
import { nicOf, nodeGraph, vmOf } from '../../model/node-graph';
import { egress } from '../../model/preflight/egress';
import { poolRecord } from '../../model/record';
import { unrecognised } from '../../model/removal';
import { templateId } from '../template-id';
import { AzureError } from './errors';
import { readMachine, settledMachine } from './machines';
import { readSurroundings } from './network';
import type { Resources } from './resources';

/** Hosts are patched by being replaced, so nothing may upgrade or restart them from inside. */
const CLOUD_CONFIG = `#cloud-config\n${stringify({
  package_update: false,
  package_upgrade: false,
  write_files: [{ path: '/etc/apt/apt.conf.d/99slipway', content: 'APT::Periodic::Enable "0";\n' }],
})}`;

/** cloud-init makes the host's keys, so an earlier read could see the image's own. */
const READ_HOST_KEY = ['cloud-init status --wait >/dev/null', 'cat /etc/ssh/ssh_host_ed25519_key.pub'];

/** Every new node waits for this command. Azure's limit for one VM allows such polls for nine minutes. */
const COMMAND_POLL_SHARE = 0.6;

export function switchedOff({ name }: NodeRef): Blocked {
  return new Blocked(closed(`The VM of ${name} is off or gone.`, 'Slipway will remove the node.'));
}

/** Makes a node's NIC and VM, unless they exist, pins its SSH host key, and has its host prepared. */
export async function provisionMachine(
  resources: Resources,
  node: NodeRef,
  authorizedKeys: string[],
  prepare: (machine: Machine) => Promise<void>,
): Promise<Machine> {
  const found = await settledMachine(resources, node);
  if (found?.vm === 'stopped') throw switchedOff(node);
  if (found?.vm === 'unrecognised') throw new Blocked(unrecognised(resources.record, [node]));
  if (found?.hostKey !== undefined) return prepare(found).then(() => found);

  const machine = await makeMachine(resources, node, authorizedKeys, found);
  // Setting a tag takes Azure ten seconds, for which the host need not wait.
  await allEnded([
    prepare(machine),
    retag(resources, node.name, TAGS.hostKey, (pinned) => pinned ?? machine.hostKey),
  ]);
  return machine;
}

/** For a VM whose tags were lost, and were put back without this one. */
export async function pinHostKey(resources: Resources, name: string): Promise<void> {
  const hostKey = await readHostKey(resources, name);
  await retag(resources, name, TAGS.hostKey, (pinned) => pinned ?? hostKey);
}

/** Resolves to it with its host key, which is not yet pinned. */
async function makeMachine(
  resources: Resources,
  node: NodeRef,
  authorizedKeys: string[],
  begun?: Machine,
): Promise<Machine> {
  const { record } = resources;
  const { template } = poolRecord(record, node.pool);
  const graph = nodeGraph(record, node, {
    template,
    templateId: templateId(template),
    authorizedKeys,
    customData: Buffer.from(CLOUD_CONFIG).toString('base64'),
  });

  if (begun?.vm === 'failed') {
    // A create that was accepted and then failed leaves a VM that has never held anything.
    const vm = graph.filter(({ kind }) => kind === 'virtualMachines' || kind === 'disks');
    await resources.delete(vm);
  }
  await resources.create(graph).catch((error: unknown) => {
    throw error instanceof AzureError && isWantOfCapacity(error)
      ? new Blocked(noCapacity(record, node, error.message))
      : error;
  });
  const hostKey = await readHostKey(resources, node.name).catch(async (error: unknown) => {
    // A VM without egress boots, and then cannot answer.
    const finding =
      record.spec.network.egress === 'own' ? egress(record, await readSurroundings(resources)) : undefined;
    throw finding?.status === 'failed'
      ? new Blocked(closed(`${finding.evidence} ${messageOf(error)}`, finding.remedy ?? ''))
      : error;
  });
  const made = await readMachine(resources, node);
  return { ...made, hostKey: made.hostKey ?? hostKey };
}

/** The key comes through Azure's authenticated API, so there is no trust on first use. */
async function readHostKey(resources: Resources, name: string): Promise<string> {
  const { virtualMachines } = resources.clients.compute;
  const { value } = await resources.operate(
    `run a command on ${name}, which needs outbound access`,
    (options) =>
      virtualMachines.runCommand(
        resources.group,
        name,
        { commandId: 'RunShellScript', script: READ_HOST_KEY },
        { ...options, updateIntervalInMs: COMMAND_POLL_SHARE * resources.intervals.pollMs },
      ),
  );
  const output = value?.[0]?.message ?? '';
  const hostKey = /^ssh-ed25519 [\w+/=]+/m.exec(output)?.[0];
  if (hostKey === undefined) throw new Error(`The VM did not give its SSH host key. It said: ${output}`);
  return hostKey;
}

/** Sets or removes one of a VM's tags, by its present value. */
export async function retag(
  resources: Resources,
  name: string,
  tag: string,
  change: (value?: string) => string | undefined,
): Promise<void> {
  const vm = await resources.settled(vmOf(name));
  const value = vm && change(tagOf(vm, tag));
  if (!vm || value === tagOf(vm, tag)) return;
  await resources.assertOwned(vmOf(name), vm);
  const others = Object.entries(vm.tags ?? {}).filter(([key]) => key.toLowerCase() !== tag);
  const tags = { ...Object.fromEntries(others), ...(value && { [tag]: value }) };
  await resources.operate(`tag ${name}`, (options) =>
    resources.clients.compute.virtualMachines.update(resources.group, name, { tags }, options),
  );
}

/** Puts a master behind the API's balancers, or takes it out. Pools that others added stay. */
export async function setServing(resources: Resources, master: string, serving: boolean): Promise<void> {
  const ours = apiBackendPools(resources.record);
  const isOurs = ({ id }: { id?: string }): boolean =>
    ours.some((pool) => pool.id.toLowerCase() === id?.toLowerCase());
  await resources.update(nicOf(master), (nic) => {
    const [primary, ...others] = nic.ipConfigurations ?? [];
    const pools = primary?.loadBalancerBackendAddressPools ?? [];
    if (pools.filter(isOurs).length === (serving ? ours.length : 0)) return undefined;
    const loadBalancerBackendAddressPools = [
      ...pools.filter((pool) => !isOurs(pool)),
      ...(serving ? ours : []),
    ];
    return { ...nic, ipConfigurations: [{ ...primary, loadBalancerBackendAddressPools }, ...others] };
  });
}
