import type { Machine, NodeRef } from '../../../model/cluster/node';
import { poolRecord, etcdDiskGbOf } from '../../../model/cluster/record';
import { switchedOff, unrecognised } from '../../../model/cluster/removal';
import { Blocked, messageOf } from '../../../model/common/errors';
import { closed } from '../../../model/common/obstacle';
import { allEnded } from '../../../model/common/promises';
import { isBootFailure, isCapacityError, noCapacity } from '../../../model/providers/azure/errors';
import { cloudInitFor } from '../../../model/providers/azure/guest';
import { nodeGraph, devicesAt, ETCD_LUN } from '../../../model/providers/azure/node-graph';
import { egress } from '../../../model/providers/azure/preflight/egress';
import { TAGS } from '../../../model/providers/azure/tags';
import { vmFeatures } from '../../../model/providers/azure/vm-features';
import { templateId } from '../../runtime/template-id';
import type { MachineSetup } from '../provider';
import { quoteBootLog } from './boot-log';
import { rememberedSizes } from './catalogue';
import { AzureError } from './errors';
import { imageTraits } from './images';
import { readMachine, settledMachine } from './machines';
import { readExistingNetwork } from './network';
import type { Resources } from './resources';
import { retag } from './tags';

/** Wait for cloud-init, which generates the host keys. An earlier read could return the image's own key. */
const READ_HOST_KEY = ['cloud-init status --wait >/dev/null', 'cat /etc/ssh/ssh_host_ed25519_key.pub'];

/**
 * Polls Run Command faster than other operations, because every new node waits for it. Azure's per-VM limit on
 * status requests allows this rate for nine minutes.
 * @see https://learn.microsoft.com/en-us/azure/virtual-machines/compute-throttling-limits
 */
const COMMAND_POLL_SHARE = 0.6;

/** Creates a node's NIC and VM, unless they exist, pins its SSH host key, and prepares its host. */
export async function provisionMachine(
  resources: Resources,
  node: NodeRef,
  setup: MachineSetup,
): Promise<Machine> {
  const { prepare } = setup;
  const found = await settledMachine(resources, node);
  if (found?.vm === 'stopped') throw switchedOff(node);
  if (found?.vm === 'unrecognised') throw new Blocked(unrecognised([found]));
  if (found?.hostKey !== undefined) return prepare(found).then(() => found);

  const machine = await makeMachine(resources, node, setup, found);
  // Setting a tag can be a long-running operation, so prepare the host meanwhile.
  // https://learn.microsoft.com/en-us/rest/api/resources/tags/update-at-scope
  await allEnded([
    prepare(machine),
    retag(resources, node.name, TAGS.hostKey, (pinned) => pinned ?? machine.hostKey),
  ]);
  return machine;
}

/** Pins the host key again, for a VM whose tags were lost and then restored without it. */
export async function pinHostKey(resources: Resources, name: string): Promise<void> {
  const hostKey = await readHostKey(resources, name);
  await retag(resources, name, TAGS.hostKey, (pinned) => pinned ?? hostKey);
}

/** Creates the machine, and resolves to it with its host key, which is not yet pinned. */
async function makeMachine(
  resources: Resources,
  node: NodeRef,
  { authorizedKeys, atBoot }: MachineSetup,
  begun?: Machine,
): Promise<Machine> {
  const { record } = resources;
  const { template } = poolRecord(record, node.pool);
  const [skus, image] = await Promise.all([
    rememberedSizes(resources.azure, record),
    imageTraits(resources, template.image),
  ]);
  const bootJob = atBoot({
    pool: node.pool,
    etcdDevices: etcdDiskGbOf(record, node.pool) ? devicesAt(ETCD_LUN) : undefined,
  });
  const graph = nodeGraph(record, node, {
    machine: template,
    features: vmFeatures(record, node, skus, image),
    labels: {
      templateId: templateId(template),
      version: template.kubernetes?.version,
      etcdVersion: template.etcdVersion,
    },
    authorizedKeys,
    customData: Buffer.from(cloudInitFor(record, node.pool, bootJob)).toString('base64'),
  });

  if (begun?.vm === 'failed') {
    // A create that was accepted and then failed leaves a VM that never held data, so it is safe to delete.
    const vm = graph.filter(({ kind }) => kind === 'virtualMachines' || kind === 'disks');
    await resources.delete(vm);
  }
  await resources.create(graph).catch(async (error: unknown) => {
    throw error instanceof AzureError && isCapacityError(error)
      ? new Blocked(noCapacity(record, node, error.message))
      : await withBootLog(resources, node.name, error);
  });
  const hostKey = await readHostKey(resources, node.name).catch(async (error: unknown) => {
    // A VM without outbound access boots, but cannot return the output of Run Command.
    // https://learn.microsoft.com/en-us/azure/virtual-machines/linux/run-command#restrictions
    const finding =
      record.spec.network.egress === 'own' ? egress(record, await readExistingNetwork(resources)) : undefined;
    throw finding?.status === 'failed'
      ? new Blocked(closed(`${finding.evidence} ${messageOf(error)}`, finding.remedy ?? ''))
      : await withBootLog(resources, node.name, error);
  });
  const made = await readMachine(resources, node);
  return { ...made, hostKey: made.hostKey ?? hostKey };
}

async function withBootLog(resources: Resources, vm: string, error: unknown): Promise<unknown> {
  if (error instanceof AzureError && isBootFailure(error))
    error.message += ` ${await quoteBootLog(resources, vm)}`;
  return error;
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
