import { clusterSpec, NAME } from '../scenarios/harness/clusters';
import { NEW } from '../scenarios/shared/world';
import { IDENTITY } from '../support/fixtures';
import { BORROWED, buildHub, inHub } from '../support/others';

/** The ARM requests of a cluster's whole life, of two that meet another team's network, and of a private cluster whose failed network is fixed. */
export function productRequests(stage) {
  return stage.inWorld({}, async (world) => {
    const { slipway, azure } = world;
    const done = async (operation) => (await operation).result();
    await done(slipway.create({ spec: clusterSpec() }));
    await done(slipway.scale({ name: NAME, count: 2 }));
    await done(slipway.stop({ name: NAME }));
    await done(slipway.start({ name: NAME }));
    const spec = await slipway.get(NAME);
    spec.network.allowedCidrs.push('192.0.2.0/24');
    spec.pools.push({ name: 'batch', count: 1, size: 'cpu=8', spot: true });
    await done(slipway.apply({ spec }));
    await done(slipway.upgrade({ name: NAME, version: NEW }));
    await world.attachDisk(world.vms().at(-1), 'data');
    await done(slipway.delete({ name: NAME, confirm: NAME }));
    // The disk has kept its group, which a new cluster would only borrow.
    await world.asOthers('DELETE', `/resourceGroups/${NAME}`);

    const image = { gallery: '/CommunityGalleries/company/Images/ubuntu' };
    const zoneless = { location: 'westcentralus', encryptionAtHost: true, image };
    await done(slipway.create({ spec: { ...clusterSpec(), azure: zoneless } }));
    await done(slipway.delete({ name: NAME, confirm: NAME }));

    await buildHub(world);
    const plain = clusterSpec();
    const company = (network, team) => ({
      ...plain,
      azure: { ...plain.azure, identity: IDENTITY, tags: { team } },
      network: {
        ...plain.network,
        ...network,
        privateDnsZone: { name: 'corp.internal' },
        serviceEndpoints: ['Microsoft.Storage'],
      },
    });
    const securityRules = [
      {
        name: 'web',
        priority: 300,
        sources: ['Internet'],
        destinations: ['10.0.1.0/24', '10.0.2.0/24'],
        ports: [80, 443],
      },
    ];
    const peered = (terms, sku) => ({
      peerings: [{ ...inHub('shared'), ...terms }],
      securityRules,
      bastion: { sku },
    });
    await done(slipway.create({ spec: company(peered({}, 'Basic'), 'lab') }));
    await done(slipway.apply({ spec: company(peered({ allowForwardedTraffic: true }, 'Standard'), 'shop') }));
    await done(slipway.delete({ name: NAME, confirm: NAME }));
    await done(slipway.create({ spec: company(BORROWED, 'lab') }));
    await done(slipway.delete({ name: NAME, confirm: NAME }));

    await world.terminate(await world.blockedCreate('hidden'));
    const { resources } = azure.state;
    // The other nodes get no turn while the gateway is blocked.
    const network = Object.keys(resources).filter(
      (key) =>
        /\/hidden\/providers\/microsoft\.network\/[^/]+\/[^/]+$/.test(key) &&
        !/-(master|default)-\d/.test(key),
    );
    for (const key of network) resources[key] = { ...resources[key], provisioningState: 'Failed' };
    await world.blockedCreate('hidden');
    expect(network.filter((key) => resources[key].provisioningState === 'Failed')).toEqual([]);
    return azure.requests;
  });
}
