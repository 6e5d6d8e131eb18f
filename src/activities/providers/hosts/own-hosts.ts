import { cancellationSignal } from '@temporalio/activity';
import { quote } from 'shell-quote';
import { claimedHost } from '../../../model/cluster/claims';
import type { ClaimedHost, HostClaim } from '../../../model/cluster/claims';
import { isDraft } from '../../../model/cluster/record';
import type { ClusterRecord } from '../../../model/cluster/record';
import { messageOf } from '../../../model/common/errors';
import type { Intervals } from '../../../model/operation/terms';
import { foldersOfNode } from '../../../model/providers/hosts/machines';
import type { HostReport } from '../../../model/providers/hosts/report';
import type { InventoryHost } from '../../../model/spec/inventory';
import type { Records } from '../../record/records';
import { currentFence } from '../../runtime/fence';
import { waitUpTo } from '../../runtime/wait';
import { commandFailure } from '../../ssh/pool';
import type { Ssh } from '../../ssh/pool';
import { asRoot, targetFor } from '../../ssh/target';
import { readHostFile } from '../../ssh/verbs';
import { reportIn, toBase64, valuesIn } from './answers';

const SCRIPT = readHostFile('own-host.sh');

/** The verbs of host/own-host.sh, with the seconds that each may take. */
const LIMIT_SECONDS = {
  read: 20,
  inspect: 20,
  probe: 30,
  claim: 20,
  'take-over': 60,
  release: 60,
  amend: 20,
  mark: 20,
  halt: 150,
  resume: 60,
  reset: 600,
};
type Verb = keyof typeof LIMIT_SECONDS;

export interface HostServices {
  ssh: Ssh;
  records: Records;
  intervals: Intervals;
}

/** One cluster's way to the hosts of its inventory, and to its claims on them. */
export class OwnHosts {
  constructor(
    readonly services: HostServices,
    readonly record: ClusterRecord,
  ) {}

  /** The record with its latest claims, which other activities change. A draft has its own. */
  async latest(): Promise<ClusterRecord> {
    const { record } = this;
    const stored = isDraft(record) ? undefined : await this.services.records.find(record.spec.name);
    return stored?.id === record.id ? { ...record, claims: stored.claims } : record;
  }

  async claimed(node: string): Promise<ClaimedHost | undefined> {
    return claimedHost(await this.latest(), node);
  }

  /** `null` ends the claim. */
  async note(node: string, change: Partial<HostClaim> | null): Promise<void> {
    await currentFence()();
    await this.services.records.note(this.record, { claims: { [node]: change } });
  }

  foldersOf({ pool }: InventoryHost): string[] {
    return foldersOfNode(this.record, pool).map(toBase64);
  }

  /** Resolves to the reason if the host does not answer. */
  report(host: InventoryHost, signal = cancellationSignal()): Promise<HostReport | string> {
    return this.ask(host, 'read', this.foldersOf(host), signal)
      .then(reportIn)
      .catch((error: unknown) => {
        signal.throwIfAborted();
        return messageOf(error);
      });
  }

  /** Changes a host, which does nothing unless it is this cluster's or is being claimed. */
  async change(host: InventoryHost, verb: Verb, ...words: string[]): Promise<string> {
    await currentFence()();
    return this.ask(host, verb, [this.record.id, ...words]);
  }

  async ask(
    { name, login }: InventoryHost,
    verb: Verb,
    words: string[],
    signal = cancellationSignal(),
  ): Promise<string> {
    const { ssh, intervals } = this.services;
    // Other commands read the owner mark while they hold a session, so this must not queue behind them.
    const target = { ...targetFor(name, login), lane: 'provider' };
    const command = asRoot(login.user, quote(['bash', '-s', verb, ...words]));
    const { code, stdout, stderr } = await ssh.exec(target, command, SCRIPT, signal, {
      limitMs: waitUpTo(intervals, 1000 * LIMIT_SECONDS[verb]).timeoutMs,
      overdue: () => new Error(`${name} has not finished the command ${verb} in ${LIMIT_SECONDS[verb]} s`),
    });
    // An answer that is not whole must not be taken for that of a host without a claim.
    if (code === 0 && valuesIn(stdout, 'end').length > 0) return stdout;
    throw commandFailure(`${verb} on ${name}`, { code, stderr });
  }
}
