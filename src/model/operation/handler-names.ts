// These names are kept apart from the input schemas, so that a node's workflow need not load the schemas.

export const SIGNALS = {
  pause: 'pause',
  resume: 'resume',
  force: 'force',
  approve: 'approve',
  member: 'reportUpgrade',
  report: 'reportNode',
  request: 'followRecord',
  /** This signal has no handler. It only makes Temporal schedule a workflow task for the run. */
  handOver: 'handOver',
} as const;
/** Stands for an argument that is not JSON, such as a signal's input with another encoding. */
export const UNDECODABLE = Symbol('undecodable');

export const QUERIES = { progress: 'progress', record: 'record' } as const;
export const UPDATES = {
  claim: 'claim',
  amend: 'amend',
  ask: 'ask',
  answer: 'answer',
  /** Only for replays: see `stored-loans.ts`. */
  lend: 'lend',
  release: 'release',
  note: 'noteProbe',
} as const;

/** The answer to a query that reaches a worker while it hands over the runs of an earlier release. */
export const HANDING_OVER = 'The workers are being upgraded. Try again.';

/** The workflows that change clusters, and can block. */
export const OPERATION_WORKFLOWS = [
  'adoptCluster',
  'applyCluster',
  'autoscalePool',
  'createCluster',
  'defragmentEtcd',
  'deleteCluster',
  'deployWorkload',
  'patchCluster',
  'releaseCluster',
  'renewCertificates',
  'rotateEncryptionKey',
  'repairCluster',
  'restoreCluster',
  'rollbackCluster',
  'scaleCluster',
  'startCluster',
  'stopCluster',
  'undeployWorkload',
  'upgradeCluster',
  'upgradeFleet',
];
