import { compact } from 'lodash';
import { all, find, podsOn } from '../site/objects';
import type { KubeObject, Plural, Pod } from '../site/objects';
import type { Cluster } from '../site/state';
import { StatusError } from './status';

type Test = (object: KubeObject) => boolean;

/** Parses a selector made of `key`, `!key`, `key=value`, `key!=value` and `key in (a,b)`, joined by commas. */
function testsOf(
  selector: string | null,
  valueOf: (object: KubeObject, key: string) => string | undefined,
): Test[] {
  return (selector?.match(/([^,(]|\([^)]*\))+/g) ?? []).map((term) => {
    const [, not, key, operator, listed = ''] =
      /^\s*(!?)([\w./-]+)\s*(?:(!=|==?|in )\s*\(?([^()]*)\)?)?$/.exec(term) ?? [];
    if (!key) throw new StatusError(400, 'BadRequest', `The simulator does not model the selector ${term}.`);
    const values = new Set<string | undefined>(listed.split(',').map((each) => each.trim()));
    return operator
      ? (object) => values.has(valueOf(object, key)) !== (operator === '!=')
      : (object) => (valueOf(object, key) === undefined) === Boolean(not);
  });
}

function fieldOf({ metadata, spec }: KubeObject, key: string): string | undefined {
  if (key === 'spec.nodeName') return (spec as Pod['spec'] | undefined)?.nodeName ?? '';
  if (key === 'spec.type') return (spec as { type?: string } | undefined)?.type;
  return key === 'metadata.name'
    ? metadata.name
    : key === 'metadata.namespace'
      ? metadata.namespace
      : undefined;
}

/** The objects that match the query's selectors. The selectors for one node use an index. */
export function select(cluster: Cluster, plural: Plural, query: URLSearchParams): KubeObject[] {
  const [, field, node] =
    /^(spec\.nodeName|metadata\.name)=([^,=]+)/.exec(query.get('fieldSelector') ?? '') ?? [];
  const candidates = (): KubeObject[] => {
    if (node && plural === 'pods' && field === 'spec.nodeName') return podsOn(cluster, node);
    if (node && plural === 'nodes' && field === 'metadata.name')
      return compact([find(cluster, plural, node)]);
    return all(cluster, plural);
  };
  return candidates().filter(selectorOf(query));
}

function selectorOf(query: URLSearchParams): Test {
  const tests = [
    ...testsOf(query.get('labelSelector'), ({ metadata }, key) => metadata.labels?.[key]),
    ...testsOf(query.get('fieldSelector'), fieldOf),
  ];
  return (object) => tests.every((test) => test(object));
}
