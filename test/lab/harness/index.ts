import { MIRROR_URL, OPERATOR_ADDRESS, PUBLIC_RANGE } from './addresses';
import { ensureCache, Versions } from './cache';
import { CommandResult } from './command';
import { LabDatacenter } from './datacenter';
import { clearMachine, hostLeftovers } from './leftovers';
import { equipMachine, lockMachine, requireRootOnLinux } from './machine';
import { startMirror } from './mirror';
import { Router } from './network/router';

export { machineLeftovers } from './leftovers';

export interface Lab {
  datacenter: LabDatacenter;
  /** Public addresses must come from this range, which the machine routes to the lab. */
  publicRange: string;
  /** The machine's address, as VMs and security rules see it. */
  operatorCidr: string;
  /** Base URLs. `images` is the registry that mirrors registry.k8s.io. */
  mirror: Record<
    'url' | 'kubernetes' | 'containerd' | 'runc' | 'cniPlugins' | 'etcd' | 'helm' | 'charts' | 'images',
    string
  >;
  /** Has the mirror name this version as the newest of its minor. */
  publishRelease(version: string): void;
  /** What the mirror holds, without a leading v. */
  versions: Versions;
  /** The path of a kubectl on the machine. */
  kubectl: string;
  /** Runs bash as root inside a host, whatever the state of its network. */
  exec(vmName: string, script: string): Promise<CommandResult>;
  /** A running host's name for `ip netns exec`. */
  networkNamespace(vmName: string): string;
  /** The processes, mounts, namespaces, cgroups, folders and links that any VM has on the machine. */
  hostLeftovers(): Promise<string[]>;
  stop(): Promise<void>;
}

/** Reads the script whole first, so that a command in it cannot take the rest as its input. */
const RUN_BASH = ['bash', '-c', 'eval "$(cat)"'];

export async function startLab(): Promise<Lab> {
  requireRootOnLinux();
  const undoSteps = [await lockMachine()];
  let stopping: Promise<void> | undefined;
  const stop = () => (stopping ??= undo(undoSteps));

  try {
    await equipMachine();
    await clearMachine();
    const cache = await ensureCache();
    undoSteps.push(clearMachine);

    const router = new Router();
    await router.start();
    undoSteps.push(() => router.stop());
    const newestPatches = new Map<string, string>();
    undoSteps.push(await startMirror(cache, newestPatches));
    const datacenter = new LabDatacenter(cache, router);
    undoSteps.push(() => datacenter.close());

    return {
      datacenter,
      publicRange: PUBLIC_RANGE,
      operatorCidr: `${OPERATOR_ADDRESS}/32`,
      mirror: {
        url: MIRROR_URL,
        kubernetes: `${MIRROR_URL}/kubernetes`,
        containerd: `${MIRROR_URL}/containerd`,
        runc: `${MIRROR_URL}/runc`,
        cniPlugins: `${MIRROR_URL}/cni`,
        etcd: `${MIRROR_URL}/etcd`,
        helm: `${MIRROR_URL}/helm`,
        charts: `${MIRROR_URL}/charts`,
        images: MIRROR_URL,
      },
      publishRelease: (version) => void newestPatches.set(version.replace(/\.\d+$/, ''), version),
      versions: cache.versions,
      kubectl: cache.kubectl,
      exec: async (vmName, script) => datacenter.hostByName(vmName).run(RUN_BASH, script),
      networkNamespace: (vmName) => datacenter.hostByName(vmName).name,
      hostLeftovers,
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Runs every step, last first, even when one fails. */
async function undo([first, ...later]: (() => Promise<void>)[]): Promise<void> {
  try {
    if (later.length > 0) await undo(later);
  } finally {
    await first();
  }
}
