import { diagnoseNodes, whyAtRest, whyUnfinished } from '../../src/model/changes/repair';
import { assertLost } from '../../src/model/changes/restore';
import { backupId, filesToDrop, parseBackupId } from '../../src/model/cluster/backups';
import { parse } from '../../src/model/common/parse';
import { fleetInput, stagesOf } from '../../src/model/fleet/schema';
import { dueIn } from '../../src/model/fleet/state';
import { NO_WORK } from '../../src/model/planner';
import { planMachinesOnly } from '../../src/model/planner/machines-only';
import { recordFor } from '../support/fixtures';
import { node, oldNodes } from './planner-fixtures';

describe('retention', () => {
  const idOn = (day, kind) => backupId(kind, new Date(Date.UTC(2027, 0, day)));
  const filesOf = (id) => [`${id}.db.gz.age`, `${id}.json`];
  const NOW = Date.UTC(2027, 0, 9, 1);

  it('an ID tells its time and kind', () => {
    expect(parseBackupId(idOn(2, 'manual'))).toEqual({
      id: '20270102-000000-000-manual',
      kind: 'manual',
      takenAt: '2027-01-02T00:00:00.000Z',
    });
  });

  it('keeps the newest of each kind and the one in use, and drops descriptions first', () => {
    const scheduled = [2, 3, 4, 5].map((day) => idOn(day, 'scheduled'));
    const files = [idOn(1, 'upgrade'), ...scheduled].flatMap(filesOf);
    expect(filesToDrop(files, 2, NOW, scheduled[0])).toEqual(filesOf(scheduled[1]).reverse());
  });

  it("drops what a dead worker left a day ago, and nothing that is being written or is not Slipway's", () => {
    const abandoned = `${idOn(7, 'manual')}.db.gz.age.1234.partial`;
    expect(filesToDrop([abandoned, `${idOn(9, 'manual')}.db.gz.age`, 'notes.json'], 1, NOW)).toEqual([
      abandoned,
    ]);
  });
});

it.each([
  [['serves', 'unasked', 'fails'], 'has a quorum'],
  [['unasked', 'unasked', 'fails'], 'may still have its quorum'],
  [['expired', 'fails'], 'renew-certificates'],
  [['unasked', 'fails', 'fails'], 'lost'],
  [['unasked'], 'may still have its quorum'],
  [['expired'], 'lost'],
  [[], 'lost'],
])('of three masters that say %j: %s', (said, verdict) => {
  const probes = said.map((word, index) =>
    word === 'expired'
      ? { master: `m${index}`, etcd: 'fails', expired: {} }
      : { master: `m${index}`, etcd: word },
  );
  const judge = () => assertLost(recordFor({ masters: { count: 3 } }), probes);
  if (verdict === 'lost') expect(judge).not.toThrow();
  else expect(judge).toThrow(verdict);
});

it('certificates are renewed on one master at a time, and on agents after all masters', () => {
  const nodes = [...oldNodes('master', 2), ...oldNodes('web', 2)];
  const intent = { kind: 'visit', action: 'renew', roles: ['master', 'agent'] };
  const next = (work) =>
    planMachinesOnly(intent, { nodes }, { ...NO_WORK, ...work }).steps.map((step) => step.node);
  expect(next({})).toEqual(['c-master-1-1']);
  expect(next({ running: [{ node: 'c-master-1-1' }] })).toEqual([]);
  expect(next({ visited: ['c-master-1-1', 'c-master-1-2'] })).toEqual(['c-web-1-1', 'c-web-1-2']);
});

describe('auto-repair', () => {
  const spec = { autoRepair: true, masters: { count: 3 }, pools: [{ name: 'web', count: 6 }] };
  const diagnosisWith = (changes) => {
    const all = [node('gateway', 1), ...oldNodes('master', 3), ...oldNodes('web', 6)];
    const nodes = all.flatMap((each) =>
      changes[each.name] === null ? [] : { ...each, ...changes[each.name] },
    );
    return diagnoseNodes(recordFor(spec), { nodes });
  };
  const UNREADY = { ready: false };

  it('finds nodes that are unready or missing, up to a fifth of all', () => {
    expect(diagnosisWith({ 'c-web-1-1': UNREADY, 'c-web-1-2': null })).toEqual({
      unhealthy: ['c-web-1-1', 'pool web'],
    });
    expect(
      diagnosisWith({ 'c-web-1-1': UNREADY, 'c-web-1-2': null, 'c-web-1-3': { vm: 'stopped' } }),
    ).toEqual({
      unhealthy: [],
      skipReason: expect.stringContaining('3 of its 10 nodes'),
    });
  });

  it('switches off no master while another is unhealthy', () => {
    expect(diagnosisWith({ 'c-master-1-1': UNREADY }).unhealthy).toEqual(['c-master-1-1']);
    expect(
      diagnosisWith({ 'c-master-1-1': UNREADY, 'c-master-1-2': { vm: 'stopped' } }).skipReason,
    ).toContain('spare');
  });

  it.each([
    { stopped: true },
    { upgrade: { aim: {} } },
    { scaling: { counts: {} } },
    { restore: { since: 2 } },
    { reachedVersion: '1.31.9' },
    { lifecycle: 'deleting' },
  ])('leaves a cluster alone with %j', (state) => {
    const whyLeftAlone = (record) => whyAtRest(record) ?? whyUnfinished(record);
    expect(whyLeftAlone(recordFor(spec))).toBeUndefined();
    expect(whyLeftAlone(recordFor(spec, state))).toEqual(expect.any(String));
  });
});

describe('a fleet', () => {
  const stagesIn = (input) => stagesOf(parse(fleetInput, input, 'It'));

  it('asks for approval between its stages, and a stage has the last word', () => {
    const stages = [
      { clusters: ['a'] },
      { clusters: ['b'], concurrency: 5 },
      { clusters: ['c'], approval: false },
    ];
    expect(stagesIn({ stages, approval: true })).toMatchObject([
      { name: 'stage-1', approval: false, concurrency: 1 },
      { approval: true, concurrency: 5 },
      { approval: false },
    ]);
  });

  it.each([
    [{ stages: [{ clusters: ['a'] }, { clusters: ['a'] }] }, 'stages[1].clusters[0]: a is listed twice'],
    [{ stages: [{ name: 'stage-2', clusters: ['a'] }, { clusters: ['b'] }] }, 'stage-2 is listed twice'],
    [{ version: 1.3, stages: [{ clusters: ['a'] }] }, 'version: must be latest, a minor in quotes'],
    [{ image: 'newest', stages: [{ clusters: ['a'] }] }, 'image: must be latest, or an exact version'],
  ])('refuses %j', (input, message) => expect(() => stagesIn(input)).toThrow(message));

  it('lets a cluster that has failed keep its place', () => {
    const joinStage = { clusters: ['a', 'b', 'constructor', 'd'], concurrency: 2 };
    const members = { a: { name: 'a', phase: 'failed' }, b: { name: 'b', phase: 'succeeded' } };
    expect(dueIn(joinStage, { members }, 0)).toEqual(['constructor']);
    expect(dueIn(joinStage, { members, paused: true }, 0)).toEqual([]);
  });
});
