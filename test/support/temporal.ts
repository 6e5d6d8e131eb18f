import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { TestWorkflowEnvironment } from '@temporalio/testing';

const CLI_VERSION = '1.7.0';
const LOCAL_INSTALL = path.join(__dirname, '../../.cache/temporal');

// A stock server rounds short timers up to a second.
const QUICK_TIMERS = [
  'history.timerProcessorMaxTimeShift="10ms"',
  'history.transferProcessorMaxPollRPS=1000',
  'history.timerProcessorMaxPollRPS=1000',
];

function onPath(program) {
  return (process.env.PATH ?? '')
    .split(path.delimiter)
    .map((folder) => path.join(folder, program))
    .find(existsSync);
}

/** The Temporal CLI that is named, on PATH or installed earlier; else conda-forge's; else the SDK's download. */
export async function temporalCli() {
  const local = path.join(LOCAL_INSTALL, 'bin/temporal');
  const found = process.env.TEMPORAL_CLI || onPath('temporal');
  if (!found && !existsSync(local)) {
    const micromamba = onPath('micromamba');
    if (!micromamba) return { type: 'cached-download', version: `v${CLI_VERSION}` } as const;
    console.error(`Installing the Temporal CLI in ${LOCAL_INSTALL}`);
    const packageArgs = ['--override-channels', '-c', 'conda-forge', `temporalio-cli=${CLI_VERSION}`];
    await promisify(execFile)(micromamba, ['create', '-y', '-q', '-p', LOCAL_INSTALL, ...packageArgs]);
  }
  return { type: 'existing-path', path: found || local } as const;
}

export async function startTemporal({ uiPort = undefined, settings = [] } = {}) {
  process.env.TEMPORAL_VERSION_CHECK_DISABLED = '1';
  return TestWorkflowEnvironment.createLocal({
    server: {
      ip: '127.0.0.1',
      executable: await temporalCli(),
      startupTimeout: '60s',
      ...(uiPort && { ui: true, uiPort }),
      extraArgs: [...QUICK_TIMERS, ...settings].flatMap((setting) => ['--dynamic-config-value', setting]),
    },
  });
}

/** Every workflow's history as text, with its payloads decoded. */
export async function allHistories(client) {
  const readable = (_key, value) => (value?.type === 'Buffer' ? Buffer.from(value.data).toString() : value);
  const texts = new Map();
  for await (const { workflowId, runId } of client.workflow.list()) {
    const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    const plain = (history.constructor as never as { toObject }).toObject(history, { longs: String });
    texts.set(`${workflowId} ${runId}`, JSON.stringify(plain, readable));
  }
  return texts;
}
