import type { Document } from 'yaml';
import { messageOf } from '../model/common/errors';
import type { SizeOffers } from '../model/providers/size-offers';
import { starterShape } from '../model/providers/starter';
import type { Shape } from '../model/providers/starter';
import { validateSpec } from '../model/spec/defaults';
import { placeholderWarning } from '../model/spec/network-rules';
import { withSlipway } from './connect';
import { openStarter, saveStarter } from './starter-file';

export interface InitOptions {
  location: string;
  allow?: string[];
}

/** Writes the starter, fitted to a worker's subscription if a worker answers. */
export async function writeStarter(file: string, { location, allow }: InitOptions): Promise<void> {
  const starter = await openStarter(file, 'starter.yaml');
  const admit = (ranges: string[]): void =>
    starter.setIn(['network', 'allowedCidrs'], starter.createNode(ranges, { flow: true }));
  starter.setIn(['azure', 'location'], location);
  if (allow) admit(allow.map((range) => (range.includes('/') ? range : `${range}/32`)));
  validateSpec(starter.toJS(), 'The starter with these options');

  const offers = await askWorker(location);
  const notes =
    typeof offers === 'string'
      ? [`Its sizes are left for the create to choose. ${offers}`]
      : [fit(starter, offers)];
  if (!allow && typeof offers !== 'string' && offers.workerAddress) {
    admit([`${offers.workerAddress}/32`]);
    notes.push(
      `Only ${offers.workerAddress} may reach it, which is where the worker signed in to Azure from.`,
    );
  }
  const placeholder = placeholderWarning(validateSpec(starter.toJS()));

  await saveStarter(file, starter);
  const next = placeholder
    ? "Put the worker's public address in its network.allowedCidrs, and then run"
    : 'Next, run';
  console.error([`Wrote ${file}.`, ...notes, `${next}: slipway create -f ${file}`].join('\n'));
}

/** Resolves to the reason if no worker can answer. */
function askWorker(location: string): Promise<SizeOffers | string> {
  return withSlipway((slipway) => slipway.sizes({ location })).catch(messageOf);
}

/** Resolves to what it has chosen. */
function fit(starter: Document, offers: SizeOffers): string {
  const { subscriptionId, location } = offers;
  starter.setIn(['azure', 'subscriptionId'], subscriptionId);
  const shape = starterShape(offers);
  if (!shape)
    return `Subscription ${subscriptionId} lacks the quota for even the smallest cluster in ${location}, which takes 8 cores. See: slipway sizes --all --location ${location}`;
  const places = { gateways: ['gateways'], masters: ['masters'], agents: ['pools', 0] };
  const chosen = Object.entries(shape).map(([part, { count, size }]) => {
    const place = places[part as keyof Shape];
    starter.setIn([...place, 'count'], count);
    starter.setIn([...place, 'size'], size);
    return `${part}: ${count} of ${size}`;
  });
  return `It fits the quota of subscription ${subscriptionId} in ${location}, with a spare for upgrades (${chosen.join(', ')}).`;
}
