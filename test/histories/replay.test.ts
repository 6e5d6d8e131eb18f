import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { Archive } from '../../src/activities/backups/archive';
import { folderStore } from '../../src/activities/backups/stores';
import { templateId } from '../../src/activities/template-id';
import { changesTo } from '../../src/model/apply/changes';
import { goalOf } from '../../src/model/planner/goal';
import { MEND } from '../../src/model/planner/types';
import { currentSpec } from '../../src/model/record';
import { routinesOf } from '../../src/model/schedules';
import { validateSpec } from '../../src/model/spec';
import { summaryOf } from '../../src/model/summary';
import { WORKFLOW_BUNDLE } from '../../src/worker/bundle-path';
import * as clusterWorkflows from '../../src/workflows/clusters';
import * as nodeWorkflows from '../../src/workflows/nodes';

// What earlier Slipways have stored. A set is never changed or removed: docs/architecture.md says what to do instead.

const SETS = readdirSync(__dirname).filter((name) => /^\d{4}-/.test(name));
const read = (set, file) => readFileSync(path.join(__dirname, set, file));
const historiesIn = (set) => JSON.parse(gunzipSync(read(set, 'histories.json.gz')).toString());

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

it('every workflow has a history, and those that last have one that still runs', () => {
  const histories = SETS.flatMap(historiesIn);
  const typesOf = (some) => [...new Set(some.map(({ type }) => type))];
  expect(typesOf(histories)).toEqual(
    expect.arrayContaining(Object.keys({ ...clusterWorkflows, ...nodeWorkflows })),
  );
  expect(typesOf(histories.filter(({ status }) => status === 'RUNNING'))).toEqual(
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
  const history = historiesIn(SETS[0]).find(({ type }) => type === 'stopCluster');
  const json = JSON.parse(JSON.stringify(history.json).replace('"markStopped"', '"markHalted"'));
  expect(await failuresOf([{ ...history, json }])).toEqual([expect.stringContaining('markHalted')]);
});

describe.each(SETS)('the set of %s', (set) => {
  const record = JSON.parse(read(set, 'record.json').toString());

  it('replays', async () => {
    expect(await failuresOf(historiesIn(set))).toEqual([]);
  });

  it('has a record whose spec is valid and changes nothing, and whose nodes are not stale', () => {
    expect(changesTo(record, validateSpec(currentSpec(record)))).toEqual([]);
    const ids = goalOf(record, MEND, templateId).pools.map((pool) => [pool.name, pool.templateId]);
    expect(Object.fromEntries(ids)).toEqual(JSON.parse(read(set, 'template-ids.json').toString()));
    expect(summaryOf(record)).toMatchObject({ name: 'prod', masters: 3, agents: 2 });
    expect(routinesOf(record).map(({ everyMs }) => everyMs)).toEqual([86_400_000, 60_000]);
  });

  it('has a backup that opens whole', async () => {
    const vault = {
      store: folderStore(path.join(__dirname, set, 'backups')),
      keys: [read(set, 'test-only.key').toString().trim()],
    };
    const archive = new Archive(vault, record, new AbortController().signal);
    const [id] = await archive.ids();
    expect(Object.keys((await archive.verify(id)).pki)).toHaveLength(8);
    expect((await buffer(await archive.snapshot(id))).toString()).toContain('"kept":"yes"');
  });
});
