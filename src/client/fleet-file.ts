import { fleetInput } from '../model/fleet-schema';
import type { FleetInput } from '../model/fleet-schema';
import { parse } from '../model/parse';
import { readDocument } from './document';

/** Reads and checks the input of `upgradeFleet`, in YAML or JSON. */
export async function readFleetFile(path: string): Promise<FleetInput> {
  const { data, locate } = await readDocument(path);
  return parse(fleetInput, data, path, locate);
}
