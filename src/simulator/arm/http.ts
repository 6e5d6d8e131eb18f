import type { IncomingHttpHeaders } from 'node:http';
import type { Cloud } from './cloud';

export interface ArmRequest {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: unknown;
}

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  /** Sent as JSON, unless the headers give another content type. */
  body?: unknown;
}

export type Handler = (cloud: Cloud, request: ArmRequest, ...names: string[]) => Reply | Promise<Reply>;

export interface Route {
  method: string;
  path: string;
  pattern: RegExp;
  handle: Handler;
}

/** The path starts after the subscription. Each `*` matches one name, which is passed to the handler. */
export function route(method: string, path: string, handle: Handler): Route {
  const source = path.replaceAll('.', '\\.').replaceAll('*', '([^/]+)');
  return { method, path, pattern: new RegExp(`^${source}$`, 'i'), handle };
}
