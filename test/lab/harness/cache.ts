import { createHash } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { MIRROR_URL, RESOLVER_ADDRESS } from './addresses';
import { lines, run } from './command';
import { exists } from './files';
import { requireMicromamba } from './machine';
import { CACHE_DIR } from './names';

const RECIPE_DIR = path.join(__dirname, 'recipe');
const RECIPE_ARGUMENTS = [MIRROR_URL, RESOLVER_ADDRESS];

/** Ends the build with this process, and the build's mounts and children with the build. */
const CONTAINED = 'setpriv --pdeathsig KILL unshare --pid --kill-child --mount-proc'.split(' ');

export interface Versions {
  containerd: string;
  runc: string;
  cniPlugins: string;
  etcdImageTag: string;
  /** The version of etcd that has an image of its own. Every other tag holds the one of `etcdImageTag`. */
  newerEtcd: string;
}

export type Suite = 'bookworm' | 'trixie';

export interface Cache {
  rootDir: string;
  /** Root file systems without cloud-init. */
  plainRootDirs: Record<Suite, string>;
  mirrorDir: string;
  registryDir: string;
  kubectl: string;
  versions: Versions;
}

export async function ensureCache(): Promise<Cache> {
  const dir = path.join(CACHE_DIR, await recipeKey());
  if (!(await exists(dir))) await build(dir);
  return {
    rootDir: path.join(dir, 'root'),
    plainRootDirs: { bookworm: path.join(dir, 'plain-bookworm'), trixie: path.join(dir, 'plain-trixie') },
    mirrorDir: path.join(dir, 'mirror'),
    registryDir: path.join(dir, 'registry'),
    kubectl: path.join(dir, 'kubectl'),
    versions: JSON.parse(await fs.readFile(path.join(dir, 'versions.json'), 'utf8')) as Versions,
  };
}

async function recipeKey(): Promise<string> {
  const hash = createHash('sha256').update(RECIPE_ARGUMENTS.join(' '));
  for (const file of lines(await run(['find', RECIPE_DIR, '-type', 'f', '-printf', '%P\n'])).sort()) {
    hash.update(file).update(await fs.readFile(path.join(RECIPE_DIR, file)));
  }
  return hash.digest('hex').slice(0, 12);
}

async function build(dir: string): Promise<void> {
  await requireMicromamba();
  process.stderr.write(`lab: building the host image and the mirror in ${dir} (about three minutes)\n`);
  const started = Date.now();
  await discardBuilds();

  // Only a whole build ever has the final name.
  const partial = `${dir}.partial`;
  await run([...CONTAINED, 'bash', path.join(RECIPE_DIR, 'build.sh'), partial, ...RECIPE_ARGUMENTS]);
  await fs.rename(partial, dir);
  process.stderr.write(`lab: built in ${Math.round((Date.now() - started) / 1000)} s\n`);
}

async function discardBuilds(): Promise<void> {
  // Moved aside first, so that an interrupted removal leaves nothing under a name that is trusted.
  const discarded = `${CACHE_DIR}.discarded`;
  const remove = ['rm', '-rf', '--one-file-system', discarded];
  await run(remove);
  if (await exists(CACHE_DIR)) await fs.rename(CACHE_DIR, discarded);
  await run(remove);
}
