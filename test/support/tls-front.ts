import { once } from 'node:events';
import { connect, constants, createSecureServer } from 'node:http2';
import { issue, newAuthority } from '../../src/simulator/certificate';

const UNAUTHENTICATED = 16;

/**
 * Stands before Temporal as Temporal Cloud's edge does: it asks for `apiKey`, or without one for a client's certificate.
 * `settings` are a client's for getting through.
 */
export async function startTlsFront(temporalAddress, apiKey = undefined) {
  const authority = await newAuthority('CN=Test authority');
  const own = await issue(authority, 'CN=Temporal', ['localhost']);
  const client = await issue(authority, 'CN=Worker');
  const behind = connect(`http://${temporalAddress}`);
  const server = createSecureServer({
    ...own,
    ca: authority.cert,
    requestCert: !apiKey,
    rejectUnauthorized: !apiKey,
  });
  server.on('stream', (stream, headers) => {
    stream.on('error', () => undefined);
    if (apiKey && headers.authorization !== `Bearer ${apiKey}`)
      return stream.respond(
        { 'content-type': 'application/grpc', 'grpc-status': UNAUTHENTICATED },
        { endStream: true },
      );
    const request = behind.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.close());
    let trailers = {};
    request.on('trailers', (received) => (trailers = received));
    request.on('response', (response) => {
      if (stream.destroyed) return;
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      request.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => request.close(constants.NGHTTP2_CANCEL)).pipe(request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const anonymous = {
    TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`,
    TEMPORAL_TLS_SERVER_NAME: 'localhost',
    TEMPORAL_TLS_SERVER_CA_CERT_DATA: authority.cert,
  };
  const credentials = apiKey
    ? { TEMPORAL_API_KEY: apiKey }
    : { TEMPORAL_TLS_CLIENT_CERT_DATA: client.cert, TEMPORAL_TLS_CLIENT_KEY_DATA: client.key };
  return {
    anonymous,
    settings: { ...anonymous, ...credentials },
    close() {
      behind.destroy();
      server.close();
    },
  };
}
