import { AsyncResource } from 'node:async_hooks';
import path from 'node:path';
import type { Duplex, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal } from '@temporalio/activity';
import type { Machine } from '../../model/cluster/node';
import type { ClusterRecord } from '../../model/cluster/record';
import { Blocked, messageOf } from '../../model/common/errors';
import { GATEWAY_POOL, MASTER_POOL, oldestFirst } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import type { Intervals } from '../../model/operation/terms';
import { secretsIn } from '../../model/spec/host-schema';
import { hasInventory } from '../../model/spec/inventory';
import { Unanswered } from '../runtime/deadline';
import { currentFence } from '../runtime/fence';
import { tailOf, withholding } from '../runtime/redact';
import { untilOpen, waitUpTo } from '../runtime/wait';
import type { Gateways } from './gateways';
import { closeUnused, commandFailure } from './pool';
import type { ExecOptions, Output, Ssh } from './pool';
import { asRoot, targetOf } from './target';
import type { SshTarget } from './target';
import { LIMIT_SECONDS, READING_VERBS, SCRIPT, USUAL_LIMIT_SECONDS, SCRIPT_PATH } from './verbs';
import type { JobResult, JobVerb, Verb, Verbs } from './verbs';

const COMMAND_NOT_FOUND = 127;
/** The host ends a job after 30 minutes. This is for a host that fails to. */
const JOB_LIMIT_MS = 35 * 60_000;
/** A host waits ten seconds for a running job before it answers. */
const JOB_STATE_LIMIT_MS = 15_000;
/** Nearly every job ends sooner, and its step already shows in the progress. */
const QUIET_JOB_MS = 3 * 60_000;

const INSTALL_SCRIPT = `mkdir -p ${path.posix.dirname(SCRIPT_PATH)} && cat >${SCRIPT_PATH}.$$ && [ $(wc -c <${SCRIPT_PATH}.$$) = ${Buffer.byteLength(SCRIPT)} ] && chmod 700 ${SCRIPT_PATH}.$$ && mv ${SCRIPT_PATH}.$$ ${SCRIPT_PATH}`;

/** A host that Slipway did not make does nothing for a cluster that has no claim on it. */
function commandsFor({ login }: Machine, verb: string, clusterId: string): { run: string; install: string } {
  const [argument, guard] = login
    ? [` ${clusterId}`, `grep -qx id=${clusterId} /var/lib/slipway/claim && `]
    : ['', ''];
  return {
    run: asRoot(login?.user, `bash ${SCRIPT_PATH} ${verb}${argument}`),
    install: asRoot(login?.user, `sh -c '${guard}${INSTALL_SCRIPT}'`),
  };
}

/** Runs the host script's verbs on one cluster's hosts, through a gateway if it has any. */
export class Hosts {
  constructor(
    private readonly ssh: Ssh,
    private readonly gateways: Gateways,
    private readonly intervals: Intervals,
    private readonly record: ClusterRecord,
    private readonly listMachines: () => Promise<Machine[]>,
    private readonly workerSecrets: Map<string, string>,
  ) {}

  /** Decodes a log from a host. A program there may have quoted a file that holds one of the worker's secrets. */
  readLog(base64: string, otherSecrets: string[] = []): string {
    const names = Object.values(this.record.pools).flatMap(({ template }) =>
      secretsIn(template.hostConfiguration),
    );
    const ofHosts = [...new Set(names)].flatMap((name) => this.workerSecrets.get(name) ?? []);
    return withholding([...ofHosts, ...otherSecrets])(Buffer.from(base64, 'base64').toString());
  }

  async call<V extends Verb>(
    machine: Machine,
    verb: V,
    input: Verbs[V]['input'],
  ): Promise<Verbs[V]['output']> {
    return parseOutput(await this.run(machine, verb, JSON.stringify(input)), `${verb} on ${machine.name}`);
  }

  /** Calls a host that must not delay the operation. Resolves to undefined if it fails or exceeds `limitMs`. */
  async tryCall<V extends Verb>(
    machine: Machine,
    verb: V,
    input: Verbs[V]['input'],
    limitMs: number,
  ): Promise<Verbs[V]['output'] | undefined> {
    const over = new AbortController();
    const call = this.run(machine, verb, JSON.stringify(input), undefined, over.signal)
      .then((stdout) => parseOutput(stdout, verb) as Verbs[V]['output'])
      .catch(() => undefined);
    return Promise.race([call, sleep(limitMs, undefined, over)]).finally(() => over.abort());
  }

  /** Streams output that is too large for memory. What `take` receives is not valid until this call resolves. */
  async download(
    machine: Machine,
    verb: 'read-snapshot' | 'read-database',
    take: (output: Readable) => Promise<void>,
  ): Promise<void> {
    await this.run(machine, verb, '', (output) => take(output).then(() => ''));
  }

  /** Streams a large input. The stream cannot be replayed, so the host script must already be installed. */
  async upload(machine: Machine, verb: 'write-snapshot' | 'write-backup', input: Readable): Promise<void> {
    const failed = new Promise<never>((_resolve, reject) => input.once('error', reject));
    await Promise.race([this.run(machine, verb, input), failed]).finally(() => input.destroy());
  }

  private async run(
    machine: Machine,
    verb: string,
    stdin: string | Readable,
    take?: (stdout: Readable) => Promise<string>,
    limit?: AbortSignal,
  ): Promise<string> {
    const signal = limit ? AbortSignal.any([cancellationSignal(), limit]) : cancellationSignal();
    // Bind the fence to this activity, or the connection's queue could run it in another activity's context.
    const fence = READING_VERBS.includes(verb) ? undefined : AsyncResource.bind(currentFence());
    const deadline = (limitSeconds: number): ExecOptions => ({
      limitMs: waitUpTo(this.intervals, 1000 * limitSeconds).timeoutMs,
      overdue: () =>
        new Unanswered(
          `Host ${machine.name} accepts SSH, but has not finished the command ${verb} in ${limitSeconds} s.`,
          machine.login
            ? 'Look at that host, or restart it.'
            : 'Look at that host, or restart its VM. A VM that is stopped is replaced.',
        ),
    });
    const options = { ...deadline(LIMIT_SECONDS[verb] ?? USUAL_LIMIT_SECONDS), take, fence };
    const commands = commandsFor(machine, verb, this.record.id);
    const run = async (target: SshTarget): Promise<Output> => {
      const exec = (): Promise<Output> => this.ssh.exec(target, commands.run, stdin, signal, options);
      const first = await exec();
      if (first.code !== COMMAND_NOT_FOUND) return first;
      const installed = await this.ssh.exec(
        target,
        commands.install,
        SCRIPT,
        signal,
        deadline(USUAL_LIMIT_SECONDS),
      );
      return installed.code === 0 ? exec() : installed;
    };
    const { code, stdout, stderr } =
      machine.pool === GATEWAY_POOL || machine.login
        ? await run(targetOf(machine))
        : await this.viaGateway((via) => run({ ...targetOf(machine), via }));
    if (code === 0) return stdout;
    throw commandFailure(`${verb} on ${machine.name}`, { code, stderr });
  }

  /** Starts a long-running job, or attaches to it if it is already running, and waits for it to end. */
  async runJob<V extends JobVerb>(
    machine: Machine,
    verb: V,
    input: Verbs[V]['input'],
    title: string = verb,
    secretsInInput: string[] = [],
  ): Promise<void> {
    let job: JobResult = await this.call(machine, verb, input);
    await untilJobEnds(machine, title, QUIET_JOB_MS, async () => {
      if (job.state === 'running') job = await this.call(machine, 'await-job', { name: job.name });
      return job;
    });
    const { state, log } = job;
    if (state === 'succeeded') return;
    throw new Blocked(
      closed(
        `${title} failed on ${machine.name}. Its log ends:\n${tailOf(this.readLog(log, secretsInInput), 2000)}\n`,
        'Fix what the log names. The whole of it is in /var/log/slipway on that host.',
      ),
    );
  }

  /** Waits for a job that an earlier attempt may have left running. A host that does not answer is not waited for. */
  awaitEarlierJob(machine: Machine, name: string, title: string): Promise<void> {
    return untilJobEnds(machine, title, 0, () =>
      this.tryCall(machine, 'await-job', { name }, JOB_STATE_LIMIT_MS),
    );
  }

  /** A TCP connection to an address inside the cluster's network. */
  dial(address: string, port: number): Promise<Duplex> {
    if (hasInventory(this.record.spec)) return this.dialFromMasters(address, port);
    return this.viaGateway((via) => this.ssh.forward(via, address, port));
  }

  /** The first master to connect carries it, so that a dead one causes no delay. */
  private async dialFromMasters(address: string, port: number): Promise<Duplex> {
    const masters = (await this.listMachines()).filter(
      ({ pool, vm }) => pool === MASTER_POOL && vm === 'running',
    );
    const attempts = masters.map(async (master) => this.ssh.forward(targetOf(master), address, port));
    const first = await Promise.any(attempts).catch(({ errors }: AggregateError) => {
      throw new Error(`No master leads to the API: ${errors.map(messageOf).join('; ')}`);
    });
    for (const attempt of attempts)
      attempt.then(
        (other) => other === first || closeUnused(other),
        () => undefined,
      );
    return first;
  }

  /** Whether the hosts need no gateway, or this worker knows of one. */
  get hasWayIn(): boolean {
    return this.record.spec.gateways.count === 0 || this.gateways.has(this.record.id);
  }

  /** Caches the gateways among these machines. The newest is preferred, because the oldest is removed first. */
  noteGateways(machines: Machine[]): Machine[] {
    const thatAre = (state: Machine['vm']): Machine[] =>
      machines.filter(({ pool, vm, hostKey }) => pool === GATEWAY_POOL && vm === state && hostKey);
    const targetsOf = (gateways: Machine[]): SshTarget[] =>
      gateways.filter(({ publicAddress }) => publicAddress).map(targetOf);
    for (const off of targetsOf(thatAre('stopped'))) this.ssh.cut(off);
    const gateways = thatAre('running').sort((a, b) => oldestFirst(b, a));
    this.gateways.note(this.record.id, targetsOf(gateways));
    return gateways;
  }

  private async viaGateway<T>(use: (gateway?: SshTarget) => Promise<T>): Promise<T> {
    const { id, spec } = this.record;
    if (spec.gateways.count === 0) return use();
    if (!this.gateways.has(id)) this.noteGateways(await this.listMachines());
    return use(await this.gateways.pick(id));
  }
}

function untilJobEnds(
  machine: Machine,
  title: string,
  quietMs: number,
  readJob: () => Promise<JobResult | undefined>,
): Promise<void> {
  const running = closed(
    `${title} is still running on ${machine.name}.`,
    'Its log is in /var/log/slipway on that host.',
  );
  return untilOpen(async () => ((await readJob())?.state === 'running' ? running : 'open'), {
    pollMs: 0,
    timeoutMs: JOB_LIMIT_MS,
    quietMs,
  });
}

function parseOutput(stdout: string, call: string): unknown {
  try {
    return JSON.parse(stdout);
  } catch {
    // The parser's own message quotes the text, which may be a key.
    throw new Error(`${call} did not answer with JSON. Check that the login shell prints nothing.`);
  }
}
