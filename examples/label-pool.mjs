// Edits a cluster's current spec and applies it: node label-pool.mjs CLUSTER POOL KEY VALUE
import { argv } from 'node:process';
import { Slipway } from 'slipway';

const [name, poolName, key, value] = argv.slice(2);
const slipway = await Slipway.connect();
try {
  const spec = await slipway.get(name);
  const pool = spec.pools.find((each) => each.name === poolName);
  if (!pool) throw new Error(`Cluster ${name} has no pool ${poolName}.`);
  pool.labels[key] = value;

  const { changes } = await (await slipway.apply({ spec })).result();
  for (const { field, to } of changes) console.log(`${field} is now ${to}`);
} finally {
  await slipway.close();
}
