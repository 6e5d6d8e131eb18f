import fs from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, lines, run } from './command';
import { exists, ifGone } from './files';
import { HOST_PREFIX, HOSTS_DIR, MACHINE_LINK, ROUTER_NAMESPACE } from './names';

// Everything here is read from the machine and nothing from the lab's memory, so it holds after a crash.

const NAMESPACES_DIR = '/run/netns';
const ANY_HOST = `${HOST_PREFIX}*`;
const CLEAR_TIMEOUT_MS = 60_000;

export async function hostLeftovers(): Promise<string[]> {
  const folders = await named(HOSTS_DIR, ANY_HOST);
  const ports = await attempt(['ip', '-netns', ROUTER_NAMESPACE, '-brief', 'link']);
  return [
    ...(await describeRunning(ANY_HOST)),
    ...folders.map((folder) => `folder ${folder}`),
    ...(ports.stdout.match(/^port\d+/gm) ?? []).map((link) => `link ${link}`),
  ];
}

export async function machineLeftovers(): Promise<string[]> {
  return [
    ...(await hostLeftovers()),
    ...(await describeRunning(ROUTER_NAMESPACE)),
    ...((await hasMachineLink()) ? [`link ${MACHINE_LINK}`] : []),
  ];
}

export async function clearMachine(): Promise<void> {
  await clearRunning(ANY_HOST);
  await run(['rm', '-rf', '--one-file-system', HOSTS_DIR]);
  if (await hasMachineLink()) await run(['ip', 'link', 'delete', MACHINE_LINK]);
  await clearRunning(ROUTER_NAMESPACE);
}

/** Removes the processes, cgroups and namespaces whose name matches a shell pattern. */
export async function clearRunning(pattern: string): Promise<void> {
  const deadline = Date.now() + CLEAR_TIMEOUT_MS;
  for (;;) {
    const groups = await cgroups(pattern);
    const pids = await processes(pattern, groups);
    if (groups.length === 0 && pids.length === 0) break;
    if (Date.now() > deadline)
      throw new Error(`Cannot remove ${(await describeRunning(pattern)).join(', ')}.`);

    pids.forEach(kill);
    await sleep(50);
    for (const group of groups) await removeCgroup(group);
  }
  for (const file of await named(NAMESPACES_DIR, pattern)) {
    await run(['ip', 'netns', 'delete', path.basename(file)]);
  }
}

async function describeRunning(pattern: string): Promise<string[]> {
  const groups = await cgroups(pattern);
  const mounts = lines(await fs.readFile('/proc/mounts', 'utf8')).map((line) => line.split(' ')[1]);
  return [
    ...(await processes(pattern, groups)).map((pid) => `process ${pid}`),
    ...mounts
      .filter((mount) => mount.includes(`/${pattern.replace('*', '')}`))
      .map((mount) => `mount ${mount}`),
    ...(await named(NAMESPACES_DIR, pattern)).map((file) => `namespace ${path.basename(file)}`),
    ...groups.map((group) => `cgroup ${group}`),
  ];
}

/** Searches every hierarchy whole, because an earlier lab may have run in another cgroup. */
function cgroups(pattern: string): Promise<string[]> {
  const prune = ['-type', 'd', '-name', ANY_HOST, '-prune'];
  return find('/sys/fs/cgroup', ...prune, '-name', pattern, '-print');
}

async function processes(pattern: string, groups: string[]): Promise<number[]> {
  const pids =
    groups.length > 0 ? await find(...groups, '-name', 'cgroup.procs', '-exec', 'cat', '{}', '+') : [];
  for (const file of await named(NAMESPACES_DIR, pattern)) {
    pids.push(...lines((await attempt(['ip', 'netns', 'pids', path.basename(file)])).stdout));
  }
  // A process that is out of sight is listed as 0, which `kill` takes to mean the caller's own group.
  return [...new Set(pids.map(Number))].filter((pid) => pid > 0);
}

function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    ifGone(undefined)(error as NodeJS.ErrnoException);
  }
}

/** One that is still busy stays for the next round. */
async function removeCgroup(group: string): Promise<void> {
  // Under cgroup v1 a frozen process does not die, and runc freezes containers while it updates them.
  if (await exists(path.join(group, 'freezer.state'))) {
    for (const state of await find(group, '-name', 'freezer.state')) {
      await fs.writeFile(state, 'THAWED').catch(ifGone(undefined));
    }
  }
  await find(group, '-type', 'd', '-delete');
}

function named(folder: string, pattern: string): Promise<string[]> {
  return find(folder, '-mindepth', '1', '-maxdepth', '1', '-name', pattern);
}

/** Ignores errors, because these trees change while they are read. */
async function find(...args: string[]): Promise<string[]> {
  return lines((await attempt(['find', ...args])).stdout);
}

async function hasMachineLink(): Promise<boolean> {
  return (await attempt(['ip', 'link', 'show', MACHINE_LINK])).code === 0;
}
