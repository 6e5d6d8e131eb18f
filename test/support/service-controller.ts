import { setTimeout as sleep } from 'node:timers/promises';

const PERIOD_MS = 2000;

/**
 * Which nodes Kubernetes' service controller gives the cloud. Neither a cordon nor readiness matters.
 * @see https://github.com/kubernetes/cloud-provider/blob/master/controllers/service/controller.go
 */
export function belongsInPool({ metadata, spec }) {
  const label = metadata.labels['node.kubernetes.io/exclude-from-external-load-balancers'];
  return (
    !metadata.deletionTimestamp &&
    (label === undefined || ['0', 'f', 'F', 'false', 'False', 'FALSE'].includes(label)) &&
    !spec.taints?.some(({ key }) => key === 'ToBeDeletedByClusterAutoscaler')
  );
}

/**
 * Stands in for the cloud controller. It puts the Services of type LoadBalancer that exist now on an internal balancer,
 * with Azure's names and probes, and keeps that balancer's pool up to date. Its rules lead to the node ports, because
 * the lab has no floating addresses.
 */
export async function startServiceController(world, api, cluster) {
  const name = `${cluster}-${(await world.record(cluster)).id.slice(-12)}`;
  const nics = () => world.ofType('networkInterfaces');
  const { id: agentNic, body } = nics().find((nic) => !/-(gateway|master)-/.test(nic.name));
  const id = agentNic.replace(/networkInterfaces\/.*/, `loadBalancers/${name}-internal`);
  const pool = { id: `${id}/backendAddressPools/${name}` };

  const services = (await api.list('services')).filter(({ spec }) => spec.type === 'LoadBalancer');
  const probeOf = ({ externalTrafficPolicy, healthCheckNodePort, ports }) =>
    externalTrafficPolicy === 'Local'
      ? { protocol: 'Http', port: healthCheckNodePort, requestPath: '/healthz' }
      : { protocol: 'Tcp', port: ports[0].nodePort };
  const { subnet } = body.properties.ipConfigurations[0].properties;
  const balancer = await world.asOthers('PUT', id, {
    location: body.location,
    sku: { name: 'Standard' },
    properties: {
      frontendIPConfigurations: [{ name: 'services', properties: { subnet } }],
      backendAddressPools: [{ name }],
      probes: services.map(({ metadata, spec }) => ({
        name: metadata.name,
        properties: { ...probeOf(spec), intervalInSeconds: 5, probeThreshold: 2 },
      })),
      loadBalancingRules: services.map(({ metadata, spec: { ports } }) => ({
        name: metadata.name,
        properties: {
          protocol: 'Tcp',
          frontendIPConfiguration: { id: `${id}/frontendIPConfigurations/services` },
          frontendPort: ports[0].port,
          backendAddressPool: pool,
          backendPort: ports[0].nodePort,
          probe: { id: `${id}/probes/${metadata.name}` },
        },
      })),
    },
  });
  const address = balancer.properties.frontendIPConfigurations[0].properties.privateIPAddress;
  const status = { loadBalancer: { ingress: [{ ip: address }] } };
  for (const { metadata } of services)
    await api.patch('services', { name: `${metadata.name}/status` }, { status });

  const poolsOf = (nic) =>
    nic.body.properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools ?? [];
  const isMember = (nic) => poolsOf(nic).some((each) => each.id === pool.id);
  // The real one never takes a VM out that is in an availability set.
  const isStuck = (nic) =>
    isMember(nic) &&
    world.ofType('virtualMachines').find((vm) => `${vm.name}-nic` === nic.name)?.body.properties
      .availabilitySet;
  async function sync() {
    // A request to a master that has just gone is never answered.
    const nodes = await Promise.race([api.list('nodes'), sleep(PERIOD_MS)]);
    if (!nodes) return;
    const wanted = new Set(nodes.filter(belongsInPool).map(({ metadata }) => `${metadata.name}-nic`));
    // Each write begins at once, so that none brings back a NIC that was deleted after this listing.
    const writes = nics()
      .filter(
        (nic) =>
          nic.body.properties.provisioningState === 'Succeeded' && wanted.has(nic.name) !== isMember(nic),
      )
      .filter((nic) => !isStuck(nic))
      .map((nic) => {
        const changed = structuredClone(nic.body);
        changed.properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools = isMember(nic)
          ? poolsOf(nic).filter((each) => each.id !== pool.id)
          : [...poolsOf(nic), pool];
        return world.asOthers('PUT', nic.id, changed);
      });
    await Promise.all(writes);
  }

  const controller = {
    id,
    address,
    services,
    /** While set, the pool is left as it is, as by a controller that is down. */
    isDown: false,
    isStopped: false,
    members: () =>
      nics()
        .filter(isMember)
        .map((nic) => nic.name.replace(/-nic$/, ''))
        .sort(),
    stop: () => ((controller.isStopped = true), running),
  };
  await sync();
  const running = (async () => {
    // Like the real one, it tries again after any failure.
    for (; !controller.isStopped; await sleep(PERIOD_MS))
      if (!controller.isDown) await sync().catch(() => undefined);
  })();
  return controller;
}
