// Apart from the inputs' schemas, so that a node's workflow need not load those.

export const SIGNALS = {
  pause: 'pause',
  resume: 'resume',
  force: 'force',
  approve: 'approve',
  member: 'reportUpgrade',
  report: 'reportNode',
  borrow: 'borrowLease',
} as const;
export const QUERIES = { progress: 'progress', record: 'record' } as const;
export const UPDATES = {
  claim: 'claim',
  amend: 'amend',
  lend: 'lend',
  release: 'release',
  note: 'noteProbe',
} as const;
