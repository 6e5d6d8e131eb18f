import { z } from 'zod';
import type { Cloud } from '../arm/cloud';
import { ArmError, parseBody } from '../arm/errors';
import { type ArmRequest, type Handler, type Reply, route } from '../arm/http';
import { keyOf } from '../arm/ids';
import { checkNotDeleting, idOf, requireResource } from '../arm/lookup';
import { pollingHeaders } from '../arm/polling';
import type { Guest, Resource } from '../arm/store';
import { guestOf, instanceView } from './guests';
import { virtualMachines } from './virtual-machines';
import type { Vm } from './vm-schema';

const VM_PATH = `/resourceGroups/*/providers/${virtualMachines.name}/*`;
const OUTPUT_BYTES = 4096;

const commandSchema = z.object({
  commandId: z.literal('RunShellScript'),
  script: z.array(z.string()),
  parameters: z.array(z.unknown()).optional(),
});

export const vmActionRoutes = [
  route('GET', `${VM_PATH}/instanceView`, (cloud, _request, ...names) => ({
    status: 200,
    body: instanceView(requireVm(cloud, names), cloud.store),
  })),
  route('POST', `${VM_PATH}/powerOff`, changePower('stopping', 'stopped')),
  route('POST', `${VM_PATH}/deallocate`, changePower('deallocating', 'deallocated')),
  route('POST', `${VM_PATH}/start`, changePower('starting', 'running')),
  route('POST', `${VM_PATH}/runCommand`, runCommand),
];

function requireVm(cloud: Cloud, names: string[]): Resource<Vm> {
  return requireResource(cloud, idOf(cloud, virtualMachines, names)) as Resource<Vm>;
}

function changePower(meanwhile: Guest['power'], goal: Guest['power']): Handler {
  return (cloud, request, ...names) => {
    const { store, operations, datacenter } = cloud;
    const vm = requireVm(cloud, names);
    checkNotDeleting(cloud, vm.id);
    if (goal === 'stopped' && guestOf(store, vm.id).power === 'deallocated') {
      throw new ArmError(
        409,
        'OperationNotAllowed',
        "Operation 'powerOff' is not allowed on a deallocated VM.",
      );
    }
    const { operation } = operations.start({
      subject: vm.id,
      async work() {
        const guest = guestOf(store, vm.id);
        const before = guest.power;
        if (!before) throw new ArmError(409, 'OperationNotAllowed', `${vm.id} has never been provisioned.`);
        guest.power = meanwhile;
        try {
          if (goal === 'running' && before !== 'running') await datacenter.startVm(keyOf(vm.id));
          if (goal !== 'running' && before === 'running') await datacenter.stopVm(keyOf(vm.id));
          guest.power = goal;
        } catch (error) {
          guest.power = before;
          throw ArmError.from(error, 'InternalExecutionError');
        }
      },
    });
    operations.claim(operation, [vm], 'Updating');
    return { status: 202, headers: pollingHeaders(cloud, request, vm, operation.id) };
  };
}

function runCommand(cloud: Cloud, request: ArmRequest, ...names: string[]): Reply {
  const vm = requireVm(cloud, names);
  checkNotDeleting(cloud, vm.id);
  const { script, parameters } = parseBody(commandSchema, request.body);
  if (parameters?.length) throw ArmError.notSimulated('the parameters of a Run Command');
  const guest = guestOf(cloud.store, vm.id);
  if (guest.power !== 'running') {
    throw new ArmError(409, 'OperationNotAllowed', 'The operation requires the VM to be running.');
  }
  if (guest.runningCommand) {
    const message = 'Run command extension execution is in progress. Please wait for completion.';
    throw new ArmError(409, 'Conflict', message);
  }
  guest.runningCommand = true;
  // It has no subject, so that a script that hangs cannot hold up the VM's deletion.
  const { operation } = cloud.operations.start({
    async work() {
      try {
        return commandResult(await cloud.datacenter.runCommand(keyOf(vm.id), script.join('\n')));
      } catch (error) {
        throw ArmError.from(error, 'VMAgentStatusCommunicationError');
      } finally {
        guest.runningCommand = false;
      }
    },
  });
  return { status: 202, headers: pollingHeaders(cloud, request, vm, operation.id) };
}

function commandResult({ stdout, stderr }: { stdout: string; stderr: string }): object {
  const tail = (output: string): string => Buffer.from(output).subarray(-OUTPUT_BYTES).toString();
  const message = `Enable succeeded: \n[stdout]\n${tail(stdout)}\n[stderr]\n${tail(stderr)}`;
  return {
    value: [
      {
        code: 'ProvisioningState/succeeded',
        level: 'Info',
        displayStatus: 'Provisioning succeeded',
        message,
      },
    ],
  };
}
