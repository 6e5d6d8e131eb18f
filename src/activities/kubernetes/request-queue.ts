import { AsyncResource } from 'node:async_hooks';
import { HttpMethod, type HttpLibrary, type ResponseContext, wrapHttpLibrary } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { currentFence } from '../runtime/fence';

/** Each request at a time needs a tunnel and a TLS handshake of its own, and the API server has other clients. */
const REQUESTS_AT_ONCE = 32;

/** While the API is silent, each request holds its place until it times out. */
const LONGEST_QUEUE_MS = 60_000;

/** Sends one cluster's requests a few at a time. A write checks its activity's fence once its turn has come. */
export function queued(http: HttpLibrary): HttpLibrary {
  const limit = pLimit(REQUESTS_AT_ONCE);
  return wrapHttpLibrary({
    send(request) {
      const queuedAt = Date.now();
      const send = async (): Promise<ResponseContext> => {
        if (Date.now() - queuedAt > LONGEST_QUEUE_MS)
          throw new Error(`the Kubernetes API has not got to this request in ${LONGEST_QUEUE_MS / 1000} s`);
        if (request.getHttpMethod() !== HttpMethod.GET) await currentFence()();
        return http.send(request).toPromise();
      };
      return limit(AsyncResource.bind(send));
    },
  });
}
