import { inCluster, NAME } from '../scenarios/harness/clusters';
import { useStage } from '../scenarios/harness/stage';

// A large cluster's lists have hundreds of pages, so their number must not grow with the steps under way.

const stage = useStage();

async function listsDuring({ azure }, work) {
  const before = azure.requests.length;
  await work();
  return azure.requests
    .slice(before)
    .flatMap(({ path }) => /\/(virtualMachines|networkInterfaces)(?:\?|$)/.exec(path)?.[1] ?? [])
    .sort();
}

it('steps that want the machines at the same time share one list of VMs and one of NICs', () =>
  inCluster(stage, {}, (world) =>
    world.asWorker(NAME, async ({ provider }, machines) => {
      const listMany = async () => {
        const answers = await Promise.all(Array.from({ length: 8 }, () => provider.listMachines()));
        expect(answers).toEqual(Array(8).fill(machines));
      };
      expect(await listsDuring(world, listMany)).toEqual(['networkInterfaces', 'virtualMachines']);
    }),
  ));

it('a failed call to a host is no reason to look for the gateways again', () =>
  inCluster(stage, {}, (world) =>
    world.asWorker(NAME, async ({ hosts }, machines) => {
      const [master, agent] = ['master', 'web'].map((pool) => machines.find((each) => each.pool === pool));
      await hosts.call(master, 'ping', {});
      await world.inject({ name: 'host-key-changes', target: agent.name });
      const callBoth = async () => {
        await expect(hosts.call(agent, 'ping', {})).rejects.toThrow(agent.name);
        await hosts.call(master, 'ping', {});
      };
      expect(await listsDuring(world, callBoth)).toEqual([]);
      world.lift();
    }),
  ));
