import { dataFiles, readData } from './data';

const READ_ONLY = 2;
const PRIMITIVES = {
  StringType: 'string',
  StringLiteralType: 'string',
  IntegerType: 'number',
  BooleanType: 'boolean',
};

/** The bodies of resources and of their actions, by lower-cased type. */
const BODIES = new Map();
for (const graph of dataFiles('bicep-types').map(readData)) {
  for (const node of graph) {
    if (node.$type === 'ResourceType') {
      const [name, apiVersion] = node.name.split('@');
      BODIES.set(name.toLowerCase(), { graph, body: node.body, apiVersion });
    } else if (node.$type === 'ResourceFunctionType' && node.input) {
      BODIES.set(`${node.resourceType}/${node.name}`.toLowerCase(), {
        graph,
        body: node.input,
        apiVersion: node.apiVersion,
      });
    }
  }
}

/** Absent for a type that the graphs lack. */
export const typedVersionOf = (type) => BODIES.get(type.toLowerCase())?.apiVersion;

export const kindOf = (value) => (Array.isArray(value) ? 'array' : value === null ? 'null' : typeof value);

/** Each place where a body departs from Microsoft's type, as `{ path, problem }`. */
export function departures(type, body) {
  const { graph, body: root } = BODIES.get(type.toLowerCase());

  function check(reference, value, path) {
    const node = graph[Number(reference.$ref.slice(2))];
    const unless = (fits, problem = 'wrong type') => (fits ? [] : [{ path, problem }]);
    switch (node.$type) {
      case 'AnyType':
        return [];
      case 'UnionType': {
        const attempts = node.elements.map((element) => check(element, value, path));
        return attempts.find((found) => found.length === 0) ?? attempts[0];
      }
      case 'ArrayType':
        return Array.isArray(value)
          ? value.flatMap((item) => check(node.itemType, item, `${path}[]`))
          : unless(false);
      case 'ObjectType':
        if (kindOf(value) !== 'object') return unless(false);
        return Object.entries(value).flatMap(([name, inner]) => {
          const at = path ? `${path}.${name}` : name;
          const property =
            node.properties[name] ?? (node.additionalProperties && { type: node.additionalProperties });
          if (!property) return [{ path: at, problem: 'unknown' }];
          const readOnly = property.flags & READ_ONLY ? [{ path: at, problem: 'read-only' }] : [];
          return [...readOnly, ...check(property.type, inner, at)];
        });
      default:
        if (!(node.$type in PRIMITIVES))
          throw new Error(`${path} is a ${node.$type}, which this check cannot read.`);
        if (typeof value !== PRIMITIVES[node.$type]) return unless(false);
        return unless(
          node.$type !== 'StringLiteralType' || node.value.toLowerCase() === value.toLowerCase(),
          'wrong value',
        );
    }
  }
  return check(root, body, '');
}
