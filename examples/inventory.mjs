// Prints an Ansible inventory of every cluster's ready nodes: node inventory.mjs
import { Slipway } from 'slipway';

const slipway = await Slipway.connect();
try {
  for (const { name } of await slipway.list()) {
    const nodes = await slipway.nodes(name, { ready: true });
    for (const pool of new Set(nodes.map((node) => node.pool))) {
      console.log(`[${name}_${pool}]`.replaceAll('-', '_'));
      for (const node of nodes.filter((each) => each.pool === pool))
        console.log(`${node.name} ansible_host=${node.publicAddress ?? node.address}`);
    }
  }
} finally {
  await slipway.close();
}
