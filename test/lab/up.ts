import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { interrupted } from '../../src/cli/local/interrupt';
import { NEW } from '../scenarios/shared/world';
import { CLI } from '../support/processes';
import { startWorld } from './world';

const UI_PORT = 8233;

async function main() {
  process.env.SLIPWAY_TEST_LAB = '1';
  const world = await startWorld('up', { uiPort: UI_PORT });
  const file = (name) => path.relative(process.cwd(), path.join(world.folder, name));
  const spec = world.spec({ name: 'demo', masters: 1, pools: [{ name: 'web', count: 2 }] });
  writeFileSync(file('cluster.yaml'), stringify(spec));
  writeFileSync(
    file('env'),
    [
      `export TEMPORAL_ADDRESS=${world.temporal.address}`,
      `export KUBECONFIG='${path.resolve(file('kubeconfig'))}'`,
      `slipway() { node '${CLI}' "$@"; }`,
      `kubectl() { '${world.lab.kubectl}' "$@"; }\n`,
    ].join('\n'),
  );

  console.log(`
The lab is up: real hosts behind a simulated Azure. Temporal's UI is at http://127.0.0.1:${UI_PORT}.
In another shell, in this folder:

  . ${file('env')}
  slipway create -f ${file('cluster.yaml')}
  slipway kubeconfig demo > "$KUBECONFIG" && kubectl get nodes
  slipway upgrade demo --to ${NEW}
  slipway delete demo

The worker logs to ${file('worker.log')}. Ctrl-C removes the lab with all its clusters.`);

  await interrupted();
  await world.stop();
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
