import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import type { EphemeralServerExecutable } from '@temporalio/testing';
import which from 'which';
import { SEARCH_ATTRIBUTES } from '../../model/status/temporal-ui';

const CLI_VERSION = '1.7.0';
const LOCAL_INSTALL = path.join(homedir(), '.cache/slipway', `temporal-${CLI_VERSION}`);

// With its default settings, Temporal rounds short timers up to a second.
const QUICK_TIMERS = [
  'history.timerProcessorMaxTimeShift="10ms"',
  'history.transferProcessorMaxPollRPS=1000',
  'history.timerProcessorMaxPollRPS=1000',
];

export interface TemporalOptions {
  /** @default a free port */
  port?: number;
  /** If omitted, no UI is started. */
  uiPort?: number;
  /** If omitted, the server's state is not persisted. */
  dbFilename?: string;
  /** Syncs every write, so that the database outlasts a power cut. */
  isDurable?: boolean;
  /** Whether Slipway's search attributes are registered. @default true */
  searchable?: boolean;
  /** Dynamic configuration, as `key=value`. */
  settings?: string[];
}

/**
 * Finds the Temporal CLI: in `TEMPORAL_CLI`, on PATH, or from an earlier install. Failing that, it is installed
 * from conda-forge, or else downloaded by the SDK.
 */
export async function temporalCli(): Promise<EphemeralServerExecutable> {
  const local = path.join(LOCAL_INSTALL, 'bin/temporal');
  const find = (program: string): string | null => which.sync(program, { nothrow: true });
  const found = process.env.TEMPORAL_CLI || find('temporal') || find(local);
  if (found) return { type: 'existing-path', path: found };

  const micromamba = find('micromamba');
  if (!micromamba) return { type: 'cached-download', version: `v${CLI_VERSION}` };
  console.error(`Installing the Temporal CLI in ${LOCAL_INSTALL}`);
  const packageArgs = ['--override-channels', '-c', 'conda-forge', `temporalio-cli=${CLI_VERSION}`];
  await promisify(execFile)(micromamba, ['create', '-y', '-q', '-p', LOCAL_INSTALL, ...packageArgs]);
  return { type: 'existing-path', path: local };
}

/** Temporal's development server, on loopback. */
export async function startTemporal({
  settings = [],
  searchable = true,
  isDurable = false,
  ...options
}: TemporalOptions = {}): Promise<TestWorkflowEnvironment> {
  process.env.TEMPORAL_VERSION_CHECK_DISABLED = '1';
  return TestWorkflowEnvironment.createLocal({
    server: {
      ...options,
      ip: '127.0.0.1',
      ui: options.uiPort !== undefined,
      executable: await temporalCli(),
      startupTimeout: '60s',
      // Even a successful start logs errors. The reason for a failed start is printed regardless.
      log: { format: 'pretty', level: 'never' },
      extraArgs: [
        ...(searchable ? SEARCH_ATTRIBUTES : []).flatMap((name) => ['--search-attribute', `${name}=Keyword`]),
        ...[...QUICK_TIMERS, ...settings].flatMap((setting) => ['--dynamic-config-value', setting]),
        ...(options.dbFilename
          ? [
              '--sqlite-pragma',
              'journal_mode=WAL',
              '--sqlite-pragma',
              `synchronous=${isDurable ? 'FULL' : 'NORMAL'}`,
            ]
          : []),
      ],
    },
  });
}
