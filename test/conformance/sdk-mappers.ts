import { PrivateDnsManagementClient } from '@azure/arm-privatedns';
import { ResourceManagementClient } from '@azure/arm-resources';
import { kindOf } from './bicep-types';

const PRIMITIVES = { String: 'string', Number: 'number', Boolean: 'boolean' };

/** A package does not export its mappers, but hands them all to the client with each call. Nothing is sent. */
function modelsOf(Client, call) {
  const client = new Client({ getToken: async () => null }, '0', { endpoint: 'https://127.0.0.1' });
  client.sendOperationRequest = (_arguments, { serializer }) => serializer.modelMappers;
  return { mappers: call(client), apiVersion: client.apiVersion };
}

const dns = modelsOf(PrivateDnsManagementClient, (client) => client.privateZones.get('', ''));
const resources = modelsOf(ResourceManagementClient, (client) => client.tagsOperations.getAtScope(''));

/** The requests for which the data has neither a schema nor a type. */
const MODELS = {
  'put microsoft.network/privatednszones': { ...dns, className: 'PrivateZone' },
  'put microsoft.network/privatednszones/virtualnetworklinks': { ...dns, className: 'VirtualNetworkLink' },
  'put microsoft.network/privatednszones/a': { ...dns, className: 'RecordSet' },
  'patch microsoft.resources/tags': { ...resources, className: 'TagsPatchResource' },
};

export const sdkModelOf = (method, type) => MODELS[`${method} ${type}`.toLowerCase()];

/** Each place where a body departs from the SDK's model, as `{ path, problem }`. */
export function sdkDepartures({ mappers, className }, body) {
  function check(type, value, path) {
    const wrongType = [{ path, problem: 'wrong type' }];
    switch (type.name) {
      case 'Composite':
        return checkObject(Object.values(mappers[type.className].type.modelProperties), value, path);
      case 'Sequence':
        if (!Array.isArray(value)) return wrongType;
        return value.flatMap((item) => check(type.element.type, item, `${path}[]`));
      case 'Dictionary':
        if (kindOf(value) !== 'object') return wrongType;
        return Object.entries(value).flatMap(([name, item]) =>
          check(type.value.type, item, `${path}.${name}`),
        );
      default:
        if (!(type.name in PRIMITIVES))
          throw new Error(`${path} is a ${type.name}, which this check cannot read.`);
        return typeof value === PRIMITIVES[type.name] ? [] : wrongType;
    }
  }

  /** A model is flat: what the body nests has a name such as `properties.ttl`. */
  function checkObject(properties, value, path, prefix = '') {
    if (kindOf(value) !== 'object') return [{ path, problem: 'wrong type' }];
    return Object.entries(value).flatMap(([name, inner]) => {
      const at = path ? `${path}.${name}` : name;
      const property = properties.find(({ serializedName }) => serializedName === prefix + name);
      if (property)
        return property.readOnly ? [{ path: at, problem: 'read-only' }] : check(property.type, inner, at);
      const nested = `${prefix}${name}.`;
      return properties.some(({ serializedName }) => serializedName.startsWith(nested))
        ? checkObject(properties, inner, at, nested)
        : [{ path: at, problem: 'unknown' }];
    });
  }
  return check({ name: 'Composite', className }, body, '');
}
