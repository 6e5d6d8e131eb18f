import { WORKFLOW_FORMAT } from '../operation/checkpoint';
import type { Carried, OpenChild } from '../operation/checkpoint';
import { OPERATION_WORKFLOWS } from '../operation/handler-names';
import { fleetHandOver } from './fleet';
import { operationHandOver } from './operation';
import type { Run } from './run';

/**
 * The workflow types to hand over. Node workflows are missing because they end with their operation's run, and
 * records because every release can replay them.
 */
export const HANDED_OVER = [
  ...OPERATION_WORKFLOWS,
  'backupCluster',
  'scheduledBackup',
  'watchNodes',
  'tendCluster',
  'autoscaleCluster',
  'autoUpgradeCluster',
  'sendNotification',
  'clusterBackups',
  'clusterCertificate',
  'clusterStatus',
  'workerCheckup',
];

/** The state after a hand-over of a workflow that keeps nothing but the operation that it waits for. */
export interface ParentHandOver extends Carried {
  child?: OpenChild;
}

const PARENTS = ['watchNodes', 'autoUpgradeCluster', 'autoscaleCluster'];

/** The second argument for the run that continues this one. A workflow that keeps no state ignores it. */
export function handOverOf(run: Run, children: OpenChild[]): Carried {
  if (run.workflowType === 'upgradeFleet') return fleetHandOver(run, children);
  if (!PARENTS.includes(run.workflowType)) return operationHandOver(run);
  const parent: ParentHandOver = { format: WORKFLOW_FORMAT, child: children[0] };
  return parent;
}
