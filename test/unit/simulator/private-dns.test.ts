import { all, fast, GROUP, location, refused, startAzure } from './azure';

const ZONE = 'prod.example.internal';

async function startWithZone() {
  const azure = await startAzure();
  const { privateZones, virtualNetworkLinks, recordSets } = azure.dns;
  const putZone = (body = {}, name = ZONE, group = GROUP) =>
    privateZones.beginCreateOrUpdateAndWait(group, name, { location: 'global', ...body }, fast);
  const { id } = await azure.putVnet();
  const link = { location: 'global', virtualNetwork: { id }, registrationEnabled: false };
  return {
    ...azure,
    zone: await putZone(),
    putZone,
    putLink: (name, body = {}, group = GROUP) =>
      virtualNetworkLinks.beginCreateOrUpdateAndWait(group, ZONE, name, { ...link, ...body }, fast),
    putRecord: (name, options = {}) =>
      recordSets.createOrUpdate(
        GROUP,
        ZONE,
        'A',
        name,
        { ttl: 60, metadata: { owner: 'us' }, aRecords: [{ ipv4Address: '10.0.0.4' }] },
        options,
      ),
    removeZone: () => privateZones.beginDeleteAndWait(GROUP, ZONE, fast),
  };
}

test('a zone is global, and neither shows nor rewrites its links and records', async () => {
  const { zone, putZone, putLink, putRecord, send } = await startWithZone();
  expect(zone).toMatchObject({ location: 'global', provisioningState: 'Succeeded', numberOfRecordSets: 1 });
  await refused(putZone({ location }, 'other.internal'), 400, 'LocationNotAvailableForResourceType');
  await refused(putZone({}, 'single'), 400, 'InvalidResourceName');
  await putLink('net');
  const record = await putRecord('api');
  expect(await putZone({ tags: { a: 'b' } })).toMatchObject({
    numberOfRecordSets: 2,
    numberOfVirtualNetworkLinks: 1,
  });
  expect(Object.values((await send('GET', zone.id)).body.properties).filter(Array.isArray)).toEqual([]);
  expect((await send('GET', record.id)).body.etag).toBe(record.etag);
});

test('a link has tags of its own, and its group lists it under the name of the zone', async () => {
  const { putLink, putRecord, arm } = await startWithZone();
  const tags = { owner: 'us' };
  expect(await putLink('net', { tags })).toMatchObject({
    name: 'net',
    location: 'global',
    tags,
    provisioningState: 'Succeeded',
    virtualNetworkLinkState: 'Completed',
  });
  await putRecord('api');
  expect(await all(arm.resources.listByResourceGroup(GROUP))).toMatchObject([
    { name: ZONE, type: 'Microsoft.Network/privateDnsZones', location: 'global' },
    { name: `${ZONE}/net`, type: 'Microsoft.Network/privateDnsZones/virtualNetworkLinks', tags },
    { name: 'net' },
  ]);
});

test('a link needs a network that no zone of that name is linked to', async () => {
  const { putLink, putZone, dns, arm, networkId } = await startWithZone();
  await refused(
    putLink('lost', { virtualNetwork: { id: networkId('virtualNetworks/lost') } }),
    400,
    'BadRequest',
  );
  await putLink('net');
  await putLink('net');
  await expect(putLink('again')).rejects.toThrow(/Conflict.*already linked/);
  expect(await all(dns.virtualNetworkLinks.list(GROUP, ZONE))).toMatchObject([{ name: 'net' }]);
  await arm.resourceGroups.createOrUpdate('other', { location });
  await putZone({}, ZONE, 'other');
  await expect(putLink('net', {}, 'other')).rejects.toThrow('only one zone of a name');
});

test('a record is written at once, and has an etag of its own', async () => {
  const { putRecord, dns, send } = await startWithZone();
  const { id, etag } = await putRecord('api', { ifNoneMatch: '*' });
  expect((await send('GET', id)).body.properties).toEqual({
    fqdn: `api.${ZONE}.`,
    ttl: 60,
    metadata: { owner: 'us' },
    aRecords: [{ ipv4Address: '10.0.0.4' }],
    isAutoRegistered: false,
  });
  expect((await putRecord('@')).fqdn).toBe(`${ZONE}.`);
  await refused(putRecord('api', { ifNoneMatch: '*' }), 412, 'PreconditionFailed');
  await putRecord('api', { ifMatch: etag });
  await refused(putRecord('api', { ifMatch: etag }), 412, 'PreconditionFailed');

  await dns.recordSets.delete(GROUP, ZONE, 'A', '@');
  await dns.recordSets.delete(GROUP, ZONE, 'A', '@');
  await refused(dns.recordSets.get(GROUP, ZONE, 'A', '@'), 404, 'NotFound');
  expect(await all(dns.recordSets.listByType(GROUP, ZONE, 'A'))).toMatchObject([{ name: 'api' }]);
  expect(await all(dns.recordSets.list(GROUP, ZONE))).toMatchObject([{ name: 'api' }, { name: '@' }]);
});

test('a zone is deleted with its records, but not while it has a link', async () => {
  const { putLink, putRecord, removeZone, remove, dns, simulator } = await startWithZone();
  await putLink('net');
  await putRecord('api');
  await remove('virtualNetworks', 'net');
  await refused(removeZone(), 409, 'CannotDeleteResource');
  await dns.virtualNetworkLinks.beginDeleteAndWait(GROUP, ZONE, 'net', fast);
  await removeZone();
  expect(simulator.state.resources).toEqual({});
  await refused(putRecord('api'), 404, 'ParentResourceNotFound');
});

test('a group is deleted with its zones, links and records', async () => {
  const { putLink, putRecord, arm, simulator } = await startWithZone();
  await putLink('net');
  await putRecord('api');
  await arm.resourceGroups.beginDeleteAndWait(GROUP, fast);
  expect(simulator.state.resources).toEqual({});
});
