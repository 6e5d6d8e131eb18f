import get from 'lodash/get';
import isEmpty from 'lodash/isEmpty';
import isPlainObject from 'lodash/isPlainObject';
import mapValues from 'lodash/mapValues';
import set from 'lodash/set';
import toPath from 'lodash/toPath';
import unset from 'lodash/unset';
import { z } from 'zod';
import { attempt, invalid } from '../common/parse';
import type { Problem } from '../common/parse';
import { isNamedAsRestricted } from '../providers/azure/sizes';
import { givenSpec } from '../spec/defaults';
import type { WrittenSpec } from '../spec/schema';
import { fromAksEngine } from './aks-engine';
import { fromCapz, Manifests } from './capz';
import { labelOf, refusal, SUGGESTED_VERSION } from './draft';
import type { Draft } from './draft';
import { Source } from './source';
import type { ImportContext } from './source';

export interface Setting {
  path: string;
  value: unknown;
}

const UNNAMED = 'imported';

/** Validation is repeated, because dropping one invalid value can reveal another. */
const MAX_ROUNDS = 10;

/**
 * Sizes without Premium SSD. The others have an `s` after the core count, or in older series an `S` before it.
 * @see https://learn.microsoft.com/en-us/azure/virtual-machines/vm-naming-conventions
 */
const STANDARD_DISKS_ONLY = /^Standard_[A-Z]*[A-RT-Z][\d-]+[a-rt-z]*(_|$)/;

/** Builds a spec for a successor to the cluster in another tool's file. Omissions are listed in `reading.notes`. */
export function importSpec(documents: unknown[], settings: Setting[], reading: ImportContext): Draft {
  const { notes } = reading;
  const {
    name: oldName = '',
    kubernetes,
    azure = {},
    pools = [],
    ...rest
  } = pruned(draftOf(documents, reading)) as Draft;
  const noteUnlessSet = (path: string, text: string): unknown =>
    settings.some((setting) => setting.path === path) || notes.push(text);

  const name = labelOf(oldName as string, 30) || UNNAMED;
  if (name !== oldName) noteUnlessSet('name', `The cluster's name: it is ${name}, until you --set name`);
  if (!kubernetes)
    noteUnlessSet(
      'kubernetes.version',
      `The version of Kubernetes: it is ${SUGGESTED_VERSION}, until you --set kubernetes.version`,
    );
  const whole: Draft = {
    apiVersion: 'slipway/v1',
    name,
    kubernetes: kubernetes ?? { version: SUGGESTED_VERSION },
    azure,
    ...rest,
    pools,
  };
  const group = get(azure, 'resourceGroup') as string | undefined;
  if (group) {
    set(whole, 'azure.resourceGroup', `${group}-slipway`);
    noteUnlessSet(
      'azure.resourceGroup',
      `Resource group ${group}: deleting the old cluster deletes all in it, so the successor has ${group}-slipway`,
    );
  }

  if (get(whole, 'ssh'))
    notes.push(
      'Public keys: each one that is carried over opens every host of the successor, masters included',
    );
  if (get(whole, 'network.peerings'))
    noteUnlessSet(
      'network.cidr',
      "The network's range is the old one's, and Azure lets no network have two peers that overlap. While the old cluster is peered, --set another network.cidr and subnets",
    );

  const given = settings.map((setting) => applied(whole, setting));
  const spec = tidied(whole, shedInvalid(whole, given, notes)) as Draft;
  const sizes = [spec.masters, ...[spec.pools].flat()].map((pool) => String(get(pool, 'size')));
  for (const size of new Set(sizes.filter((each) => STANDARD_DISKS_ONLY.test(each))))
    notes.push(
      `Size ${size} is kept, but create will refuse it if it takes no Premium SSD. Its sibling with an "s", such as Standard_D2s_v5, does`,
    );
  for (const size of new Set(sizes.filter(isNamedAsRestricted)))
    notes.push(
      `Size ${size} is kept, but Azure gives no more quota for its series. slipway sizes lists others`,
    );
  return spec;
}

/** The draft's values as the schema normalised them, without the schema's defaults. */
function tidied(draft: unknown, checked: unknown): unknown {
  if (isPlainObject(draft))
    return mapValues(draft as Draft, (inner, key) => tidied(inner, get(checked, [key])));
  if (Array.isArray(draft) && draft.some(isPlainObject))
    return draft.map((inner, index) => tidied(inner, get(checked, [index])));
  return checked === undefined || isPlainObject(checked) ? draft : checked;
}

function draftOf(documents: unknown[], reading: ImportContext): Draft {
  const objects = documents.flatMap((each) =>
    get(each, 'kind') === 'List' ? (get(each, 'items') as unknown) : [each],
  );
  const first = new Source(objects[0], reading);
  const manifests = first.at('kind').exists ? new Manifests(objects, reading) : undefined;
  if (!manifests && (objects.length !== 1 || !first.at('properties').exists))
    throw refusal(
      first.at('vmSize').exists
        ? "It holds one pool, for aks-engine's addpool, and no cluster. Import the cluster's API model."
        : 'It is neither an aks-engine API model, which has "properties", nor Cluster API manifests, which have a "kind".',
    );
  const draft = manifests ? fromCapz(manifests, reading.notes) : fromAksEngine(first, reading.notes);
  for (const source of manifests?.objects ?? [first])
    for (const title of source.unread()) reading.notes.push(title);
  return draft;
}

/** Removes undefined values, and empty objects and lists. Empty strings stay, as a label's value can be one. */
function pruned(value: unknown): unknown {
  if (!isPlainObject(value) && !Array.isArray(value)) return value;
  const entries = Object.entries(value as object)
    .map(([key, inner]) => [key, pruned(inner)] as const)
    .filter(([, inner]) => inner !== undefined);
  if (isEmpty(entries)) return undefined;
  return Array.isArray(value) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries);
}

/** Applies one `--set`, and returns its path. A pool can be given by name instead of by index. */
function applied(spec: Draft, { path: text, value }: Setting): string[] {
  const path = toPath(text);
  const [list, item = '0'] = path;
  if (list === 'pools' && path.length > 1) {
    const pools = [spec.pools ?? []].flat();
    const index = /^\d+$/.test(item) ? Number(item) : pools.findIndex((pool) => get(pool, 'name') === item);
    if (index < 0 || index > pools.length) throw refusal(`--set ${text}: there is no pool ${item}.`);
    path[1] = String(index);
  }
  if (path.some((step) => Number(step) > 1000)) throw refusal(`--set ${text}: no list is that long.`);
  if (value === null) remove(spec, path);
  else set(spec, path, value);
  return path;
}

function remove(spec: Draft, path: Problem['path']): void {
  const parent: unknown = get(spec, path.slice(0, -1));
  if (Array.isArray(parent)) parent.splice(Number(path.at(-1)), 1);
  else unset(spec, path);
}

/** Drops each invalid imported value, with a note. Missing values and `--set` values are for the user to fix. */
function shedInvalid(spec: Draft, given: string[][], notes: string[]): WrittenSpec {
  const isGiven = ({ path }: Problem): boolean =>
    given.some((own) => own.every((step, at) => at >= path.length || step === String(path[at])));
  for (let round = 0; ; round++) {
    const result = attempt(givenSpec, spec);
    if ('data' in result) return result.data;
    const carried = result.problems
      .map(({ path, message }) => ({ path: sheddable(path), message }))
      .filter(
        (problem) => !isGiven(problem) && problem.path.length > 0 && get(spec, problem.path) !== undefined,
      );
    if (carried.length === 0 || round === MAX_ROUNDS)
      throw invalid(
        'The imported spec',
        result.problems.map((problem) =>
          get(spec, problem.path) !== undefined && isGiven(problem) ? problem : withRemedy(problem),
        ),
      );
    // Remove from the end, so that the indexes of a list's other items stay valid.
    for (const [where, { path, message }] of new Map(
      carried.reverse().map((each) => [z.core.toDotPath(each.path), each]),
    )) {
      notes.push(`${where}: ${message}`);
      remove(spec, path);
    }
  }
}

/**
 * The path to drop for an invalid value. A taint or a peering is dropped whole. The path is empty for values that
 * define the cluster, which are never dropped.
 */
function sheddable(path: Problem['path']): Problem['path'] {
  const text = path.join('.');
  if (/^(pools(\.\d+)?|network\.vnet.*|.*\.count|azure\.location)$/.test(text)) return [];
  const list = path.findIndex((step) => step === 'taints' || step === 'peerings');
  return list < 0 ? path : path.slice(0, list + 2);
}

function withRemedy({ path, message }: Problem): Problem {
  const where = z.core.toDotPath(path);
  const example = where === 'network.allowedCidrs' ? '[ADDRESS/32]' : 'VALUE';
  return { path, message: `${message}. Give it with --set '${where}=${example}'` };
}
