import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { Server } from 'ssh2';
import { SshPool } from '../../src/activities/ssh/pool';
import { newSshKey, publicKeyOf } from '../../src/simulator/hosts/ssh-keys';
import { eventually } from '../support/eventually';

const NEVER = new AbortController().signal;
const PATIENT = { limitMs: 60_000, overdue: () => new Error('overdue') };
const workerKey = newSshKey();
const cleanUps = [];
afterEach(() => cleanUps.splice(0).forEach((cleanUp) => cleanUp()));

/** An SSH server that echoes a command and its input, never accepts `unanswered` or ends `hang`, and forwards to loopback. */
async function startHost(name, via) {
  const key = newSshKey();
  const host = { connections: [], logins: 0, commands: [] };
  const server = new Server({ hostKeys: [key] }, (connection) => {
    host.connections.push(connection);
    connection.on('error', () => undefined);
    connection.on('authentication', (attempt) =>
      attempt.method === 'publickey' ? attempt.accept() : attempt.reject(),
    );
    connection.on('ready', () => (host.logins += 1));
    connection.on('tcpip', (accept, _reject, { destPort }) => {
      const channel = accept();
      const socket = connect(destPort, '127.0.0.1').on('error', () => undefined);
      // Like OpenSSH, it passes on the end of the host's side, and leaves the other side open.
      channel.pipe(socket).on('end', () => channel.eof());
      socket.pipe(channel, { end: false });
    });
    connection.on('session', (accept) =>
      accept().on('exec', async (acceptCommand, _reject, { command }) => {
        if (command === 'unanswered') return host.commands.push(command);
        const channel = acceptCommand();
        const input = await text(channel.iterator({ destroyOnReturn: false }));
        host.commands.push(command);

        if (command === 'hang') return;
        channel.write(`${name} ran ${command} on ${input}`);
        channel.exit(0);
        channel.end();
      }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const drop = () => host.connections.forEach((connection) => connection.end());
  cleanUps.push(drop, () => server.close());
  return Object.assign(host, {
    drop,
    target: { name, address: '127.0.0.1', port: server.address().port, hostKey: publicKeyOf(key), via },
  });
}

function newPool() {
  const pool = new SshPool([workerKey]);
  cleanUps.push(() => pool.close());
  return pool;
}

it('reaches a node through the gateway, with one login to each for many commands', async () => {
  const gateway = await startHost('gateway');
  const node = await startHost('node', gateway.target);
  const pool = newPool();
  const outputs = await Promise.all(
    Array.from({ length: 20 }, (_, index) =>
      pool.exec(node.target, 'ping', `input ${index}`, NEVER, PATIENT),
    ),
  );
  expect(outputs[19]).toEqual({ code: 0, stdout: 'node ran ping on input 19', stderr: '' });
  expect([gateway.logins, node.logins]).toEqual([1, 1]);
});

it('does not log in to a host whose key is not the pinned one, though it is already connected to that address', async () => {
  const host = await startHost('node');
  const pool = newPool();
  await pool.exec(host.target, 'ping', '', NEVER, PATIENT);
  const attempt = pool.exec(
    { ...host.target, hostKey: publicKeyOf(newSshKey()) },
    'secret',
    '',
    NEVER,
    PATIENT,
  );
  await expect(attempt).rejects.toMatchObject({
    name: 'Blocked',
    message: expect.stringContaining('pinned to node'),
  });
  expect(host).toMatchObject({ logins: 1, commands: ['ping'] });
});

it.each(['unanswered', 'hang'])(
  'reports the command %s as cut off with the gateway, and connects again for the next',
  async (command) => {
    const gateway = await startHost('gateway');
    const node = await startHost('node', gateway.target);
    const pool = newPool();
    const hanging = pool.exec(node.target, command, '', NEVER, PATIENT);
    await eventually('the command runs', () => node.commands.length > 0);
    gateway.drop();
    expect((await hanging).code).toBeNull();
    expect((await pool.exec(node.target, 'ping', '', NEVER, PATIENT)).code).toBe(0);
  },
);

it('connects again to a node that has closed its connection, as one does that reboots', async () => {
  const gateway = await startHost('gateway');
  const node = await startHost('node', gateway.target);
  const pool = newPool();
  await pool.exec(node.target, 'ping', '', NEVER, PATIENT);
  node.connections[0]._sock.end();
  await eventually(
    'it answers',
    async () => {
      await pool.exec(node.target, 'ping', '', NEVER, PATIENT);
      return node.logins === 2;
    },
    5000,
  );
});

it('reports a host that hangs up in the middle of the handshake', async () => {
  const server = createServer((socket) => socket.resume().end('SSH-2.0-rude\r\n'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUps.push(() => server.close());
  const target = { name: 'rude', address: '127.0.0.1', port: server.address().port, hostKey: 'unused' };
  await expect(newPool().exec(target, 'ping', '', NEVER, PATIENT)).rejects.toThrow('SSH to rude');
});

it('stops waiting for a command when cancelled', async () => {
  const host = await startHost('node');
  const cancel = new AbortController();
  const hanging = newPool().exec(host.target, 'hang', '', cancel.signal, PATIENT);
  await eventually('the command runs', () => host.commands.length > 0);
  cancel.abort();
  await expect(hanging).rejects.toMatchObject({ name: 'AbortError' });
});

it('refuses a key that it cannot use, without quoting it', () => {
  expect(() => new SshPool([publicKeyOf(newSshKey())])).toThrow(/^The worker's SSH key must be/);
});

it('ends what runs through a gateway that is cut, and logs in afresh the next time', async () => {
  const gateway = await startHost('gateway');
  const node = await startHost('node', gateway.target);
  const pool = newPool();
  const hanging = pool.exec(node.target, 'hang', '', NEVER, PATIENT);
  await eventually('it runs', () => node.commands.includes('hang'));
  pool.cut(gateway.target);
  expect((await hanging).code).toBeNull();
  expect((await pool.exec(node.target, 'ping', '', NEVER, PATIENT)).code).toBe(0);
  expect(gateway.logins).toBe(2);
});

it.each(['hang', 'unanswered'])(
  'ends commands that %s, and lets them starve no later one',
  async (command) => {
    const host = await startHost('node');
    const pool = newPool();
    const hung = Array.from({ length: 20 }, () =>
      pool.exec(host.target, command, '', NEVER, { ...PATIENT, limitMs: 300 }),
    );
    expect((await Promise.allSettled(hung)).map(({ reason }) => reason?.message)).toEqual(
      Array(20).fill('overdue'),
    );

    expect((await pool.exec(host.target, 'ping', '', NEVER, PATIENT)).code).toBe(0);
    expect(host.logins).toBe(2);
  },
);
