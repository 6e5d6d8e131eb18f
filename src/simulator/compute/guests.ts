import type { Cloud } from '../arm/cloud';
import { ArmError } from '../arm/errors';
import { keyOf } from '../arm/ids';
import type { Guest, Resource, Store } from '../arm/store';
import { authorizedKeys, type Vm } from './vm-schema';

export function guestOf(store: Store, vmId: string): Guest {
  return store.state.guests[keyOf(vmId)] ?? {};
}

/** Starts a VM's guest unless it has started before. A PUT of a VM that failed to start tries again. */
export async function bootGuest(
  { id, properties }: Resource<Vm>,
  { store, datacenter }: Cloud,
): Promise<void> {
  if (guestOf(store, id).power) return;
  const key = keyOf(id);
  const { computerName, adminUsername, customData } = properties.osProfile;
  try {
    if (key in store.state.guests) await datacenter.deleteVm(key);
    store.state.guests[key] = {};
    await datacenter.createVm({
      id: key,
      computerName,
      adminUsername,
      authorizedKeys: authorizedKeys(properties),
      customData: customData && Buffer.from(customData, 'base64').toString(),
      nicId: keyOf(properties.networkProfile.networkInterfaces[0]?.id ?? ''),
    });
  } catch (error) {
    throw ArmError.from(error, 'InternalExecutionError');
  }
  store.state.guests[key] = { power: 'running' };
}

export function instanceView(
  { id, properties, provisioningState, operation }: Resource<Vm>,
  store: Store,
): object {
  const { power } = guestOf(store, id);
  const failure = store.state.operations[operation ?? '']?.failure?.body;
  const state = provisioningState.toLowerCase();
  const provisioning = failure
    ? { code: `ProvisioningState/failed/${failure.code}`, level: 'Error', message: failure.message }
    : { code: `ProvisioningState/${state}`, level: 'Info' };
  const agentReady = { code: 'ProvisioningState/succeeded', level: 'Info', displayStatus: 'Ready' };
  return {
    computerName: properties.osProfile.computerName,
    hyperVGeneration: 'V2',
    vmAgent: power === 'running' ? { statuses: [agentReady] } : undefined,
    statuses: [
      { ...provisioning, displayStatus: `Provisioning ${state}` },
      ...(power ? [{ code: `PowerState/${power}`, level: 'Info', displayStatus: `VM ${power}` }] : []),
    ],
  };
}
