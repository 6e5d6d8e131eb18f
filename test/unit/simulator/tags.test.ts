import { fast, GROUP, refused, startAzure } from './azure';

async function startForTags() {
  const changes = [];
  const azure = await startAzure({
    async tap(change, apply) {
      changes.push(change);
      return apply();
    },
  });
  const patch = async (scope, operation, tags) =>
    (
      await azure.arm.tagsOperations.beginUpdateAtScopeAndWait(
        scope,
        { operation, properties: { tags } },
        fast,
      )
    ).properties.tags;
  return { ...azure, changes, patch };
}

async function makeLink({ dns, putVnet }) {
  const { id } = await putVnet();
  const link = { location: 'global', virtualNetwork: { id }, registrationEnabled: false };
  await dns.privateZones.beginCreateOrUpdateAndWait(GROUP, 'a.test', { location: 'global' }, fast);
  return (await dns.virtualNetworkLinks.beginCreateOrUpdateAndWait(GROUP, 'a.test', 'link', link, fast)).id;
}

test.each([
  [GROUP, ({ groupId }) => groupId],
  ['net', async ({ putVnet }) => (await putVnet()).id],
  ['link', makeLink],
])('the tags of %s are merged and deleted, through the tap', async (target, make) => {
  const azure = await startForTags();
  const { patch, changes, send, arm } = azure;
  const scope = await make(azure);
  await patch(scope, 'Merge', { theirs: '1', ours: '1' });
  expect(changes.at(-1)).toEqual({ channel: 'arm', kind: 'PATCH tags', target, caller: 'worker' });
  expect(await patch(scope.slice(1), 'Merge', { ours: '2' })).toEqual({ theirs: '1', ours: '2' });
  expect(await patch(scope, 'Delete', { ours: '2', absent: '1' })).toEqual({ theirs: '1' });
  expect((await send('GET', scope)).body.tags).toEqual({ theirs: '1' });
  expect((await arm.tagsOperations.getAtScope(scope)).properties.tags).toEqual({ theirs: '1' });
});

test('a name matches in any case, and a delete heeds a value that is given', async () => {
  const { patch, groupId } = await startForTags();
  await patch(groupId, 'Merge', { owner: 'a', team: 'b' });
  expect(await patch(groupId, 'Merge', { Owner: 'c' })).toEqual({ Owner: 'c', team: 'b' });
  expect(await patch(groupId, 'Delete', { owner: 'a', TEAM: '' })).toEqual({ Owner: 'c' });
  expect(await patch(groupId, 'Replace', { only: 'd' })).toEqual({ only: 'd' });
});

test('a missing resource, a subnet, an unknown operation and a 51st tag are refused', async () => {
  const { patch, groupId, networkId, putVnet, subnet } = await startForTags();
  await refused(patch(networkId('virtualNetworks/net'), 'Merge', {}), 404, 'ResourceNotFound');
  await putVnet();
  await refused(patch(subnet.id, 'Merge', {}), 400, 'NotSimulated');
  await refused(patch(groupId, 'Add', {}), 400, 'InvalidRequestFormat');
  await patch(groupId, 'Merge', Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`t${n}`, ''])));
  await refused(patch(groupId, 'Merge', { more: '' }), 400, 'InvalidRequestFormat');
});
