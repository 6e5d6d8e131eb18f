import { Datacenter, NetworkPlan, VmPlan } from '../../../src/simulator/datacenter';
import { MIRROR_ADDRESS, MIRROR_PORT, PROXY_PORT } from './addresses';
import { Cache, Suite } from './cache';
import { Host } from './host/host';
import { PlainPlan } from './host/seed';
import { HOST_PREFIX } from './names';
import { acceptsTcp } from './network/connect';
import { Router } from './network/router';

const EGRESS_TIMEOUT_SECONDS = 10;

/** From a file, as the guest agent does it: the first line picks the interpreter, and the default is sh. */
const RUN_SCRIPT_FILE =
  'file=$(mktemp /var/tmp/run-command.XXXXXX); cat >"$file"; chmod +x "$file"; "$file"; rm -f "$file"';

export class LabDatacenter implements Datacenter {
  private readonly hosts = new Map<string, Host>();
  private created = 0;
  private closed = false;

  constructor(
    private readonly cache: Cache,
    private readonly router: Router,
  ) {}

  createVm(vm: VmPlan): Promise<void> {
    return this.create(vm, this.cache.rootDir);
  }

  /** A host as people have them: it has its keys from the start, and knows of no cloud. */
  createPlainHost(plan: PlainPlan, suite: Suite): Promise<void> {
    return this.create(plan, this.cache.plainRootDirs[suite]);
  }

  private async create(vm: VmPlan | PlainPlan, imageDir: string): Promise<void> {
    this.requireOpen();
    // The number tells apart VMs that share a computer name.
    const name = `${HOST_PREFIX}${++this.created}-${vm.computerName.replace(/[^\w-]/g, '_')}`;
    const host = this.hosts.get(vm.id) ?? new Host(name, vm, imageDir, this.router);
    this.hosts.set(vm.id, host);
    await host.start();
  }

  async deleteVm(id: string): Promise<void> {
    const host = this.hosts.get(id);
    await host?.destroy();
    if (this.hosts.get(id) === host) this.hosts.delete(id);
  }

  async stopVm(id: string): Promise<void> {
    await this.hostById(id).stop();
  }

  async startVm(id: string): Promise<void> {
    this.requireOpen();
    await this.hostById(id).start();
  }

  async runCommand(id: string, script: string): Promise<{ stdout: string; stderr: string }> {
    const host = this.hostById(id);
    if (!host.isRunning()) throw new Error(`${host.vm.computerName} is not running.`);
    const port = host.vm.customData?.includes(`https_proxy=http://${MIRROR_ADDRESS}:${PROXY_PORT}`)
      ? PROXY_PORT
      : MIRROR_PORT;
    if (!(await acceptsTcp(host.name, MIRROR_ADDRESS, port, EGRESS_TIMEOUT_SECONDS))) {
      throw new Error(`${host.vm.computerName} has no way out to the internet, so it cannot run a command.`);
    }
    const { stdout, stderr } = await host.run(['sh', '-c', RUN_SCRIPT_FILE], script);
    return { stdout, stderr };
  }

  readBootLog(id: string): Promise<string> {
    return this.hostById(id).lastWords();
  }

  async applyNetwork(network: NetworkPlan): Promise<void> {
    this.requireOpen();
    await this.router.apply(network);
  }

  /** Takes the VM's name in Azure or its computer name. */
  hostByName(name: string): Host {
    const found = [...this.hosts.values()].filter(
      ({ vm }) => vm.computerName === name || vm.id.endsWith(`/${name.toLowerCase()}`),
    );
    if (found.length !== 1) throw new Error(`The lab has ${found.length} VMs named ${name}.`);
    return found[0];
  }

  /** Refuses new work, and waits for what is under way. What a host fails to remove stays as a leftover. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.allSettled([...this.hosts.keys()].map((id) => this.deleteVm(id)));
  }

  private hostById(id: string): Host {
    const host = this.hosts.get(id);
    if (!host) throw new Error(`The lab has no VM ${id}.`);
    return host;
  }

  private requireOpen(): void {
    if (this.closed) throw new Error('The lab has stopped.');
  }
}
