import type { JobResult, JobState, JobVerb } from '../../activities/ssh/verbs';
import type { Fault } from '../faults';
import { HostError } from '../site/site';
import type { Site } from '../site/site';
import type { Host, Job } from '../site/state';
import { stepsOf } from './kubeadm';

/** The job states in which each verb starts its job. In any other state, the verb attaches to the existing job. */
const STARTS_WHEN: Record<JobVerb, JobState[]> = {
  prepare: ['none', 'failed'],
  'prepare-plain': ['none', 'failed'],
  'run-once': ['none', 'failed'],
  'store-settings': ['none', 'failed', 'succeeded'],
  init: ['none'],
  'prepare-inherited': ['none', 'failed'],
  join: ['none'],
  restore: ['none'],
  'renew-certificates': ['none', 'failed', 'succeeded'],
  'store-version': ['none', 'failed', 'succeeded'],
  'download-update': ['none', 'failed', 'succeeded'],
  update: ['none', 'failed'],
  'download-patches': ['none', 'failed', 'succeeded'],
  'install-patches': ['none', 'failed', 'succeeded'],
  'apply-addon': ['none', 'failed', 'succeeded'],
  'upgrade-addons': ['none', 'failed', 'succeeded'],
  'check-secrets': ['none', 'failed', 'succeeded'],
  'etcd-compact': ['none', 'failed', 'succeeded'],
  'etcd-defragment': ['none', 'failed', 'succeeded'],
};

/** How long a host waits for a job before it answers that the job still runs. The floor spares the processor. */
const JOB_WAIT = { seconds: 10, leastMs: 1000 };

export function isJobVerb(verb: string): verb is JobVerb {
  return Object.hasOwn(STARTS_WHEN, verb);
}

/**
 * The name of a verb's job. `init`, `restore` and `join` share one job, as a host runs only one of them. The verbs
 * that prepare a host share one for the same reason.
 */
export function jobName(verb: JobVerb, input: { name?: string; job?: string; id?: string } = {}): string {
  if (verb === 'update') return `update-${input.id}`;
  if (verb === 'apply-addon') return `addon-${input.job}`;
  if (verb === 'run-once') return `script-${input.name}`;
  return verb === 'init' || verb === 'restore' ? 'join' : verb.replace(/-(plain|inherited)$/, '');
}

export function jobState(host: Host, verb: JobVerb, input?: object): JobState {
  return host.jobs[jobName(verb, input)]?.state ?? 'none';
}

export function startJob(host: Host, verb: JobVerb, input: object): object {
  if (!STARTS_WHEN[verb].includes(jobState(host, verb, input))) return {};
  host.jobs[jobName(verb, input)] = { verb, state: 'running', done: 0, input, log: '' };
  if (jobName(verb) === 'join') host.joins += 1;
  return {};
}

export async function jobResult(site: Site, host: Host, { name }: { name: string }): Promise<JobResult> {
  await site.until(
    () => host.jobs[name]?.state !== 'running',
    Math.max(site.pace.ms(JOB_WAIT.seconds), JOB_WAIT.leastMs),
  );
  const { state = 'none', log = '' } = host.jobs[name] ?? {};
  return { name, state, log: Buffer.from(log).toString('base64') };
}

export function end(job: Job | undefined, state: 'succeeded' | 'failed', log: string): void {
  if (job?.state === 'running') Object.assign(job, { state, log, input: {} });
}

/** Runs the next step of each of a host's jobs if that step is due, and returns whether any job advanced. */
export function advanceJobs(site: Site, host: Host): boolean {
  const running = Object.values(host.jobs).filter(({ state }) => state === 'running');
  // Updates take turns.
  const update = running.find(({ verb }) => verb === 'update');
  return (
    running.filter((job) => (job.verb !== 'update' || job === update) && advance(site, host, job)).length > 0
  );
}

function advance(site: Site, host: Host, job: Job): boolean {
  const { faults } = site;
  const { computerName } = host;
  const steps = stepsOf(job.verb, job.input);
  const isAt = (fault?: Fault): boolean => {
    const isOfJob = fault?.name === 'update-stalls' ? job.verb === 'update' : jobName(job.verb) === 'join';
    if (!fault || !isOfJob) return false;
    const wanted = steps.find(({ name }) => name === (fault.step ?? 'member')) ?? steps[0];
    return steps[job.done - 1] === wanted;
  };
  if (isAt(faults.on('join-stalls', computerName)) || isAt(faults.on('update-stalls', computerName)))
    return false;

  const step = steps[job.done];
  if (isAt(faults.on('join-fails', computerName)) && faults.strike('join-fails', computerName)) {
    end(job, 'failed', 'error execution phase: context deadline exceeded');
  } else if (!step) {
    end(job, 'succeeded', '');
  } else if (site.waited(`${computerName} ${job.verb} ${step.name}`, step.time)) {
    try {
      site.onJobStep(computerName, () => step.run(site, host, job.input));
      job.done += 1;
    } catch (error) {
      if (!(error instanceof HostError)) throw error;
      end(job, 'failed', error.message);
    }
  } else {
    return false;
  }
  return true;
}
