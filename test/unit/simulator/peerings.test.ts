import { fast, GROUP, hold, refused, startAzure } from './azure';

async function startWithHub() {
  const azure = await startAzure();
  const { virtualNetworkPeerings: peerings, virtualNetworks } = azure.network;
  const putNetwork = (name, prefix, extra = {}) =>
    azure.put('virtualNetworks', name, { addressSpace: { addressPrefixes: [prefix] }, ...extra });
  await azure.putVnet();
  await putNetwork('hub', '10.1.0.0/16', { location: 'westeurope' });
  return {
    ...azure,
    putNetwork,
    peer(from, to, name = to) {
      const remoteVirtualNetwork = { id: azure.networkId(`virtualNetworks/${to}`) };
      return peerings.beginCreateOrUpdateAndWait(GROUP, from, name, { remoteVirtualNetwork }, fast);
    },
    state: async (from, name) => (await peerings.get(GROUP, from, name)).peeringState,
    writeBack: async (name) => azure.put('virtualNetworks', name, await virtualNetworks.get(GROUP, name)),
  };
}

test('a peering follows its other side, which may be in another region', async () => {
  const { peer, state, remove } = await startWithHub();
  expect(await peer('net', 'hub')).toMatchObject({
    peeringState: 'Initiated',
    provisioningState: 'Succeeded',
    allowVirtualNetworkAccess: true,
    remoteAddressSpace: { addressPrefixes: ['10.1.0.0/16'] },
  });
  expect((await peer('hub', 'net')).peeringState).toBe('Connected');
  expect(await state('net', 'hub')).toBe('Connected');

  await remove('virtualNetworkPeerings', 'hub', 'net');
  expect(await state('net', 'hub')).toBe('Disconnected');
  await refused(peer('hub', 'net'), 400, 'RemotePeeringIsDisconnected');
  expect((await peer('net', 'hub')).peeringState).toBe('Initiated');
  expect((await peer('hub', 'net')).peeringState).toBe('Connected');
});

test('a peering outlives its remote network, and still holds its addresses', async () => {
  const { peer, state, remove, putNetwork } = await startWithHub();
  await peer('net', 'hub');
  await peer('hub', 'net');
  await remove('virtualNetworks', 'net');
  expect(await state('hub', 'net')).toBe('Disconnected');
  await putNetwork('next', '10.0.0.0/20');
  await refused(peer('next', 'hub'), 400, 'VnetAddressSpaceOverlapsWithAlreadyPeeredVnet');
  await refused(peer('hub', 'next'), 400, 'VnetAddressSpaceOverlapsWithAlreadyPeeredVnet');
});

test('a missing, overlapping, repeated or changed remote network is refused', async () => {
  const { peer, putNetwork, network } = await startWithHub();
  await putNetwork('wide', '10.0.0.0/15');
  await refused(peer('net', 'nowhere'), 400, 'InvalidResourceReference');
  await refused(peer('net', 'wide'), 400, 'VnetAddressSpacesOverlap');
  await peer('net', 'hub');
  await refused(peer('net', 'hub', 'again'), 400, 'AnotherPeeringAlreadyReferencesRemoteVnet');
  await refused(peer('net', 'wide', 'hub'), 400, 'ChangingRemoteVirtualNetworkNotAllowed');
  expect((await network.virtualNetworks.get(GROUP, 'net')).virtualNetworkPeerings).toHaveLength(1);
});

test('a remote network that is being written is refused', async () => {
  const { peer, datacenter, putVnet } = await startWithHub();
  const applying = hold(datacenter.applyNetwork);
  const writing = putVnet({ addressPrefix: '10.0.1.0/24' });
  await applying.reached;
  await refused(peer('hub', 'net'), 400, 'ReferencedResourceNotProvisioned');
  applying.release();
  await writing;
  await peer('hub', 'net');
});

test('a network written back keeps its peerings in every state, and one written without loses them', async () => {
  const { peer, state, remove, writeBack, putVnet, simulator, networkId } = await startWithHub();
  const key = networkId('virtualNetworks/net/virtualNetworkPeerings/hub').toLowerCase();
  await peer('net', 'hub');
  const { properties } = simulator.state.resources[key];
  for (const [change, expected] of [
    [() => undefined, 'Initiated'],
    [() => peer('hub', 'net'), 'Connected'],
    [() => remove('virtualNetworkPeerings', 'hub', 'net'), 'Disconnected'],
    [() => remove('virtualNetworks', 'hub'), 'Disconnected'],
  ]) {
    await change();
    await writeBack('net');
    expect(await state('net', 'hub')).toBe(expected);
    // The checker would take any difference for a change to the peering.
    expect(simulator.state.resources[key].properties).toEqual(properties);
  }
  expect((await putVnet()).virtualNetworkPeerings).toEqual([]);
});
