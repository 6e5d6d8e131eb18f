import { departures, kindOf, typedVersionOf } from './bicep-types';
import { typeAt } from './data';

/** Azure or the simulator chooses these anew each time, or they are prose. Only their types are compared. */
const FREE_VALUES =
  /(^|\.)(etag|resourceGuid|vmId|uniqueId|\w*[tT]ime(Created)?|message|ipAddress|macAddress|dnsName|principalId|clientId|exactVersion|location)$|(osDisk|^\[\])\.name$|managedDisk\.id$/;

/** What the replies must agree on exactly. */
function protocolOf({ status, headers, body }) {
  return {
    status,
    'Azure-AsyncOperation': 'azure-asyncoperation' in headers,
    Location: 'location' in headers,
    'Retry-After': headers['retry-after'],
    body: Boolean(body),
    error: body?.error && [body.error, ...(body.error.details ?? [])].map(({ code }) => code).join('/'),
    items: body?.value?.length,
  };
}

const policiesOf = ({ headers }) =>
  headers['x-ms-ratelimit-remaining-resource']
    ?.match(/\w+(?=;)/g)
    .sort()
    .join();

/** How a simulated reply differs from the recorded one, and which of Azure's properties it lacks. */
export function compare(recorded, simulated, { hasRetryAfter }) {
  const [theirs, ours] = [protocolOf(recorded), protocolOf(simulated)];
  if (!hasRetryAfter) delete theirs['Retry-After'];
  if (recorded.headers.etag) [theirs.ETag, ours.ETag] = [true, 'etag' in simulated.headers];
  if (policiesOf(recorded)?.includes('Resource'))
    [theirs.policies, ours.policies] = [policiesOf(recorded), policiesOf(simulated)];
  const differences = Object.keys(theirs)
    .filter((aspect) => theirs[aspect] !== ours[aspect])
    .map((aspect) => `${aspect}: Azure ${theirs[aspect]}, simulator ${ours[aspect]}`);
  if (theirs.status !== ours.status && ours.error) differences.push(simulated.body.error.message);
  if (!recorded.body || !simulated.body || theirs.error || ours.error) return { differences, lacking: [] };

  const found = { differences, lacking: [], extra: [] };
  walk(recorded.body, simulated.body, '', found);
  differences.push(...inventions(recorded, simulated.body, found.extra));
  return found;
}

const isEmpty = (value) => typeof value === 'object' && Object.keys(value ?? {}).length === 0;

function walk(theirs, ours, path, found) {
  if (kindOf(theirs) !== kindOf(ours)) {
    found.differences.push(`${path}: Azure has ${kindOf(theirs)}, simulator ${kindOf(ours)}`);
  } else if (Array.isArray(theirs)) {
    if (theirs.length !== ours.length)
      found.differences.push(`${path}: Azure has ${theirs.length}, simulator ${ours.length}`);
    for (const [index, item] of theirs.slice(0, ours.length).entries())
      walk(item, ours[index], `${path}[]`, found);
  } else if (kindOf(theirs) === 'object') {
    for (const name of new Set([...Object.keys(theirs), ...Object.keys(ours)])) {
      const at = path ? `${path}.${name}` : name;
      if (!(name in ours)) found.lacking.push(...(isEmpty(theirs[name]) ? [] : [at]));
      else if (!(name in theirs)) found.extra.push(at);
      else walk(theirs[name], ours[name], at, found);
    }
  } else if (!FREE_VALUES.test(path) && comparable(path, theirs) !== comparable(path, ours)) {
    found.differences.push(`${path}: Azure ${theirs}, simulator ${ours}`);
  }
}

/** IDs match in any case, and some recordings rename the group. Operations and images have names of their own. */
function comparable(path, value) {
  if (!/(^|\.)(id|name)$/.test(path)) return value;
  return value.toLowerCase().replace(/^[\da-f-]{36}$|^[\d.]+$|\/publishers\/.*|\/resourcegroups\/[^/]+/, '');
}

/** What the simulator shows and this recording does not must be in Microsoft's type for the resource. */
function inventions(recorded, body, extra) {
  const type = typeAt(new URL(recorded.url).pathname);
  if (!typedVersionOf(type)) return extra.map((path) => `${path}: only the simulator has it`);
  const prefix = body.value ? 'value[].' : '';
  const faultsIn = (reply) =>
    (reply.value ?? [reply])
      .flatMap((resource) => departures(type, resource))
      .filter(({ problem }) => problem !== 'read-only')
      .map(({ path, problem }) => `${prefix}${path}: ${problem} in Microsoft's type`);
  // Azure itself sends some properties that its types lack.
  const azuresOwn = faultsIn(recorded.body);
  return faultsIn(body).filter((fault) => !azuresOwn.includes(fault));
}
