import isEmpty from 'lodash/isEmpty';
import isEqual from 'lodash/isEqual';
import isPlainObject from 'lodash/isPlainObject';
import setWith from 'lodash/setWith';
import type { Settings } from './survey';

/** A value that differs between what runs and what kubeadm would write. A list counts as one value. */
export interface Difference {
  path: string[];
  running: unknown;
  rendered: unknown;
}

/** Kubernetes' programs print a field that is not set in any of these ways. */
function isUnset(value: unknown): boolean {
  return value === undefined || value === '' || (typeof value === 'object' && isEmpty(value));
}

export function differencesOf(running: unknown, rendered: unknown, path: string[] = []): Difference[] {
  if (!isPlainObject(running) || !isPlainObject(rendered))
    return isEqual(running, rendered) || (isUnset(running) && isUnset(rendered))
      ? []
      : [{ path, running, rendered }];
  const [before, after] = [
    new Map(Object.entries(running as object)),
    new Map(Object.entries(rendered as object)),
  ];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) =>
    differencesOf(before.get(key), after.get(key), [...path, key]),
  );
}

/** The running values as one object, with null for each that is absent. */
export function runningValues(differences: Difference[]): Settings {
  const values = {};
  for (const { path, running } of differences) setWith(values, path, running ?? null, Object);
  return values;
}

/** The items that every list has. */
export function commonTo<T>([first = [], ...others]: T[][]): T[] {
  return first.filter((item) => others.every((list) => list.some((each) => isEqual(each, item))));
}

const SECRET_NAME =
  /(password|passwd|secret|token|credentials?|(api|access|private)[-_]?key|headers?|authorization)$/i;
const SECRET_TEXT =
  /:\/\/[^/\s"]*@|:[^/\s":@]+@(?!sha256)|\b(Bearer|Basic) |httpHeaders|PRIVATE KEY|(password|passwd|secret|token|api[-_]?key)s?\\?"?\s*[=:]/i;

/** The variables that are known to hold no secret. Any other may. */
const HARMLESS_VARIABLE = /^((https?|no|all)_proxy|GO[A-Z]+|TZ|SSL_CERT_(FILE|DIR)|AWS_REGION|KUBE_\w+)$/i;

/** Errs on the side of caution: what it holds back is reported, and blocks until a person has dealt with it. */
export function mayBeSecret({ path, running }: Pick<Difference, 'path' | 'running'>): boolean {
  const text = JSON.stringify(running) ?? '';
  const [section, name = ''] = path;
  if (section === 'env' && !HARMLESS_VARIABLE.test(name) && text.includes('"value"')) return true;
  if (/^spec\.(initContainers|containers\.[1-9])/.test(path.join('.'))) return true;
  const isPathOrSwitch = /^\[?"?(\/|(true|false)\b)/.test(text);
  return (
    SECRET_TEXT.test(text) || (path.some((key) => SECRET_NAME.test(key)) && !isPathOrSwitch && text !== '')
  );
}

const SHOWN_CHARACTERS = 200;

/** Such as `is 10, and would become 30`. */
export function describeDifference({ path, running, rendered }: Difference): string {
  const shown = (value: unknown): string => {
    if (mayBeSecret({ path, running: value })) return 'a value that may be secret';
    const text = JSON.stringify(Array.isArray(value) && value.length === 1 ? value[0] : value);
    return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;
  };
  if (running === undefined) return `is not set, and would become ${shown(rendered)}`;
  return `is ${shown(running)}, and would ${rendered === undefined ? 'be lost' : `become ${shown(rendered)}`}`;
}
