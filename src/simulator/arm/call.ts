import type { ArmRequest } from './http';
import { keyOf, lastSegment, rootIdOf } from './ids';
import type { State } from './state';
import { TAGS_PATH } from './tags';

/** What a request asks for, as throttling, faults and the tap see it. */
export interface Call {
  provider: string;
  access: 'read' | 'write' | 'delete';
  /** Without any name, such as `PUT routeTables/routes` or `POST virtualMachines/start`. */
  kind: string;
  /** The name of the resource, also for an action on it or a poll of its operation. Empty for a list. */
  target: string;
  /** The key of that resource, or of its parent. */
  rootKey: string;
}

/** `template` is the matching route's path, which spells the types as Azure does. */
export function callOf(
  { operations }: State,
  { method, url }: ArmRequest,
  path: string,
  template = path,
): Call {
  const isTags = template.endsWith(TAGS_PATH);
  const [provider, words] = split(isTags ? '/tags' : template);
  const names = split(isTags ? path.slice(0, -TAGS_PATH.length) : path)[1].filter(
    (_, index) => index % 2 === 1,
  );
  const types = words.filter((_, index) => index % 2 === 0);
  const isList = method === 'GET' && types.length > names.length && types.at(-1) !== 'instanceView';
  const name = isList ? '' : (names.at(-1) ?? '');
  const polled = Object.hasOwn(operations, name) ? operations[name]?.subject : undefined;
  return {
    provider,
    access: method === 'GET' || method === 'HEAD' ? 'read' : method === 'DELETE' ? 'delete' : 'write',
    kind: `${method} ${types.join('/')}`,
    target: polled ? lastSegment(polled) : name,
    rootKey: keyOf(rootIdOf(polled ?? url.pathname)),
  };
}

/** After the provider, types and names alternate. */
function split(path: string): [provider: string, words: string[]] {
  const [, provider = 'Microsoft.Resources', rest = path] =
    /^(?:\/resourceGroups\/[^/]+)?\/providers\/([^/]+)(.*)$/i.exec(path) ?? [];
  return [provider, rest.split('/').slice(1)];
}
