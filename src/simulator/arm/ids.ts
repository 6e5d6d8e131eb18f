/** IDs and names match whatever their case. */
export function keyOf(id: string): string {
  return id.toLowerCase();
}

export function sameId(a: string | undefined, b: string | undefined): boolean {
  return a?.toLowerCase() === b?.toLowerCase();
}

export function lastSegment(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function groupIdOf(id: string): string {
  return id.split('/', 5).join('/');
}

/** The top-level resource that holds a child, or the resource itself. */
export function rootIdOf(id: string): string {
  return id.split('/', 9).join('/');
}

/** Compute spells some IDs this way, which catches clients that compare them exactly. */
export function withUpperCaseGroup(id: string): string {
  return id.replace(/(?<=\/resourceGroups\/)[^/]+/i, (group) => group.toUpperCase());
}
