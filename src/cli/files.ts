import { Option } from 'commander';
import type { Command } from 'commander';
import { list, wholeNumber } from './arguments';
import type { InitOptions } from './init';
import type { HostOptions } from './init-hosts';
import { asYaml, outputOption, print, reportingErrors } from './output';
import type { OutputOptions } from './output';

type FileOptions = OutputOptions & { file: string };

export const DEFAULT_LOCATION = 'eastus';

/** The commands that need no server. Each loads only what it uses, so that all start quickly. */
export function addFileCommands(program: Command): void {
  program
    .command('init [file]')
    .description(
      'write a commented spec for your own hosts, or one that fits your Azure quota; by default, cluster.yaml',
    )
    .option('--location <region>', 'the region', DEFAULT_LOCATION)
    .option(
      '--allow <ranges>',
      "who may reach the cluster (default: the worker's address, if Azure tells it)",
      list,
    )
    .addOption(
      new Option('--hosts <addresses>', 'in place of Azure: hosts of your own, the masters first')
        .argParser(list)
        .conflicts(['location', 'allow']),
    )
    .option(
      '--masters <count>',
      'with --hosts: how many are masters (default: 3, or 1 of under four hosts)',
      wholeNumber(1, 5),
    )
    .option('--user <user>', 'with --hosts: who logs in (default: root)')
    .option('--port <port>', "with --hosts: SSH's port (default: 22)", wholeNumber(1, 65_535))
    .option('--jump-host <[user@]address[:port]>', 'with --hosts: the host through which SSH reaches them')
    .option(
      '-y, --yes',
      'with --hosts: take the host keys without asking; compare their fingerprints afterwards',
    )
    .action(async (file: string = 'cluster.yaml', options: InitOptions & Partial<HostOptions>) =>
      options.hosts
        ? (await import('./init-hosts.js')).writeHostsStarter(file, { ...options, hosts: options.hosts })
        : (await import('./init.js')).writeStarter(file, options),
    );

  program
    .command('import <file>')
    .description(
      'print a spec for the successor of an aks-engine or Cluster API cluster, and list what it leaves out',
    )
    .option(
      '--set <path=value>',
      'give or override a field of the spec, with a YAML value; null removes it',
      (setting: string, earlier: string[] = []) => [...earlier, setting],
    )
    .addOption(outputOption())
    .action((file: string, options: OutputOptions & { set?: string[] }) =>
      reportingErrors(options, async () => {
        const { importFile } = await import('./import.js');
        const spec = await importFile(file, options.set ?? []);
        print(options, spec, await asYaml(spec));
      }),
    );

  program
    .command('validate')
    .description('check a spec and print it with its defaults')
    .requiredOption('-f, --file <file>', 'the cluster spec')
    .addOption(outputOption())
    .action((options: FileOptions) =>
      reportingErrors(options, async () => {
        const { readSpecFile } = await import('../client/files.js');
        const { validateSpec } = await import('../model/spec/defaults.js');
        const spec = validateSpec(await readSpecFile(options.file), options.file);
        const { placeholderWarning } = await import('../model/spec/network-rules.js');
        const placeholder = placeholderWarning(spec);
        if (placeholder) console.error(`Warning: ${placeholder.evidence} ${placeholder.remedy}`);
        print(options, spec, await asYaml(spec));
      }),
    );

  program
    .command('render')
    .description("print a workload's Kubernetes objects, ready for kubectl")
    .requiredOption('-f, --file <file>', 'the workload')
    .addOption(outputOption())
    .action((options: FileOptions) =>
      reportingErrors(options, async () => {
        const { readWorkloadFile } = await import('../client/files.js');
        const { renderWorkload } = await import('../model/workload/spec.js');
        const { yamlDocuments } = await import('../model/kubernetes/kubeadm.js');
        const items = renderWorkload(await readWorkloadFile(options.file));
        print(options, { apiVersion: 'v1', kind: 'List', items }, yamlDocuments(items).trimEnd());
      }),
    );
}
