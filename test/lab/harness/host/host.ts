import { ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { VmPlan } from '../../../../src/simulator/datacenter';
import { attempt, CommandResult, run } from '../command';
import { exists, ifGone } from '../files';
import { clearRunning } from '../leftovers';
import { HOSTS_DIR } from '../names';
import { Router } from '../network/router';
import { Queue } from '../queue';
import { seedDisk } from './seed';

const BOOT_SCRIPT = path.join(__dirname, 'boot.sh');
const BOOT_TIMEOUT_MS = 180_000;
/** systemd-nspawn's exit status for a host that has asked for a reboot. */
const REBOOTED = 133;
const GUEST_ENVIRONMENT = ['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin', 'HOME=/root'];

/** One VM: a systemd container with a disk, a network namespace and cgroups, all called `name`. */
export class Host {
  private readonly dir: string;
  private readonly powerChanges = new Queue();
  private container?: ChildProcess;

  constructor(
    readonly name: string,
    readonly vm: VmPlan,
    private readonly imageDir: string,
    private readonly router: Router,
  ) {
    this.dir = path.join(HOSTS_DIR, name);
  }

  /** Resolves once the host takes SSH logins. cloud-init may still be running the user's scripts. */
  start(): Promise<void> {
    return this.powerChanges.add(async () => {
      if (this.isRunning()) return;
      // A host that shut itself down has left its namespace and cgroups.
      if (this.container) await this.powerOff();
      try {
        await this.boot();
      } catch (error) {
        await this.powerOff();
        throw error;
      }
    });
  }

  stop(): Promise<void> {
    return this.powerChanges.add(() => this.powerOff());
  }

  destroy(): Promise<void> {
    return this.powerChanges.add(async () => {
      await this.powerOff();
      await run(['rm', '-rf', '--one-file-system', this.dir]);
    });
  }

  isRunning(): boolean {
    return this.container?.exitCode === null && this.container.signalCode === null;
  }

  /** Runs a program as root inside the host. */
  async run(command: string[], input: string): Promise<CommandResult> {
    const supervisor = this.isRunning() ? this.container?.pid : undefined;
    const children = await attempt(['pgrep', '--oldest', '--parent', `${supervisor}`]);
    if (!supervisor || children.code !== 0) throw new Error(`${this.vm.computerName} is not running.`);
    const enter = ['nsenter', '--target', children.stdout.trim(), '--all', '--root', '--wd'];
    return attempt([...enter, '/usr/bin/env', '-i', ...GUEST_ENVIRONMENT, ...command], input);
  }

  private async boot(): Promise<void> {
    const address = await this.router.connect(this.name, this.vm.nicId);
    const disk = path.join(this.dir, 'disk');
    if (!(await exists(disk))) await seedDisk(disk, this.vm, address);

    const readySignal = path.join(this.dir, 'signals/ready');
    await fs.rm(readySignal, { force: true });
    await this.launch();

    const deadline = Date.now() + BOOT_TIMEOUT_MS;
    while (!(await exists(readySignal))) {
      if (!this.isRunning() || Date.now() > deadline) {
        throw new Error(`${this.vm.computerName} did not boot.\n${await this.lastWords()}`);
      }
      await sleep(100);
    }
  }

  private async launch(): Promise<void> {
    const log = await fs.open(path.join(this.dir, 'boot.log'), 'w');
    try {
      // Detached, so that Ctrl-C reaches only the lab, which then stops its hosts in order.
      const luns = (this.vm.luns ?? []).map(String);
      this.container = spawn('unshare', ['--mount', 'bash', BOOT_SCRIPT, this.dir, this.imageDir, ...luns], {
        stdio: ['ignore', log.fd, log.fd],
        detached: true,
      });
      this.container.once('exit', (code) => {
        if (code === REBOOTED) this.start().catch((error) => console.error(error));
      });
      await once(this.container, 'spawn');
    } finally {
      await log.close();
    }
  }

  private async powerOff(): Promise<void> {
    // The cable goes first: peers of a VM that loses power hear nothing, not even a reset.
    await this.router.disconnect(this.name);
    await clearRunning(this.name);
    if (this.container && this.isRunning()) await once(this.container, 'exit');
    this.container = undefined;
  }

  async lastWords(): Promise<string> {
    const log = await fs.readFile(path.join(this.dir, 'boot.log'), 'utf8').catch(ifGone(''));
    const journal = await attempt([
      'journalctl',
      '--lines=30',
      '--directory',
      path.join(this.dir, 'journal'),
    ]);
    return log + journal.stdout;
  }
}
