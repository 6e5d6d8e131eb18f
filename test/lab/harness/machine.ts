import { once } from 'node:events';
import net from 'node:net';
import { attempt, run } from './command';
import { exists } from './files';

/** Debian's packages, by a program that each provides. */
const PACKAGES = {
  conntrack: 'conntrack',
  curl: 'curl',
  ip: 'iproute2',
  mmdebstrap: 'mmdebstrap',
  modprobe: 'kmod',
  nft: 'nftables',
  openssl: 'openssl',
  sysctl: 'procps',
  'systemd-nspawn': 'systemd-container',
};

export function requireRootOnLinux(): void {
  if (process.platform !== 'linux' || process.arch !== 'x64') {
    throw new Error(`The lab needs Linux on x64, and this is ${process.platform} on ${process.arch}.`);
  }
  if (process.getuid?.() !== 0) {
    throw new Error('The lab needs root, because it makes namespaces, mounts and cgroups.');
  }
}

export async function requireMicromamba(): Promise<void> {
  if (!(await isInstalled('micromamba'))) {
    throw new Error('The lab needs micromamba on PATH, to fetch Kubernetes from conda-forge.');
  }
}

/** Returns the function that unlocks. The kernel frees an abstract socket however its owner ends. */
export async function lockMachine(): Promise<() => Promise<void>> {
  const lock = net.createServer((socket) => socket.destroy()).unref();
  try {
    await once(lock.listen('\0slipway-lab'), 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    throw new Error(
      'Another lab is running on this machine. Stop it first: `ss -xlp | grep slipway-lab` shows its process.',
      { cause: error },
    );
  }
  return async () => void (await once(lock.close(), 'close'));
}

export async function equipMachine(): Promise<void> {
  const missing: string[] = [];
  for (const [program, name] of Object.entries(PACKAGES)) {
    if (!(await isInstalled(program))) missing.push(name);
  }
  if (missing.length > 0) await install(missing);

  // Hosts cannot load modules, and the kernel does not load this one on demand.
  if (!(await exists('/proc/sys/net/bridge'))) await run(['modprobe', 'br_netfilter']);
}

async function install(packages: string[]): Promise<void> {
  if (!(await isInstalled('apt-get'))) {
    throw new Error(`The lab needs what Debian packages as ${packages.join(', ')}.`);
  }
  process.stderr.write(`lab: installing ${packages.join(', ')}\n`);
  const apt = ['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '--yes', '-o', 'DPkg::Lock::Timeout=120'];
  // An unrelated source may be broken. If Debian's own is, the installation says so.
  await attempt([...apt, 'update']);
  await run([...apt, 'install', '--no-install-recommends', ...packages]);
}

async function isInstalled(program: string): Promise<boolean> {
  return (await attempt(['sh', '-c', 'command -v "$0"', program])).code === 0;
}
