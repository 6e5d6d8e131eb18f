import { z } from 'zod';
import { cidrSchema } from './addresses';

export const addressSpaceSchema = z.object({ addressPrefixes: z.array(cidrSchema).min(1) });

/** For what the full definition of the type itself depends on. */
export const VNET_TYPE = {
  name: 'Microsoft.Network/virtualNetworks',
  schema: z.looseObject({ addressSpace: addressSpaceSchema }),
};
