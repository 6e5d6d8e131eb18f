import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { temporal } from '@temporalio/proto';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { Archive } from '../../src/activities/backups/archive';
import { folderStore } from '../../src/activities/backups/stores';
import { templateId } from '../../src/activities/runtime/template-id';
import { changesTo } from '../../src/model/changes/apply/hazards';
import { currentSpec } from '../../src/model/cluster/current-spec';
import { inPresentFormat } from '../../src/model/cluster/record-format';
import { schedulesFor } from '../../src/model/cluster/schedules';
import { HANDED_OVER, handOverOf } from '../../src/model/hand-over';
import { WORKFLOW_FORMAT } from '../../src/model/operation/checkpoint';
import { goalOf } from '../../src/model/planner/goal';
import { RECONCILE_ALL } from '../../src/model/planner/intent';
import { completeSpec, givenSpec } from '../../src/model/spec/defaults';
import { summaryOf } from '../../src/model/status/summary';
import { WORKFLOW_BUNDLE } from '../../src/worker/bundle-path';
import { runOf } from '../../src/worker/hand-over/history';
import * as clusterWorkflows from '../../src/workflows/clusters';
import * as nodeWorkflows from '../../src/workflows/nodes';

// What each release has stored. A released set is never changed or removed: docs/architecture.md says what to do instead.

const SETS = readdirSync(__dirname).filter((name) => /^\d/.test(name));
/** That of release 0.1.0. Later sets are named by their version. */
const FIRST_SET = '2026-12-31';
const read = (set, file) => readFileSync(path.join(__dirname, set, file));
const historiesIn = (set) => JSON.parse(gunzipSync(read(set, 'histories.json.gz')).toString());

const { History } = temporal.api.history.v1;
/** As it comes from Temporal, where a time's seconds are a Long. */
const runIn = ({ json }) => runOf(History.decode(History.encode(historyFromJSON(json)).finish()));
const formatOf = (set) => Math.max(...historiesIn(set).map((history) => runIn(history)?.format ?? 1));
const isCurrent = (set) => formatOf(set) === WORKFLOW_FORMAT;
const CURRENT = SETS.filter(isCurrent).flatMap(historiesIn);

beforeAll(() => {
  const telemetryOptions = { logging: { filter: { core: 'ERROR' }, forward: {} } } as const;
  Runtime.install({
    logger: new DefaultLogger('ERROR', () => undefined),
    shutdownSignals: [],
    telemetryOptions,
  });
});

async function failuresOf(histories) {
  const failures = [];
  const replays = Worker.runReplayHistories(
    { workflowBundle: { codePath: WORKFLOW_BUNDLE } },
    histories.map(({ workflowId, json }) => ({ workflowId, history: json })),
  );
  let replayed = 0;
  for await (const { workflowId, error } of replays) {
    replayed += 1;
    if (error) failures.push(`${workflowId}: ${error.message}`);
  }
  expect(replayed).toBe(histories.length);
  return failures;
}

it("every workflow has a history in today's format, and those that last have one that still runs", () => {
  const typesOf = (some) => [...new Set(some.map(({ type }) => type))];
  expect(typesOf(CURRENT)).toEqual(
    expect.arrayContaining(Object.keys({ ...clusterWorkflows, ...nodeWorkflows })),
  );
  expect(typesOf(CURRENT.filter(({ status }) => status === 'RUNNING'))).toEqual(
    expect.arrayContaining([
      'clusterRecord',
      'createCluster',
      'upgradeCluster',
      'upgradeFleet',
      'restoreCluster',
      'repairCluster',
    ]),
  );
});

it('a history that the code would not have written is refused', async () => {
  const history = CURRENT.find(({ type }) => type === 'stopCluster');
  const json = JSON.parse(JSON.stringify(history.json).replace('"markStopped"', '"markHalted"'));
  expect(await failuresOf([{ ...history, json }])).toEqual([expect.stringContaining('markHalted')]);
});

describe("the release's open runs", () => {
  const open = historiesIn(FIRST_SET).filter(({ status }) => status === 'RUNNING');
  const handOverTo = (type) => handOverOf(runIn(open.find((history) => history.type === type)), []);

  it("are never taken for today's, which would run them wrongly", async () => {
    const operations = open.filter(({ type }) => HANDED_OVER.includes(type));
    expect(operations.length).toBeGreaterThan(4);
    expect(await failuresOf(operations)).toHaveLength(operations.length);
  });

  it.each(['createCluster', 'restoreCluster', 'repairCluster'])(
    'tell that a blocked %s has begun, and still holds its lease',
    (type) => {
      const handOver = handOverTo(type);
      expect(handOver).toMatchObject({
        format: WORKFLOW_FORMAT,
        hasBegun: true,
        startedAt: expect.any(String),
      });
      expect([handOver.isOver, handOver.endsAs, handOver.nodesNamed > 0]).toEqual([
        undefined,
        undefined,
        true,
      ]);
    },
  );
});

describe.each(SETS)('the set of %s', (set) => {
  const record = inPresentFormat(JSON.parse(read(set, 'record.json').toString()));
  const isCurrentSet = isCurrent(set);

  it('replays, or else its records do and its other runs are handed over', async () => {
    const replayed = historiesIn(set).filter(({ type }) => type === 'clusterRecord' || isCurrentSet);
    expect(replayed).not.toEqual([]);
    expect(await failuresOf(replayed)).toEqual([]);
    for (const history of historiesIn(set).filter(({ type }) => HANDED_OVER.includes(type)))
      expect(handOverOf(runIn(history), [])).toMatchObject({ format: WORKFLOW_FORMAT });
  });

  it('has a record whose spec is valid and changes nothing, and whose nodes are not stale', () => {
    const spec = currentSpec(record);
    expect(changesTo(record, completeSpec(givenSpec.parse(spec), record.profile, spec))).toEqual([]);
    expect([spec.kubernetes.components, spec.helm]).toEqual([{}, {}]);
    const ids = goalOf(record, RECONCILE_ALL, templateId).pools.map((pool) => [pool.name, pool.templateId]);
    expect(Object.fromEntries(ids)).toEqual(JSON.parse(read(set, 'template-ids.json').toString()));
    expect(summaryOf(record)).toMatchObject({ name: 'prod', masters: 3, agents: 2 });
    expect(schedulesFor(record).map(({ everyMs }) => everyMs)).toEqual([86_400_000, 60_000, undefined]);
  });

  it('has a backup that opens whole', async () => {
    const backupStore = {
      store: folderStore(path.join(__dirname, set, 'backups')),
      keys: [read(set, 'test-only.key').toString().trim()],
    };
    const archive = new Archive(backupStore, record, new AbortController().signal);
    const [id] = await archive.ids();
    expect(Object.keys((await archive.verify(id)).pki)).toHaveLength(set === FIRST_SET ? 8 : 9);
    expect((await buffer(await archive.snapshot(id))).toString()).toContain('"kept":"yes"');
  });
});
