import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { claimedHost, claimedHosts } from '../../../model/cluster/claims';
import type { ClaimedHost, ClaimMarks } from '../../../model/cluster/claims';
import { noSuchNode, refusal } from '../../../model/cluster/guards';
import type { Machine, NodeRef } from '../../../model/cluster/node';
import { generationOf, isBeingRestored } from '../../../model/cluster/record';
import { Blocked, someOf } from '../../../model/common/errors';
import { closed } from '../../../model/common/obstacle';
import {
  answeringMachine,
  claimedMachine,
  leftByRelease,
  newClaim,
  silence,
  silentMachine,
  unclaimedMachine,
  UNINSTALL,
  whyInUse,
} from '../../../model/providers/hosts/machines';
import { inventoryOf } from '../../../model/spec/inventory';
import { CONCURRENT_WRITES } from '../../runtime/concurrency';
import { Unanswered } from '../../runtime/deadline';
import { reportWarning } from '../../runtime/reports';
import { templateId } from '../../runtime/template-id';
import type { KeptDisk } from '../provider';
import { detailsOf, toBase64, valuesIn } from './answers';
import type { OwnHosts } from './own-hosts';

/** One lost connection is tried again before it becomes a block. */
function unanswered({ record }: OwnHosts, node: string, why: string, otherRemedy?: string): Unanswered {
  const { reason, remedy } = silence(record, node, why);
  return new Unanswered(reason, otherRemedy ?? remedy);
}

export async function listMachines(hosts: OwnHosts): Promise<Machine[]> {
  const record = await hosts.latest();
  return claimedHosts(record).map((host) => claimedMachine(record, host));
}

export async function readMachine(hosts: OwnHosts, node: NodeRef): Promise<Machine> {
  const record = await hosts.latest();
  const host = claimedHost(record, node.name);
  if (!host) return unclaimedMachine(node);
  const report = await hosts.report(host);
  if (typeof report === 'string') return silentMachine(record, host, report);
  const machine = answeringMachine(record, host, report);
  // What a person has said of a host holds only while that is silent.
  if (host.claim.isDead)
    await hosts.services.records.note(record, { claims: { [host.name]: { isDead: false } } });
  return machine;
}

/** The record's claim comes first, so that no host is ever changed that the record does not lead to. */
export async function claimHost(hosts: OwnHosts, node: NodeRef): Promise<Machine> {
  const { record } = hosts;
  const claimed = await hosts.claimed(node.name);
  const host = claimed ?? inventoryOf(record.spec).find(({ name }) => name === node.name);
  if (!host) throw new Blocked(closed(`The spec no longer lists host ${node.name}.`, 'Slipway plans again.'));

  const report = await hosts.report(host);
  if (typeof report === 'string') {
    const way = isBeingRestored(record) ? 'run restore with -f and a spec' : 'apply a spec';
    const remedy = `Bring it back, or cancel this operation and ${way} that does not list it.`;
    throw unanswered(hosts, host.name, report, claimed ? undefined : remedy);
  }
  const inUse = whyInUse(record, host.name, report);
  if (inUse) throw new Blocked(inUse);
  // It was given up for dead, and has come back with what it had then.
  if (report.claim && !claimed)
    for (const kept of keptIn(host.name, await hosts.change(host, 'reset', 'keep')))
      await reportWarning(`Host ${host.name} was reset before it joined again. Slipway has kept ${kept}`);

  const claim = claimed?.claim ?? newClaim(record, host, node.replaces, templateId);
  if (!claimed) await hosts.note(host.name, claim);
  await writeClaim(hosts, { ...host, claim }, 'claim');
  return claimedMachine(record, { ...host, claim });
}

async function writeClaim(hosts: OwnHosts, host: ClaimedHost, verb: 'claim' | 'take-over'): Promise<void> {
  const { record, services } = hosts;
  const mark = [toBase64(await services.records.owner()), String(generationOf(record))];
  await hosts.change(
    host,
    verb,
    record.spec.name,
    detailsOf(host.name, host.claim),
    ...mark,
    ...hosts.foldersOf(host),
  );
}

export async function takeOverHost(hosts: OwnHosts, node: string): Promise<void> {
  const host = await hosts.claimed(node);
  if (host) await writeClaim(hosts, host, 'take-over');
}

/** Ends a claim after `lastWork` on its host, or without that if the host is dead. Resolves to entries of `left`. */
async function endClaim(
  hosts: OwnHosts,
  node: string,
  leftIfDead: string,
  lastWork: (host: ClaimedHost) => Promise<string[]>,
): Promise<string[]> {
  const host = await hosts.claimed(node);
  if (!host) return [];
  const report = await hosts.report(host);
  if (typeof report === 'string' && !host.claim.isDead) throw unanswered(hosts, node, report);
  const left = typeof report === 'string' ? [leftIfDead] : await lastWork(host);
  await hosts.note(node, null);
  return left;
}

/** The host's node runs on. */
export function letGoOfHost(hosts: OwnHosts, node: string): Promise<string[]> {
  return endClaim(hosts, node, `/var/lib/slipway on host ${node}, since it is dead.`, async (host) =>
    leftByRelease(host.claim, valuesIn(await hosts.change(host, 'release'), 'held'), hosts.record),
  );
}

/** The host is reset. */
export function releaseHost(
  hosts: OwnHosts,
  { name }: NodeRef,
  { isKept, withEtcd }: KeptDisk,
): Promise<string[]> {
  const leftIfDead = `host ${name} as it was, since it is dead. If it comes back, run ${UNINSTALL} on it.`;
  return endClaim(hosts, name, leftIfDead, async (host) =>
    keptIn(name, await hosts.change(host, 'reset', isKept || withEtcd ? 'keep' : 'discard')),
  );
}

/** The record is all that leads to a claimed host, so it must outlast every claim. */
export async function assertAllReleased(hosts: OwnHosts): Promise<void> {
  const names = claimedHosts(await hosts.latest()).map(({ name }) => name);
  if (names.length === 0) return;
  throw new Blocked(
    closed(
      `Host ${someOf(names)} has not been given back.`,
      'Bring it back or confirm that it is dead, and run delete again.',
    ),
  );
}

function keptIn(node: string, answer: string): string[] {
  return valuesIn(answer, 'kept').map(
    (folder) => `${folder} on host ${node}, which may hold data that nothing else has.`,
  );
}

export async function annotate(
  hosts: OwnHosts,
  node: string,
  key: keyof ClaimMarks,
  change: (value?: string) => string | undefined,
): Promise<void> {
  const host = await hosts.claimed(node);
  if (!host) return;
  const { claim } = host;
  const marks: ClaimMarks = { ...claim.marks, [key]: change(claim.marks[key]) };
  if (marks[key] === claim.marks[key]) return;
  await hosts.change(host, 'amend', detailsOf(node, { ...claim, marks }));
  await hosts.note(node, { marks });
}

/** A restore needs the old masters to stay silent, which they do without their kubelets and containers. */
export async function setHalted(hosts: OwnHosts, node: string, isHalted: boolean): Promise<void> {
  const host = await hosts.claimed(node);
  if (!host) return;
  const report = await hosts.report(host);
  if (typeof report === 'string') {
    if (host.claim.isDead) return;
    throw unanswered(hosts, node, report);
  }
  if (report.claim?.clusterId !== hosts.record.id) return;
  await hosts.change(host, isHalted ? 'halt' : 'resume');
  await hosts.note(node, { isHalted });
}

export async function confirmDead(hosts: OwnHosts, node: string): Promise<void> {
  const { record } = hosts;
  const host = await hosts.claimed(node);
  if (!host) throw noSuchNode(record, node);
  if (typeof (await hosts.report(host)) !== 'string')
    throw refusal(
      record,
      `host ${node} answers, and so is not dead. To remove it, apply a spec that does not list it.`,
    );
  await hosts.note(node, { isDead: true });
}

/** A host that a later spec drops is reached as the last spec that listed it has said. */
export async function refreshLogins(hosts: OwnHosts): Promise<void> {
  const outdated = claimedHosts(await hosts.latest()).filter(
    ({ listed, claim }) => !isDeepStrictEqual(listed, claim.listed),
  );
  const limit = pLimit(CONCURRENT_WRITES);
  await Promise.all(outdated.map(({ name, listed }) => limit(() => hosts.note(name, { listed }))));
}
