import { NAME as name } from '../scenarios/harness/clusters';
import { progressWhere } from './eventually';

export const done = async (operation) => (await operation).result();
export const inPool = (world, pool) => world.vms().filter((vm) => vm.includes(`-${pool}-`));
export const paused = (operation) => progressWhere(operation, 'it waits', ({ phase }) => phase === 'paused');
export const applyEdit = async (world, edit, options = {}) =>
  world.slipway.apply({ spec: { ...(await world.slipway.get(name)), ...edit }, ...options });

/** The simulation begins on a Monday. */
export const SATURDAY = [{ days: ['Saturday'], start: '22:00', duration: '6h', timeZone: 'UTC' }];
