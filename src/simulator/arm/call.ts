import type { ArmRequest } from './http';

/** What a request asks for, as throttling, faults and the tap see it. */
export interface Call {
  provider: string;
  access: 'read' | 'write' | 'delete';
  /** Without any name, such as `PUT routeTables/routes` or `POST virtualMachines/start`. */
  kind: string;
  /** The last name in the path, which is the VM's for an action. Empty for a list. */
  target: string;
}

/** `template` is the matching route's path, which spells the types as Azure does. */
export function callOf({ method }: ArmRequest, path: string, template = path): Call {
  const [provider, words] = split(template);
  const names = split(path)[1].filter((_, index) => index % 2 === 1);
  const types = words.filter((_, index) => index % 2 === 0);
  const isList = method === 'GET' && types.length > names.length && types.at(-1) !== 'instanceView';
  return {
    provider,
    access: method === 'GET' || method === 'HEAD' ? 'read' : method === 'DELETE' ? 'delete' : 'write',
    kind: `${method} ${types.join('/')}`,
    target: isList ? '' : (names.at(-1) ?? ''),
  };
}

/** After the provider, types and names alternate. */
function split(path: string): [provider: string, words: string[]] {
  const [, provider = 'Microsoft.Resources', rest = path] =
    /^(?:\/resourceGroups\/[^/]+)?\/providers\/([^/]+)(.*)$/i.exec(path) ?? [];
  return [provider, rest.split('/').slice(1)];
}
