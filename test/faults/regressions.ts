/** The shortest scripts of failures that seeds have found. A change of the generator gives the seeds other scripts. */
export const REGRESSIONS = {
  'finishes a rollback whose last outdated node an earlier run has left cordoned': {
    operation: 'rollback',
    disturbances: [{ at: 17, signal: 'terminate' }],
    whenBlocked: 'fix',
  },
  'waits for a host that falls silent once a create has begun': {
    operation: 'own-create',
    disturbances: [
      { at: 0, signal: 'terminate' },
      { at: 3, fault: 'commands-hang' },
    ],
    whenBlocked: 'cancel',
  },
  'keeps the record of a cancelled create until its silent host has been given back': {
    operation: 'own-create',
    disturbances: [{ at: 73, fault: 'power-off', aim: 11 }],
    whenBlocked: 'cancel',
  },
  'remembers a master whose join has failed, though no list shows it yet': {
    operation: 'upgrade-delete-first',
    disturbances: [
      { at: 70, fault: 'lists-lag', aim: 'master' },
      { at: 53, fault: 'join-fails', aim: 'master', times: 3, step: 'start' },
    ],
  },
  'lists a half-made node as left, though a dead gateway had put its step out of the plan': {
    operation: 'scale-out',
    disturbances: [
      { at: 72, fault: 'html-503', signal: 'cancel' },
      { at: 17, fault: 'power-off', aim: 0 },
    ],
  },
  'deletes the group, though a list still shows a deleted VM without its tags': {
    operation: 'delete',
    disturbances: [
      { at: 6, fault: 'strip-tags', aim: 7 },
      { at: 50, fault: 'lists-lag' },
    ],
  },
  "keeps the old master in etcd while someone else deletes its successor's VM": {
    operation: 'upgrade-lone-master',
    disturbances: [
      { at: 59, fault: 'delete-vm', aim: 2 },
      { at: 16, fault: 'throttled', aim: 'web', times: 3 },
    ],
    timing: { seed: 824771, slowness: 0.05 },
  },
  "keeps a failed master's vote while someone else deletes one of the other two": {
    operation: 'upgrade-delete-first',
    disturbances: [
      { at: 45, fault: 'delete-vm', aim: 3 },
      { at: 14, fault: 'api-server-crashes', aim: 'master', times: 3 },
    ],
    timing: { slowness: 0.05 },
  },
  'does not take kube-proxy to the version that an abandoned hop has stored': {
    operation: 'upgrade-two-minors',
    disturbances: [{ at: 53, writer: 'second owner' }],
    timing: { seed: 87063 },
  },
  'is not blocked by a list that lacks its masters for a minute': {
    operation: 'create',
    disturbances: [{ at: 55, fault: 'lists-lag' }],
  },
  'keeps a master in etcd while someone else stops one of the other two': {
    operation: 'upgrade-delete-first',
    disturbances: [{ at: 66, fault: 'power-off', aim: 7 }],
    timing: { slowness: 1 },
  },
  'becomes blocked, though it continues as new before the obstacle has lasted long enough': {
    operation: 'upgrade-gateway',
    disturbances: [{ at: 66, fault: 'strip-tags', aim: 6 }],
    timing: { historyFactor: 40 },
  },
  'takes over the lease that a thawed worker has taken for a terminated run': {
    operation: 'scale-in',
    disturbances: [
      { at: 57, signal: 'terminate' },
      { at: 26, signal: 'pause' },
      { at: 52, freeze: true },
    ],
    timing: { seed: 889802, slowness: 0.05 },
  },
  'names a full etcd, and not the pods that it keeps from ending': {
    operation: 'scale-in',
    disturbances: [{ at: 46, fault: 'etcd-full' }],
    whenBlocked: 'cancel',
    timing: { slowness: 0.05 },
  },
  'replaces a lost master before it goes on patching the others': {
    operation: 'patch',
    disturbances: [{ at: 12, fault: 'delete-vm', aim: 1 }],
  },
  "reboots no master once another's etcd has failed since the last look": {
    operation: 'patch',
    disturbances: [{ at: 45, fault: 'etcd-down', aim: 11 }],
    whenBlocked: 'fix',
    timing: { slowness: 0.05 },
  },
  'replaces two dead gateways': {
    operation: 'upgrade-gateway',
    disturbances: [
      { at: 62, fault: 'power-off', aim: 1 },
      { at: 27, fault: 'power-off', aim: 9 },
    ],
  },
};
