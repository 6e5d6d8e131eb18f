import { Option } from 'commander';
import type { Command } from 'commander';
import Table from 'easy-table';
import type { ClusterStatus, ClusterSummary, ListedBackup, NodeFilter, NodeStatus, Slipway } from '../client';
import { describeExpiry, hasExpired } from '../model/cluster/certificates';
import { describeSpace, fullest } from '../model/cluster/etcd-space';
import type { EtcdStatus } from '../model/cluster/etcd-space';
import { withSlipway } from './connect';
import { nodeLine, timeInStep } from './follow';
import { asYaml, outputOption, print, reportingErrors } from './output';
import type { OutputOptions } from './output';

export function addInspectionCommands(program: Command): void {
  program
    .command('get <name>')
    .description("print a cluster's current spec, to edit and apply")
    .addOption(outputOption())
    .action((name: string, options: OutputOptions) => show(options, (slipway) => slipway.get(name), asYaml));

  program
    .command('list')
    .description('list the clusters, without probing them')
    .addOption(outputOption())
    .action((options: OutputOptions) => show(options, (slipway) => slipway.list(), describeClusters));

  program
    .command('nodes <name>')
    .description("probe a cluster's nodes")
    .addOption(new Option('--role <role>', 'only these').choices(['gateway', 'master', 'agent']))
    .option('--pool <pool>', 'only this pool')
    .option('--zone <zone>', 'only this zone')
    .option('--ready', 'only those that are ready')
    .option('--no-ready', 'only those that are not')
    .addOption(outputOption())
    .action((name: string, { output, ...filter }: OutputOptions & NodeFilter) =>
      show({ output }, (slipway) => slipway.nodes(name, filter), describeNodes),
    );

  program
    .command('status <name>')
    .description('probe a cluster and list its nodes')
    .addOption(outputOption())
    .action((name: string, options: OutputOptions) =>
      show(options, (slipway) => slipway.status(name), describeStatus),
    );

  program
    .command('backups <name>')
    .description("list a cluster's backups, newest first, also after its delete")
    .option('--all', 'also those of earlier clusters of that name')
    .addOption(outputOption())
    .action((name: string, options: OutputOptions & { all?: boolean }) =>
      show(options, (slipway) => slipway.backups(name, { all: options.all }), describeBackups),
    );
}

export function show<T extends object>(
  options: OutputOptions,
  get: (slipway: Slipway) => Promise<T>,
  describe: (found: T) => string | Promise<string>,
): Promise<void> {
  return reportingErrors(options, () =>
    withSlipway(async (slipway) => {
      const found = await get(slipway);
      print(options, found, await describe(found));
    }),
  );
}

export function table(rows: object[], otherwise: string): string {
  return rows.length > 0 ? Table.print(rows).trimEnd() : otherwise;
}

function describeClusters(clusters: ClusterSummary[]): string {
  const rows = clusters.map((cluster) => ({
    NAME: cluster.name,
    STATE: cluster.state,
    FLAVOR: cluster.flavor,
    LOCATION: cluster.location,
    VERSION: cluster.kubernetesVersion ?? '-',
    MASTERS: cluster.masters,
    AGENTS: cluster.agents,
  }));
  return table(rows, 'There are no clusters.');
}

function describeBackups(backups: ListedBackup[]): string {
  const hasFormer = backups.some(({ formerClusterId }) => formerClusterId);
  const rows = backups.map(({ id, takenAt, kubernetesVersion, bytes, formerClusterId }) => ({
    ID: id,
    TAKEN: takenAt,
    VERSION: kubernetesVersion ?? 'damaged',
    MB: bytes === null ? '-' : (bytes / 1e6).toFixed(1),
    ...(hasFormer && { CLUSTER: formerClusterId ? `former, ${formerClusterId}` : 'present' }),
  }));
  const hint = "\n\nTo use a former cluster's backup, run: slipway create -f FILE --from-backup NAME/ID";
  return table(rows, 'There are no backups.') + (hasFormer ? hint : '');
}

function describeUpkeep({
  name,
  state,
  certificates,
  lastBackup,
  kubernetesVersion,
}: ClusterStatus): string[] {
  const isAReason = state !== 'Stopped' && hasExpired(certificates ?? undefined, Date.now());
  return [
    ...(certificates && !isAReason
      ? [describeExpiry(name, certificates, Date.now(), state === 'Stopped')]
      : []),
    ...(kubernetesVersion ? [`Its last backup: ${lastBackup?.id ?? 'none'}.`] : []),
  ];
}

function describeAutomation({ autoscaling, autoUpgrade }: ClusterStatus): string[] {
  const { pools = [], holds = [], decisions = [] } = autoscaling ?? {};
  return [
    ...pools.map(
      ({ name, count, min, max }) =>
        `Pool ${name} scales itself between ${min} and ${max} nodes, and is at ${count}.`,
    ),
    ...decisions.slice(-5).map(({ at, message }) => `  ${at} ${message}`),
    ...holds.map((hold) => `  ${hold}`),
    ...(autoUpgrade ? [`Automatic upgrades: ${autoUpgrade.outlook}`] : []),
    ...(autoUpgrade?.rejected ?? [])
      .slice(-5)
      .map(({ release, reason }) => `  ${release} is not tried again. ${reason}`),
  ];
}

export function describeEtcd({ members }: EtcdStatus): string[] {
  const space = fullest(members);
  return space ? [describeSpace(space)] : [];
}

function describeNodes(nodes: NodeStatus[]): string {
  const rows = nodes.map((node) => ({
    NAME: node.name,
    POOL: node.pool,
    ZONE: node.zone ?? '-',
    SIZE: node.size ?? '-',
    VERSION: node.version ?? '-',
    VM: node.vm,
    READY: node.ready ? 'yes' : 'no',
    ADDRESS: node.publicAddress ?? node.address ?? '-',
  }));
  return table(rows, 'No nodes.');
}

export function describeStatus(status: ClusterStatus): string {
  const { name, flavor, state, reasons, kubernetesVersion, controlPlaneEndpoint: api, operation } = status;
  return [
    `${name}: ${state}, ${api ? `Kubernetes ${kubernetesVersion}, API at https://${api.host}:${api.port}` : `flavor ${flavor}`}`,
    ...reasons,
    ...describeUpkeep(status),
    ...(status.etcd ? describeEtcd(status.etcd) : []),
    ...describeAutomation(status),
    ...status.warnings,
    ...status.missingProtections.map(({ message }) => message),
    ...(operation
      ? [
          `${operation.type} ${operation.workflowId} is ${operation.phase}: ${operation.stage}. ${operation.waitingFor?.reason ?? ''}`,
          ...operation.nodes.map((node) => nodeLine(node, timeInStep(node))),
        ]
      : []),
    ...status.otherOperations.map(({ type, workflowId }) => `${type} ${workflowId} goes on beside it.`),
    '',
    describeNodes(status.nodes),
  ].join('\n');
}
