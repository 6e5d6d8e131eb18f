import { InvalidArgumentError, Option } from 'commander';
import type { Command } from 'commander';
import type { PatchInput, RollbackInput, UpgradeInput } from '../client';
import { CHECKS } from '../model/common/checks';
import { list, wholeNumber } from './arguments';

// This file only maps flags to input. The workflows' own schemas validate the values.

type RolloutFlags = Omit<NonNullable<RollbackInput['rollout']>, 'readyTimeout' | 'healthGates'>;

export interface SkipOptions {
  skipCheck?: string[];
}

export interface RollbackOptions
  extends SkipOptions, RolloutFlags, Pick<RollbackInput, 'poolConcurrency' | 'schedule'> {
  pool?: string[];
  dryRun?: boolean;
  stepTimeout?: string;
  vmTimeout?: string;
  cordonDrainTimeout?: string;
  healthGate?: string[];
  masterSurge?: string;
  masterCanary?: string;
}

export interface UpgradeOptions
  extends
    RollbackOptions,
    Pick<UpgradeInput, 'via' | 'image' | 'etcd' | 'controlPlaneOnly' | 'replaceAll' | 'force'> {
  to?: string;
  upgradeVersion?: string;
  node?: string[];
}

export interface PatchOptions extends RollbackOptions, Pick<PatchInput, 'reboot'> {
  node?: string[];
}

function minutes(text: string): string {
  return `${wholeNumber()(text)}m`;
}

function checkNames(text: string, earlier?: string[]): string[] {
  const names = list(text, earlier);
  if (names.every((name) => [...CHECKS, 'all'].includes(name))) return names;
  throw new InvalidArgumentError(`It must be all, or any of: ${CHECKS.join(', ')}.`);
}

export function skipCheckOption(): Option {
  return new Option('--skip-check <name>', 'go on although this preflight check fails; or all').argParser(
    checkNames,
  );
}

export function skipChecksOf({ skipCheck }: SkipOptions): RollbackInput['skipChecks'] {
  return skipCheck?.join() === 'all' ? 'all' : (skipCheck as RollbackInput['skipChecks']);
}

export function withUpgradeOptions(command: Command): Command {
  return withRollbackOptions(
    command
      .option(
        '--to <version>',
        'such as 1.36.4, or 1.36 for its newest patch; without it, an unfinished upgrade is finished',
      )
      .addOption(new Option('-k, --upgrade-version <version>', 'the same as --to').conflicts('to'))
      .option('--via <version>', 'the patch to use for a minor on the way, in place of its newest', list)
      .option(
        '--image <version>',
        'latest, or an exact version: replace every host with one of that OS image',
      )
      .option('--etcd <version>', "the etcd patch for the masters, in place of kubeadm's choice")
      .option('--node <node>', 'replace just this node, stale or not', list)
      .option('--control-plane-only', 'leave the agents as they are')
      .option('--replace-all', 'also replace the nodes that are not stale')
      .option('--force', 'short for --skip-check all --replace-all; it does not change draining')
      .option('-y, --yes', 'do not ask before NetworkPolicies that were ignored take effect'),
  );
}

export function withPatchOptions(command: Command): Command {
  return withRolloutOptions(
    command
      .option('--node <node>', 'patch just this node', list)
      .option('--reboot <policy>', 'ifNeeded, the default, always or never'),
  );
}

export function withRollbackOptions(command: Command): Command {
  const inMinutes = (flag: string, same: string, key: string): Option =>
    new Option(`${flag} <minutes>`, `the same as ${same}, in minutes`).argParser(minutes).conflicts(key);
  return withRolloutOptions(command)
    .option('--strategy <strategy>', 'replace, or inPlace to keep the nodes and their data')
    .option('--max-surge <amount>', 'spare agents in each pool, such as 2 or 33%')
    .option('--master-surge <count>', '1 to make a spare master first, 0 to delete first')
    .option('--local-data <policy>', "delete or block, for volumes and hostPath folders on a node's disk")
    .addOption(inMinutes('--vm-timeout', '--step-timeout', 'stepTimeout'))
    .addOption(inMinutes('--cordon-drain-timeout', '--drain-timeout', 'drainTimeout'));
}

function withRolloutOptions(command: Command): Command {
  return command
    .option('--pool <pool>', 'only this pool, which may be master or gateway', list)
    .option('--dry-run', 'show the plan and the checks, and change nothing')
    .addOption(skipCheckOption())
    .option('--pool-concurrency <count>', 'roll at most this many pools of agents at a time', wholeNumber())
    .option(
      '--schedule <schedule>',
      'sliding, the default, or batches, where each batch waits for the previous one',
    )
    .optionsGroup("Rollout settings, for this run in place of the spec's:")
    .option('--max-unavailable <amount>', 'agents that may be out of service in each pool')
    .option('--canary <count>', 'pause after this many agents in each pool')
    .option('--master-canary <count>', 'pause after this many masters')
    .option(
      '--health-gate <workload>',
      '[NAMESPACE/]KIND/NAME, which must be available before each node is touched',
      list,
    )
    .option('--soak <duration>', 'how long a new node must stay healthy')
    .option(
      '--step-timeout <duration>',
      'how long a new node or a health gate may take before the run blocks',
    )
    .option('--drain-timeout <duration>', 'how long a drain may take before the run blocks')
    .option('--volume-timeout <duration>', 'how long to wait for volumes to detach')
    .option(
      '--connection-timeout <duration>',
      "how long to wait for a load balancer's connections through a node to end",
    )
    .option('--no-protect-workloads', 'evict last ready replicas, and do not wait for moved workloads')
    .option('--empty-dir <policy>', 'delete or block, for pods with emptyDir data')
    .option('--bare-pods <policy>', 'delete or block, for pods without a controller');
}

export function rollbackInputOf(name: string, options: RollbackOptions): RollbackInput {
  const { maxSurge, maxUnavailable, canary, soak, volumeTimeout, emptyDir, barePods, localData } = options;
  return {
    name,
    pools: options.pool,
    dryRun: options.dryRun,
    skipChecks: skipChecksOf(options),
    poolConcurrency: options.poolConcurrency,
    schedule: options.schedule,
    rollout: {
      ...{ maxSurge, maxUnavailable, canary, soak, volumeTimeout, emptyDir, barePods, localData },
      strategy: options.strategy,
      connectionTimeout: options.connectionTimeout,
      // The parser makes this true if the flag is absent, which must not override the spec.
      protectWorkloads: options.protectWorkloads && undefined,
      readyTimeout: options.stepTimeout ?? options.vmTimeout,
      drainTimeout: options.drainTimeout ?? options.cordonDrainTimeout,
      healthGates: options.healthGate,
    },
    masterRollout: { maxSurge: options.masterSurge, canary: options.masterCanary },
  };
}

export function patchInputOf(name: string, options: PatchOptions): PatchInput {
  return { ...rollbackInputOf(name, options), nodes: options.node, reboot: options.reboot };
}

export function upgradeInputOf(name: string, options: UpgradeOptions): UpgradeInput {
  const { via, image, etcd, controlPlaneOnly, replaceAll, force } = options;
  return {
    ...rollbackInputOf(name, options),
    ...{ via, image, etcd, controlPlaneOnly, replaceAll, force },
    version: options.to ?? options.upgradeVersion,
    nodes: options.node,
  };
}
