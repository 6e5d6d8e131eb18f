import { HEADINGS } from '../site/object-index';
import type { KubeObject, Plural, Pod } from '../site/objects';
import type { Cluster } from '../site/state';
import { all, podsOn } from '../site/storage';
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

export function select(cluster: Cluster, plural: Plural, query: URLSearchParams): readonly KubeObject[] {
  const candidates = candidatesOf(cluster, plural, query);
  return query.has('labelSelector') || query.has('fieldSelector')
    ? candidates.filter(selectorOf(query))
    : candidates;
}

/** The objects that may match the query's selectors. The selectors for one node or one label use an index. */
export function candidatesOf(
  cluster: Cluster,
  plural: Plural,
  query: URLSearchParams,
): readonly KubeObject[] {
  const [, field, node] =
    /^(spec\.nodeName|metadata\.name)=([^,=]+)/.exec(query.get('fieldSelector') ?? '') ?? [];
  if (node && plural === 'pods' && field === 'spec.nodeName') return podsOn(cluster, node);
  if (node && plural === 'nodes' && field === 'metadata.name')
    return all(cluster, plural, HEADINGS.node(node));
  const [, key, value] = /^([\w./-]+)=([\w.-]+)(?:,|$)/.exec(query.get('labelSelector') ?? '') ?? [];
  return all(cluster, plural, plural === 'pods' && key && value ? HEADINGS.label(key, value) : undefined);
}

function selectorOf(query: URLSearchParams): Test {
  const tests = [
    ...testsOf(query.get('labelSelector'), ({ metadata }, key) => metadata.labels?.[key]),
    ...testsOf(query.get('fieldSelector'), fieldOf),
  ];
  return (object) => tests.every((test) => test(object));
}
