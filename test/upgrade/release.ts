import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';

/** The last release. Move this on with each release: see docs/testing.md. */
export const RELEASE = { version: '0.1.0', commit: '25c50faa9ecc9833e1477ad8419f461156aadf03' };

const CHECKOUT = path.join(__dirname, '../..');

function dependenciesOf(folder) {
  const { packages } = JSON.parse(readFileSync(path.join(folder, 'package-lock.json'), 'utf8'));
  return JSON.stringify({ ...packages, '': undefined });
}

/** Builds the release from this repository's history, once, and gives the path of its CLI. */
export function buildRelease() {
  const folder = path.join(CHECKOUT, '.cache/releases', RELEASE.commit);
  const built = path.join(folder, 'built');
  if (!existsSync(built)) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    const run = (program, args, cwd = folder) =>
      execFileSync(program, args, { cwd, stdio: ['ignore', 'ignore', 'inherit'] });
    const archive = path.join(folder, 'source.tar');
    const parts = ['package.json', 'package-lock.json', 'tsconfig.json', 'src', 'host', 'examples'];
    run('git', ['archive', '--output', archive, RELEASE.commit, ...parts], CHECKOUT);
    run('tar', ['-xf', archive]);
    // Inside the checkout, it finds the checkout's packages.
    if (dependenciesOf(folder) !== dependenciesOf(CHECKOUT)) run('npm', ['ci', '--ignore-scripts']);
    run('npm', ['run', 'build']);
    writeFileSync(built, '');
  }
  return path.join(folder, 'dist/cli/main.js');
}
