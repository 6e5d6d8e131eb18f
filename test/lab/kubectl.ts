import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { run } from '../support/processes';

/** The machine's own kubectl, through the public balancer or a private API's tunnel. */
export function kubectlFor({ folder, lab }, { kubeconfig, host, tunnel }) {
  const file = path.join(folder, 'kubeconfig');
  writeFileSync(file, kubeconfig, { mode: 0o600 });
  return async (...args) => {
    const options = ['--kubeconfig', file, '--cache-dir', path.join(folder, 'kubectl-cache')];
    const relay = tunnel && (await relayTo(tunnel));
    if (relay)
      options.push('--server', `https://127.0.0.1:${relay.address().port}`, '--tls-server-name', host);
    const { code, stdout, stderr } = await run(lab.kubectl, [...options, ...args]).finally(() =>
      relay?.close(),
    );
    if (code !== 0) throw new Error(`kubectl ${args.join(' ')}: ${stderr}`);
    return stdout;
  };
}

async function relayTo(tunnel) {
  const relay = createServer((socket) =>
    tunnel()
      .then((channel) => pipeline(socket, channel, socket))
      .catch(() => socket.destroy()),
  );
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  return relay;
}
