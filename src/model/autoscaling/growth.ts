import groupBy from 'lodash/groupBy';
import sortBy from 'lodash/sortBy';
import { someOf } from '../common/errors';
import { podName } from '../kubernetes/nodes';
import { copyOf, fitsOn, put } from '../kubernetes/scheduling';
import type { Claimant, Place } from '../kubernetes/scheduling';
import type { Scene } from './scene';

/** A pool that scales itself, as a candidate for pending pods. */
export interface Candidate {
  pool: string;
  /** How many nodes it has been asked for and does not have yet. */
  coming: number;
  /** How many more it may be asked for. */
  room: number;
  /** Why it is not to grow now. */
  whyNot?: string;
  /** An empty node for each zone. A pool without zones has one. */
  newNodes: { zone?: string; place: Place }[];
}

/** That nodes were added for a controller's pending pods. It is forgotten as soon as one of those finds a node. */
export interface Attempt {
  pods: string[];
  /** When each pool was last seen with nodes coming for them. */
  triedAt: Record<string, number>;
  /** The pools whose new node had room for them by our reckoning, and was not taken. */
  useless: string[];
}

/** By the UID of the controller, or of the pod if it has none. */
export type Attempts = Record<string, Attempt>;

export interface Growth {
  add?: { pool: string; nodes: number; zones?: string[]; pods: string[] };
  /** Why some pending pods get no node. */
  holds: string[];
  attempts: Attempts;
}

const MOST_ATTEMPTS = 200;
const PODS_REMEMBERED = 10;

function ownerOf({ pod: { metadata } }: Claimant): string {
  return metadata?.ownerReferences?.find(({ controller }) => controller)?.uid ?? metadata?.uid ?? '';
}

function zonesFor(claimant: Claimant, { newNodes }: Candidate): Candidate['newNodes'] {
  return newNodes.filter(({ place }) => fitsOn(claimant, place));
}

/**
 * Decides which pool to grow, and by how much. The first pool in the spec whose new node would take a pod gets it.
 * `settleMs` is how long the scheduler may need to use room that has just appeared.
 */
export function growthFor(
  scene: Scene,
  candidates: Candidate[],
  earlier: Attempts,
  { now, settleMs }: { now: number; settleMs: number },
): Growth {
  const attempts = reviewed(scene, candidates, earlier, now - settleMs);
  const note = (claimant: Claimant, pool: string): void => {
    const attempt = (attempts[ownerOf(claimant)] ??= { pods: [], triedAt: {}, useless: [] });
    const uid = claimant.pod.metadata?.uid ?? '';
    if (attempt.pods.length < PODS_REMEMBERED && !attempt.pods.includes(uid)) attempt.pods.push(uid);
    attempt.triedAt[pool] = now;
  };
  const opened = new Map(candidates.map((candidate): [Candidate, Place[]] => [candidate, []]));
  const reasons = new Map<string, string[]>();
  let add: Growth['add'];

  for (const claimant of sortBy(scene.pending, [
    ({ requests }) => -(requests.cpu ?? 0),
    ({ requests }) => -(requests.memory ?? 0),
  ])) {
    const { useless = [], triedAt = {} } = attempts[ownerOf(claimant)] ?? {};
    const hasRoomNow = scene.places.some((place) => place.takesPods && fitsOn(claimant, place));
    const since = Math.max(pendingSince(claimant), ...Object.values(triedAt));
    if (hasRoomNow && now - since < settleMs) continue;

    const whyNots: string[] = [];
    const isPlaced = candidates.some((candidate) => {
      const { pool, coming, room, whyNot } = candidate;
      const fitting = zonesFor(claimant, candidate);
      if (!fitting[0]) return false;
      if (useless.includes(pool)) return !whyNots.push(`a new node of pool ${pool} did not help`);
      const places = opened.get(candidate) ?? [];
      let place = places.find((each) => fitsOn(claimant, each));
      if (!place && places.length >= coming) {
        if (whyNot ?? places.length >= coming + room)
          return !whyNots.push(whyNot ?? `pool ${pool} is at its maximum`);
        const zones =
          fitting.length < candidate.newNodes.length ? fitting.flatMap(({ zone }) => zone ?? []) : undefined;
        add ??= { pool, nodes: 0, zones, pods: [] };
        // One request is for one pool and one set of zones. The next look, which follows at once, has the rest.
        if (add.pool !== pool || add.zones?.join() !== zones?.join()) return true;
        add.nodes += 1;
      }
      if (!place) places.push((place = copyOf(fitting[0].place)));
      put(claimant, place);
      note(claimant, pool);
      if (add?.pool === pool && places.indexOf(place) >= coming) add.pods.push(podName(claimant.pod));
      return true;
    });
    if (isPlaced) continue;
    const why = whyNots.join(', and ') || 'no new node of a pool that scales itself would fit';
    reasons.set(why, [...(reasons.get(why) ?? []), podName(claimant.pod)].slice(0, 6));
  }
  const holds = [...reasons].map(
    ([why, pods]) =>
      `Pod ${someOf(pods.slice(0, 5))}${pods.length > 5 ? ' and others' : ''} must wait: ${why}.`,
  );
  return { add, holds, attempts: Object.fromEntries(Object.entries(attempts).slice(0, MOST_ATTEMPTS)) };
}

function pendingSince({ pod }: Claimant): number {
  return pod.metadata?.creationTimestamp?.getTime() ?? 0;
}

/**
 * Judges the earlier attempts. If a pod still waits although a node of that pool has had room for it for a while,
 * then the scheduler knows a rule that we do not, and more such nodes would not help.
 */
function reviewed(
  { pending, places }: Scene,
  candidates: Candidate[],
  earlier: Attempts,
  settledBefore: number,
): Attempts {
  const byOwner = groupBy(pending, ownerOf);
  const waiting = new Set(pending.map(({ pod }) => pod.metadata?.uid));
  const attempts: Attempts = {};
  for (const [owner, { pods, triedAt, useless }] of Object.entries(earlier)) {
    const [claimant] = byOwner[owner] ?? [];
    if (!claimant || !pods.every((uid) => waiting.has(uid))) continue;
    const failed = candidates.filter(
      ({ pool, coming }) =>
        coming === 0 &&
        (triedAt[pool] ?? Infinity) <= settledBefore &&
        places.some((place) => place.pool === pool && place.takesPods && fitsOn(claimant, place)),
    );
    attempts[owner] = {
      pods: [...pods],
      triedAt: { ...triedAt },
      useless: [...new Set([...useless, ...failed.map(({ pool }) => pool)])],
    };
  }
  return attempts;
}
