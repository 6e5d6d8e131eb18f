import { Option } from 'commander';
import type { Command } from 'commander';
import type * as Library from '../client';
import type { OperationHandle, ScaleInput, Slipway, WrittenSpec } from '../client';
import { readSpecFile } from '../client/files';
import { SlipwayError } from '../model/common/errors';
import { list, signedNumber, wholeNumber } from './arguments';
import { attend, OPERATION, withRunOptions } from './attend';
import type { RunOptions } from './attend';
import { confirmApply, confirmingIfAsked, confirmLoss } from './confirmation';
import { withSlipway } from './connect';
import { reportingErrors } from './output';
import {
  patchInputOf,
  rollbackInputOf,
  skipCheckOption,
  skipChecksOf,
  upgradeInputOf,
  withPatchOptions,
  withRollbackOptions,
  withUpgradeOptions,
} from './replacement-options';
import type { PatchOptions, RollbackOptions, SkipOptions, UpgradeOptions } from './replacement-options';

type Start = (slipway: Slipway) => Promise<OperationHandle>;

export function addOperationCommands(program: Command): void {
  const operation = (usage: string, description: string): Command =>
    withRunOptions(program.command(usage)).description(description);

  operation('create', 'create a cluster, or finish creating one')
    .requiredOption('-f, --file <file>', 'the cluster spec')
    .option(
      '--from-backup <cluster[/id]>',
      "fill it with the objects in another cluster's newest or named backup",
    )
    .option('--keep-on-failure', 'keep what was made if the create fails or is cancelled')
    .addOption(skipCheckOption())
    .action(
      (options: RunOptions & SkipOptions & { file: string; fromBackup?: string; keepOnFailure?: boolean }) =>
        runWithSpec(options, (slipway, spec) =>
          slipway.create(
            {
              spec,
              fromBackup: options.fromBackup,
              keepOnFailure: options.keepOnFailure,
              skipChecks: skipChecksOf(options),
            },
            options,
          ),
        ),
    );

  withUpgradeOptions(
    operation('upgrade <name>', 'take the masters, then the agents, to a newer Kubernetes or image'),
  ).action((name: string, options: RunOptions & UpgradeOptions) =>
    runConfirmed(name, options, (slipway, confirm) =>
      slipway.upgrade({ ...upgradeInputOf(name, options), confirm }, options),
    ),
  );

  withRollbackOptions(
    operation('rollback <name>', 'return pools to what they were before the last upgrade'),
  ).action((name: string, options: RunOptions & RollbackOptions) =>
    run(name, options, () => (slipway) => slipway.rollback(rollbackInputOf(name, options), options)),
  );

  withPatchOptions(
    operation('patch <name>', "install each node's newest system packages, and reboot it if needed"),
  ).action((name: string, options: RunOptions & PatchOptions) =>
    run(name, options, () => (slipway) => slipway.patch(patchInputOf(name, options), options)),
  );

  operation('scale <name>', 'add nodes to a pool, or remove some')
    .option('--pool <pool>', 'needed when the cluster has several; master for the masters')
    .option('--count <count>', 'the number of nodes to end with', wholeNumber())
    .option('--by <count>', 'the number of nodes to add or, as in --by -2, to remove', signedNumber)
    .option('--remove <node>', 'drain and remove this node, and do not replace it', list)
    .option('--size <size>', 'for a new pool: an Azure size, or a sizing such as "cpu~4,ram>=8"')
    .option('-y, --yes', 'do not ask before removing masters, or all nodes of a protected pool')
    .addOption(skipCheckOption())
    .action((name: string, options: RunOptions & SkipOptions & Omit<ScaleInput, 'name'>) => {
      const { pool, count, by, remove, size } = options;
      const input = { name, pool, count, by, remove, size, skipChecks: skipChecksOf(options) };
      return runConfirmed(name, options, (slipway, confirm) => slipway.scale({ ...input, confirm }, options));
    });

  operation('apply', 'show how a cluster differs from an edited spec, and change it to match')
    .requiredOption('-f, --file <file>', 'the cluster spec')
    .option('--dry-run', 'show the difference, the plan and the checks, and change nothing')
    .option('-y, --yes', 'do not ask before destructive changes')
    .addOption(skipCheckOption())
    .action((options: RunOptions & SkipOptions & { file: string; yes?: boolean }) =>
      runWithSpec(options, async (slipway, spec) => {
        const { dryRun, yes } = options;
        const input = { spec, skipChecks: skipChecksOf(options) };
        const confirm = yes ? spec.name : dryRun ? undefined : await confirmApply(slipway, input);
        return slipway.apply({ ...input, dryRun, confirm }, options);
      }),
    );

  operation('stop <name>', "deallocate a cluster's VMs; its disks and addresses stay")
    .option('-y, --yes', 'do not ask before stopping a protected cluster')
    .action((name: string, options: RunOptions) =>
      runConfirmed(name, options, (slipway, confirm) => slipway.stop({ name, confirm }, options)),
    );

  operation('start <name>', 'start a stopped cluster').action((name: string, options: RunOptions) =>
    run(name, options, () => (slipway) => slipway.start({ name }, options)),
  );

  operation('adopt', "take over a running kubeadm cluster, or rebuild a cluster's lost or outdated record")
    .requiredOption('-f, --file <file>', 'the cluster spec')
    .option('--take-over', 'take the cluster from another Temporal namespace, which can then change nothing')
    .addOption(skipCheckOption())
    .action((options: RunOptions & SkipOptions & { file: string; takeOver?: boolean }) =>
      runWithSpec(options, (slipway, spec) =>
        slipway.adopt({ spec, takeOver: options.takeOver, skipChecks: skipChecksOf(options) }, options),
      ),
    );

  operation(
    'release <name>',
    'let go of a cluster on hosts, which keeps running as an ordinary kubeadm cluster',
  )
    .option('-y, --yes', 'do not ask for confirmation')
    .action((name: string, options: RunOptions & { yes?: boolean }) =>
      run(name, options, async () => {
        const warning = `Cluster ${name} keeps running, but Slipway no longer upgrades it or backs it up.`;
        const confirm = options.yes ? name : await confirmLoss(`Releasing ${name}`, warning);
        return (slipway) => slipway.release({ name, confirm }, options);
      }),
    );

  operation('backup <name>', "store etcd's data and the cluster's keys, encrypted and verified")
    .option('--new-store', "go on although the store has none of this cluster's earlier backups")
    .action((name: string, options: RunOptions & { newStore?: boolean }) =>
      run(name, options, () => (slipway) => slipway.backup({ name, newStore: options.newStore }, options)),
    );

  operation('restore <name>', 'build a new control plane from a backup, when etcd is lost')
    .option('--backup <id>', 'one that slipway backups lists, in place of the newest')
    .option('-f, --file <file>', 'on hosts of your own: a spec whose masters.hosts are to be the new masters')
    .option('--dry-run', 'verify the backup, show what would happen, and change nothing')
    .option('-y, --yes', 'do not ask for confirmation')
    .addOption(skipCheckOption())
    .action(
      (name: string, options: RunOptions & SkipOptions & { backup?: string; file?: string; yes?: boolean }) =>
        run(name, options, async () => {
          const spec = options.file === undefined ? undefined : await readSpecFile(options.file);
          const warning = `This deletes the masters of cluster ${name}, and with them all that has changed since the backup, unless one of them can still be read.`;
          const { yes, dryRun, backup } = options;
          const confirm = yes || dryRun ? name : await confirmLoss(`Restoring ${name}`, warning);
          const input = { name, confirm, dryRun, backup, spec, skipChecks: skipChecksOf(options) };
          return (slipway) => slipway.restore(input, options);
        }),
    );

  operation(
    'renew-certificates <name>',
    "renew every node's certificates, also when they have expired",
  ).action((name: string, options: RunOptions) =>
    run(name, options, () => (slipway) => slipway.renewCertificates({ name }, options)),
  );

  operation('rotate-encryption-key <name>', 'replace the key that encrypts Secrets in etcd').action(
    (name: string, options: RunOptions) =>
      run(name, options, () => (slipway) => slipway.rotateEncryptionKey({ name }, options)),
  );

  withRunOptions(program.command('etcd').description("look after a cluster's etcd").command('defrag <name>'))
    .description('compact it, defragment its members one by one, and clear its NOSPACE alarm')
    .action((name: string, options: RunOptions) =>
      run(name, options, () => (slipway) => slipway.defragmentEtcd({ name }, options)),
    );

  operation('delete <name>', 'delete a cluster and all its data')
    .option('-y, --yes', 'do not ask for confirmation')
    .option('--dry-run', 'list what would go and what would stay, and change nothing')
    .option('--delete-disks', "also delete the disks of the default StorageClass, with the workloads' data")
    .option('--delete-taken-over', 'confirm the delete of a cluster that Slipway did not build')
    .action(
      (
        name: string,
        options: RunOptions & { yes?: boolean; deleteDisks?: boolean; deleteTakenOver?: boolean },
      ) =>
        run(name, options, async () => {
          const { yes, dryRun, deleteDisks, deleteTakenOver } = options;
          const confirm =
            yes || dryRun
              ? name
              : await confirmLoss(`Deleting ${name}`, `This deletes cluster ${name} and all its data.`);
          return (slipway) =>
            slipway.delete({ name, confirm, dryRun, deleteDisks, deleteTakenOver }, options);
        }),
    );

  operation('deploy <name>', 'deploy a workload to a cluster, group by group')
    .requiredOption('-f, --file <file>', 'the workload')
    .action((name: string, options: RunOptions & { file: string }) =>
      run(name, options, async () => {
        const workload = await (await library()).readWorkloadFile(options.file);
        return (slipway) => slipway.deploy({ name, workload }, options);
      }),
    );

  operation('undeploy <name> [workload]', 'remove a workload from a cluster; its claims stay')
    .option('-f, --file <file>', "the workload's file, in place of its name")
    .addOption(new Option('-n, --namespace <namespace>', "the workload's namespace").conflicts('file'))
    .action(
      (
        name: string,
        named: string | undefined,
        options: RunOptions & { file?: string; namespace?: string },
      ) =>
        run(name, options, async () => {
          const { file } = options;
          if ((file === undefined) === (named === undefined))
            throw new SlipwayError('InvalidInput', "Give either the workload's name or -f FILE.");
          const { name: workload = '', namespace } =
            file === undefined ? { ...options, name: named } : await (await library()).readWorkloadFile(file);
          return (slipway) => slipway.undeploy({ name, workload, namespace }, options);
        }),
    );
}

async function library(): Promise<typeof Library> {
  return import('../client/index.js');
}

/** `prepare` does the work that needs no server, so that its errors are reported before connecting. */
function run(cluster: string, options: RunOptions, prepare: () => Start | Promise<Start>): Promise<void> {
  return reportingErrors(options, async () => launch(cluster, options, await prepare()));
}

function runConfirmed(
  cluster: string,
  options: RunOptions & { yes?: boolean },
  start: (slipway: Slipway, confirm?: string) => Promise<OperationHandle>,
): Promise<void> {
  return reportingErrors(options, () =>
    confirmingIfAsked(options, cluster, (confirm) =>
      launch(cluster, options, (slipway) => start(slipway, confirm)),
    ),
  );
}

function runWithSpec(
  options: RunOptions & { file: string },
  start: (slipway: Slipway, spec: WrittenSpec) => Promise<OperationHandle>,
): Promise<void> {
  return reportingErrors(options, async () => {
    const spec = await (await library()).readSpecFile(options.file);
    await launch(spec.name, options, (slipway) => start(slipway, spec));
  });
}

function launch(cluster: string, options: RunOptions, start: Start): Promise<void> {
  return withSlipway(async (slipway) => attend(await start(slipway), options, OPERATION), {
    cluster,
    withoutWorker: options.detach ? 'warn' : 'refuse',
  });
}
