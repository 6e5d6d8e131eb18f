export const LISTED = 5;

/** A list for a message, which must stay short whatever the size of the cluster. */
export function someOf(items: string[], separator = ', '): string {
  const more = items.length > LISTED ? ` (and ${items.length - LISTED} more)` : '';
  return `${items.slice(0, LISTED).join(separator)}${more}`;
}
