import type { KubeObject, Pod } from './objects';
import { StatusError } from './status';

/** Takes `key`, `key=value`, `key!=value` and `key in (a,b)`, joined by commas. */
function matches(selector: string | null, valueOf: (key: string) => string | undefined): boolean {
  return (selector?.match(/([^,(]|\([^)]*\))+/g) ?? []).every((term) => {
    const [, key, operator, values = ''] =
      /^\s*([\w./-]+)\s*(?:(!=|==?|in )\s*\(?([^()]*)\)?)?$/.exec(term) ?? [];
    if (!key) throw new StatusError(400, 'BadRequest', `The simulator does not model the selector ${term}.`);
    const value = valueOf(key);
    if (!operator) return value !== undefined;
    return values.split(',').some((each) => each.trim() === value) !== (operator === '!=');
  });
}

export function isSelected(query: URLSearchParams, { metadata, spec }: KubeObject): boolean {
  const fields: Record<string, string | undefined> = {
    'metadata.name': metadata.name,
    'metadata.namespace': metadata.namespace,
    'spec.nodeName': (spec as Pod['spec'] | undefined)?.nodeName,
  };
  return (
    matches(query.get('labelSelector'), (key) => metadata.labels?.[key]) &&
    matches(query.get('fieldSelector'), (key) => fields[key])
  );
}
