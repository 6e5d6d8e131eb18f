import Table from 'easy-table';
import type { Command } from 'commander';
import { stringify } from 'yaml';
import type { ClusterStatus } from '../client';
import { readSpecFile } from '../client/spec-file';
import { withSlipway } from './connect';
import { nodeLine, timeInStep } from './follow';
import { outputOption, print, reportingErrors } from './output';
import type { OutputOptions } from './output';

export function addInspectionCommands(program: Command): void {
  program
    .command('validate')
    .description('check a spec and print it with its defaults; needs no server')
    .requiredOption('-f, --file <file>', 'the cluster spec')
    .addOption(outputOption())
    .action((options: OutputOptions & { file: string }) =>
      reportingErrors(options, async () => {
        const spec = await readSpecFile(options.file);
        print(options, spec, stringify(spec, { aliasDuplicateObjects: false }).trimEnd());
      }),
    );

  program
    .command('status <name>')
    .description('probe a cluster and list its nodes')
    .addOption(outputOption())
    .action((name: string, options: OutputOptions) =>
      reportingErrors(options, () =>
        withSlipway(async (slipway) => {
          const status = await slipway.status(name);
          print(options, status, describeStatus(status));
        }),
      ),
    );

  program
    .command('kubeconfig <name>')
    .description("print an administrator's kubeconfig with a short-lived certificate")
    .option('--ttl <duration>', 'how long it lasts, from 10m to 7d', '8h')
    .action((name: string, { ttl }: { ttl: string }) =>
      withSlipway(async (slipway) => {
        process.stdout.write(await slipway.kubeconfig(name, { ttl }));
      }),
    );
}

export function describeStatus({
  name,
  state,
  kubernetesVersion,
  controlPlaneEndpoint: api,
  conditions,
  operation,
  nodes,
}: ClusterStatus): string {
  const rows = nodes.map((node) => ({
    NAME: node.name,
    POOL: node.pool,
    ZONE: node.zone ?? '-',
    SIZE: node.size ?? '-',
    VERSION: node.version ?? '-',
    READY: node.ready ? 'yes' : 'no',
    ADDRESS: node.publicAddress ?? node.address ?? '-',
  }));
  return [
    `${name}: ${state}, Kubernetes ${kubernetesVersion}, API at https://${api.host}:${api.port}`,
    ...new Set(conditions.map(({ message }) => message).filter(Boolean)),
    ...(operation
      ? [
          `${operation.type} ${operation.workflowId} is ${operation.phase}: ${operation.stage}. ${operation.waitingFor?.reason ?? ''}`,
          ...operation.nodes.map((node) => nodeLine(node, timeInStep(node))),
        ]
      : []),
    ...(rows.length > 0 ? ['', Table.print(rows).trimEnd()] : []),
  ].join('\n');
}
