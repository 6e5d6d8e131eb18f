import type { Route, RouteTable } from '@azure/arm-network';
import { isSame } from '../graph';

/** A route as it should be. Without a body, it should not be there. */
export interface RouteEdit {
  name: string;
  body?: Route;
}

/** The table with each route's last edit and all of its other routes, or nothing if it is like that already. */
export function withRoutes(table: RouteTable, edits: RouteEdit[]): RouteTable | undefined {
  const { routes = [] } = table;
  const latest = new Map(edits.map((edit) => [edit.name.toLowerCase(), edit]));
  const needed = [...latest.values()].filter(({ name, body }) => {
    const found = routes.find((route) => isSame(route.name, name));
    return found?.addressPrefix !== body?.addressPrefix || found?.nextHopIpAddress !== body?.nextHopIpAddress;
  });
  if (needed.length === 0 && table.provisioningState !== 'Failed') return undefined;
  const others = routes.filter((route) => !needed.some(({ name }) => isSame(route.name, name)));
  return {
    ...table,
    routes: [...others, ...needed.flatMap(({ name, body }) => (body ? { ...body, name } : []))],
  };
}
