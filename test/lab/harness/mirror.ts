import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import fs from 'node:fs/promises';
import http from 'node:http';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { MIRROR_ADDRESS, MIRROR_PORT, MIRROR_URL } from './addresses';
import { Cache } from './cache';
import { ifGone } from './files';

const REGISTRY_PATH = /^\/v2\/(.+)\/(manifests|blobs)\/([^/]+)$/;
const MANIFEST_TYPE = 'application/vnd.oci.image.manifest.v1+json';

/**
 * Serves the downloads, the apt repository and the registry. Returns the function that stops it. `newestPatches` can
 * name another patch as the newest of a minor.
 */
export async function startMirror(
  cache: Cache,
  newestPatches: Map<string, string>,
): Promise<() => Promise<void>> {
  const server = http.createServer((request, response) => {
    const patch = newestPatches.get(/^\/kubernetes\/stable-(.+)\.txt$/.exec(request.url ?? '')?.[1] ?? '');
    if (patch) return void response.end(`v${patch}\n`);
    answer(cache, request, response).catch(() => response.destroy());
  });
  await once(server.listen(MIRROR_PORT, MIRROR_ADDRESS), 'listening');
  return async () => {
    const closed = once(server.close(), 'close');
    server.closeAllConnections();
    await closed;
  };
}

async function answer(cache: Cache, request: http.IncomingMessage, response: http.ServerResponse) {
  if (request.method !== 'GET' && request.method !== 'HEAD') return response.writeHead(405).end();

  // Parsing resolves every `..`, and nothing is decoded afterwards, so the path stays inside its folder.
  const { pathname } = new URL(request.url ?? '/', MIRROR_URL);
  if (pathname === '/ping') return response.end(request.socket.remoteAddress);
  if (pathname === '/v2/') return response.end('{}');

  const inRegistry = REGISTRY_PATH.exec(pathname);
  if (!inRegistry) return send(path.join(cache.mirrorDir, pathname), response);

  const [, name, kind, reference] = inRegistry;
  const folder = reference.startsWith('sha256:') ? 'blobs' : `tags/${name}`;
  const blob = await fs.realpath(path.join(cache.registryDir, folder, reference)).catch(ifGone(undefined));
  if (!blob) return response.writeHead(404).end();
  return send(blob, response, {
    'Docker-Content-Digest': path.basename(blob),
    ...(kind === 'manifests' && { 'Content-Type': MANIFEST_TYPE }),
  });
}

async function send(file: string, response: http.ServerResponse, headers: http.OutgoingHttpHeaders = {}) {
  const stats = await fs.stat(file).catch(ifGone(undefined));
  if (!stats?.isFile()) return response.writeHead(404).end();
  response.writeHead(200, {
    'Content-Type': 'application/octet-stream',
    'Content-Length': stats.size,
    ...headers,
  });
  if (response.req.method === 'HEAD') return response.end();
  return pipeline(createReadStream(file, { highWaterMark: 1 << 20 }), response);
}
