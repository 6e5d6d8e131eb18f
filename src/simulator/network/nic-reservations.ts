import type { Cloud } from '../arm/cloud';
import { ArmError } from '../arm/errors';
import { keyOf, sameId } from '../arm/ids';

const RESERVED_SECONDS = 180;

/** Holds a NIC for a VM that is gone. */
export function reserveNic(
  { store, pace }: Cloud,
  nicId: string,
  vmId: string,
  seconds = RESERVED_SECONDS,
): void {
  const { nicReservations } = store.state;
  for (const [key, { until }] of Object.entries(nicReservations)) {
    if (until <= Date.now()) delete nicReservations[key];
  }
  const nic = store.get(nicId);
  if (nic) nicReservations[nic.guid] = { vmId: keyOf(vmId), until: Date.now() + pace.ms(seconds) };
}

/** Only a VM of the same name may have a reserved NIC. Without `vmId`, this is for deleting it. */
export function checkNotReserved({ store }: Cloud, nicId: string, vmId?: string): void {
  const reservation = store.state.nicReservations[store.get(nicId)?.guid ?? ''];
  if (!reservation || reservation.until <= Date.now() || sameId(reservation.vmId, vmId)) return;
  const message = `Network interface ${nicId} is reserved for ${reservation.vmId} for ${RESERVED_SECONDS} seconds.`;
  throw new ArmError(400, 'NicReservedForAnotherVm', message);
}
