import type { Faults } from '../faults';
import type { Pace, StepTime } from '../pace';
import type { Cloud } from './cloud';
import { lastSegment, rootIdOf } from './ids';
import { assign, type Replaced, Store } from './store';

const LAG_SECONDS = 60;
/** How far back a fault that is added later can look. */
const REMEMBERED_SECONDS = 600;
/** A guess. The list of a group's contents comes from ARM's own copy, which the providers feed. */
const CONTENTS_LAG: StepTime = [2, 5, 15];

/** The recent changes, from which lists are made that lag. It is not saved: a restored simulator has caught up. */
export class History {
  /** Oldest first. */
  private readonly changes: (Replaced & { at: number })[] = [];

  constructor(
    private readonly pace: Pace,
    private readonly faults: Faults,
  ) {}

  record(replaced: Replaced): void {
    const at = Date.now();
    const horizon = at - this.pace.ms(Math.max(REMEMBERED_SECONDS, longestLag(this.faults)));
    while ((this.changes[0]?.at ?? at) < horizon) this.changes.shift();
    this.changes.push({ ...replaced, at });
  }

  /** Newest first. */
  since(time: number): readonly (Replaced & { at: number })[] {
    return this.changes.slice(this.changes.findLastIndex(({ at }) => at <= time) + 1).reverse();
  }
}

/** The cloud as a list shows it. */
export function asListed(cloud: Cloud, leastLagMs = 0): Cloud {
  const { store, history, faults, pace } = cloud;
  const now = Date.now();
  const mostLagMs = Math.max(leastLagMs, pace.ms(longestLag(faults)));
  const unseen = (mostLagMs ? history.since(now - mostLagMs) : []).filter(({ key, at }) => {
    const fault = faults.on('lists-lag', lastSegment(rootIdOf(key)));
    return at > now - Math.max(leastLagMs, fault ? pace.ms(fault.seconds ?? LAG_SECONDS) : 0);
  });
  if (!unseen.length) return cloud;

  const past = { ...store.state, groups: { ...store.state.groups }, resources: { ...store.state.resources } };
  for (const { table, key, before } of unseen) assign<Replaced['before']>(past[table], key, before);
  return { ...cloud, store: new Store(past) };
}

/** The cloud as the list of a group's contents shows it, which always lags a little. */
export function asListedInGroup(cloud: Cloud, group: string): Cloud {
  return asListed(cloud, cloud.pace.step(`list resources ${group}`, CONTENTS_LAG));
}

function longestLag({ inForce }: Faults): number {
  return inForce.reduce(
    (longest, { name, seconds = LAG_SECONDS }) =>
      name === 'lists-lag' ? Math.max(longest, seconds) : longest,
    0,
  );
}
