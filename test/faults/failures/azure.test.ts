import path from 'node:path';
import mapValues from 'lodash/mapValues';
import merge from 'lodash/merge';
import { readSpecFile } from '../../../src/client/files';
import { availabilitySetName } from '../../../src/model/providers/azure/vm-features';
import { exampleRole } from '../../../src/simulator/arm/access';
import { clusterSpec, inCluster, NAME } from '../../scenarios/harness/clusters';
import { NEW } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { IDENTITY } from '../../support/fixtures';
import { startServiceController } from '../../support/service-controller';
import { balanced } from '../../support/workloads';

const stage = useSimulation();
const done = async (operation) => (await operation).result();
const specWith = (changes) => merge(clusterSpec(), changes);
const create = (world, changes = {}) => world.slipway.create({ spec: specWith(changes) });
const remove = (world, name = NAME) => done(world.slipway.delete({ name, confirm: name }));
const blockOf = async (operation) => {
  const { reason, remedy } = (await blocked(await operation)).waitingFor;
  return `${reason} ${remedy}`;
};
const bodyOf = (world, type, part) => world.ofType(type).find(({ name }) => name.includes(part)).body;
const vm = (world, pool) => bodyOf(world, 'virtualMachines', `-${pool}-`).properties;
const nic = (world, pool) => bodyOf(world, 'networkInterfaces', `-${pool}-`).properties;
const namesOf = (world, type) =>
  world
    .ofType(type)
    .map(({ name }) => name)
    .sort();
const inWorld = (use) => stage.inWorld({}, use);

describe('sizes', () => {
  it('are chosen by quota, pool after pool, and then kept', () =>
    inWorld(async (world) => {
      world.quotas.standardDSv5Family = 10;
      await done(create(world));
      const sizes = () => ['gateway', 'master', 'web'].map((pool) => vm(world, pool).hardwareProfile.vmSize);
      expect(sizes()).toEqual(['Standard_D2s_v5', 'Standard_D4s_v5', 'Standard_D4as_v5']);
      world.quotas.standardDSv5Family = 1000;
      expect(await done(world.slipway.apply({ spec: clusterSpec() }))).toMatchObject({ nodesCreated: 0 });
    }));

  it('of a closed series draw a warning, and a block that says where to look', () =>
    inWorld(async (world) => {
      const operation = await create(world, { gateways: { size: 'Standard_D2s_v3' } });
      expect(await blockOf(operation)).toMatch(/SkuNotAvailable.*slipway sizes/s);
      expect((await operation.progress()).checks).toContainEqual(
        expect.objectContaining({
          name: 'size',
          status: 'warning',
          evidence: expect.stringContaining('closed'),
        }),
      );
    }));
});

describe('a VM', () => {
  it('has the features that its size allows, and a master has a disk for etcd', () =>
    inWorld(async (world) => {
      const [web] = clusterSpec().pools;
      const pools = [web, { ...web, name: 'gpu', size: 'gpu>=1' }];
      await done(create(world, { gateways: { size: 'Standard_B2s_v2' }, pools }));
      expect(vm(world, 'master')).toMatchObject({
        diagnosticsProfile: { bootDiagnostics: { enabled: true } },
        securityProfile: { securityType: 'TrustedLaunch', uefiSettings: { secureBootEnabled: true } },
        storageProfile: { dataDisks: [{ lun: 0, diskSizeGB: 256, caching: 'None' }] },
      });
      expect(vm(world, 'gpu').securityProfile.uefiSettings.secureBootEnabled).toBe(false);
      expect(vm(world, 'gateway').securityProfile).toBeUndefined();
      expect(['gateway', 'web'].map((pool) => nic(world, pool).enableAcceleratedNetworking)).toEqual([
        false,
        true,
      ]);
      expect(bodyOf(world, 'natGateways', 'nat').sku.name).toBe('StandardV2');
    }));

  it('is replaced for an option that changes, and not for one that is only written down', () =>
    inCluster(stage, {}, async (world) => {
      const apply = (changes) => world.slipway.apply({ spec: specWith(changes) });
      expect(await done(apply({ azure: { trustedLaunch: true, encryptionAtHost: false } }))).toMatchObject({
        nodesCreated: 0,
      });
      await world.inject({ name: 'encryption-at-host-unregistered' });
      const operation = await apply({
        azure: { encryptionAtHost: true, trustedLaunch: false },
        masters: { etcdDiskGb: 0 },
      });
      expect(await blockOf(operation)).toContain('az feature register');
      world.lift();
      expect(await operation.result()).toMatchObject({ nodesCreated: 3 });
      expect(vm(world, 'master').securityProfile).toEqual({ encryptionAtHost: true });
      expect(namesOf(world, 'disks').filter((name) => name.endsWith('-etcd'))).toEqual([]);
    }));

  it('that does not boot has its boot log quoted', () =>
    inWorld(async (world) => {
      await world.inject({ name: 'provisioning-times-out', target: 'master' });
      const operation = await create(world);
      expect(await blockOf(operation)).toMatch(
        /boot log ends:\n\[ {2}OK {2}\] Reached.*\nprod-master-1-\d login:\n/,
      );
      world.lift();
      expect(await operation.result()).toMatchObject({ left: [] });
    }));

  it.each([
    '/subscriptions/OWN/resourceGroups/images/providers/Microsoft.Compute/galleries/company/images/ubuntu',
    '/SharedGalleries/1234-company/Images/ubuntu',
    '/CommunityGalleries/company-1234/Images/ubuntu',
  ])('boots from %s, also after its record was lost', (id) =>
    inWorld(async (world) => {
      const gallery = id.replace('OWN', world.azure.subscriptionId);
      const spec = specWith({ azure: { image: { gallery } } });
      await done(world.slipway.create({ spec }));
      expect(Object.values(vm(world, 'web').storageProfile.imageReference)).toEqual([
        expect.stringMatching(new RegExp(`^${gallery}/versions/24.04.202608070$`, 'i')),
        '24.04.202608070',
      ]);
      await world.loseTemporal(NAME);
      await done(world.slipway.adopt({ spec }));
      expect(await done(world.slipway.apply({ spec }))).toMatchObject({ nodesCreated: 0 });
    }),
  );

  it("that someone deletes leaves etcd's disk, which a restore keeps", () =>
    inCluster(stage, {}, async (world) => {
      await done(world.slipway.backup({ name: NAME }));
      await world.deleteVm('prod-master-1-2');
      const { left } = await done(world.slipway.restore({ name: NAME, confirm: NAME }));
      expect(left).toEqual([
        expect.stringMatching(/^disks\/prod-master-1-2-etcd, .*data of etcd that no backup has/),
      ]);
      expect((await remove(world)).left).toContainEqual(expect.stringContaining('prod-master-1-2-etcd'));
      expect(namesOf(world, 'disks')).toEqual(['prod-master-1-2-etcd']);
    }));

  it("of which only etcd's disk is left loses that with the cluster", () =>
    inCluster(stage, {}, async (world) => {
      const master = 'prod-master-1-2';
      await world.deleteVm(master);
      const { routes } = world.ofType('routeTables')[0].body.properties;
      for (const { id, name } of [...routes, ...world.ofType('networkInterfaces')])
        if (name.startsWith(master)) await world.asOthers('DELETE', id);
      expect((await remove(world)).left).toEqual([]);
      expect(world.azure.resources()).toEqual([]);
    }));
});

it('a region without zones has an availability set for each pool and size, until nothing needs it', () =>
  inWorld(async (world) => {
    const azure = { location: 'westcentralus' };
    await done(create(world, { azure }));
    expect(namesOf(world, 'availabilitySets')).toEqual([
      'prod-gateway-d2s_v5',
      'prod-master-d4s_v5',
      'prod-web-d4s_v5',
    ]);
    const spec = specWith({ azure, masters: { size: 'Standard_D4as_v5' }, pools: [{ spot: true }] });
    await done(world.slipway.apply({ spec, confirm: NAME }));
    expect(namesOf(world, 'availabilitySets')).toEqual(['prod-gateway-d2s_v5', 'prod-master-d4as_v5']);
    await world.loseTemporal(NAME);
    await done(world.slipway.adopt({ spec }));
    expect((await remove(world)).left).toEqual([]);
    expect(world.azure.resources()).toEqual([]);
  }));

it('a pool without zones gets no availability set beside pools that have them', () =>
  inCluster(stage, {}, async (world) => {
    const record = await world.record(NAME);
    const without = (...names) =>
      mapValues(record.pools, (pool, name) => (names.includes(name) ? { ...pool, zones: [] } : pool));
    expect(availabilitySetName({ ...record, pools: without('web') }, 'web')).toBeUndefined();
    expect(availabilitySetName({ ...record, pools: without('web', 'master', 'gateway') }, 'web')).toBe(
      'prod-web-d4s_v5',
    );
  }));

it('a fixed egress address gives the NAT gateway its SKU, serves one cluster, and outlasts it', () =>
  inWorld(async (world) => {
    await world.asOthers('PUT', '/resourceGroups/hub', { location: 'eastus' });
    const { id } = await world.asOthers(
      'PUT',
      '/resourceGroups/hub/providers/Microsoft.Network/publicIPAddresses/out',
      {
        location: 'eastus',
        sku: { name: 'Standard' },
      },
    );
    const network = { natGateway: { address: { name: 'out', resourceGroup: 'hub' } } };
    await done(create(world, { network }));
    expect(bodyOf(world, 'natGateways', 'nat')).toMatchObject({
      sku: { name: 'Standard' },
      properties: { publicIpAddresses: [{ id }] },
    });
    await expect(done(create(world, { name: 'other', network }))).rejects.toThrow(
      'The public address out is in use',
    );
    await remove(world);
    expect(namesOf(world, 'publicIPAddresses')).toEqual(['out']);
  }));

it('only writes are conditional', () =>
  inWorld(async (world) => {
    await done(create(world));
    const conditional = world.azure.requests.filter(({ ifMatch }) => ifMatch);
    expect([...new Set(conditional.map(({ method }) => method))]).toEqual(['PUT']);
  }));

it('ranges that nest or repeat make a rule that Azure takes', () =>
  inWorld(async (world) => {
    const allowedCidrs = ['203.0.113.7/32', '203.0.113.0/24', '192.0.2.0/24', '192.0.2.0/24'];
    await done(create(world, { network: { allowedCidrs } }));
    const [rule] = bodyOf(world, 'networkSecurityGroups', 'nsg').properties.securityRules;
    expect(rule.properties.sourceAddressPrefixes).toEqual(['203.0.113.0/24', '192.0.2.0/24']);
  }));

describe("under a landing zone's policies", () => {
  const POLICIES = [
    [{ name: 'policy-denies-ip-forwarding' }, 'network.podNetwork: vxlan'],
    [{ name: 'policy-denies-public-nics' }, 'gateways.count: 0'],
    [{ name: 'policy-requires-tag', target: 'cost-center' }, 'add the tag to azure.tags'],
  ];

  it.each(POLICIES)('the defaults meet %j, and the block names the way round', (policy, remedy) =>
    inWorld(async (world) => {
      await world.inject(policy);
      expect(await blockOf(create(world))).toContain(remedy);
    }),
  );

  it('examples/production.yaml is created, upgraded and deleted, with examples/role.json alone', async () => {
    const spec = await readSpecFile(path.join(__dirname, '../../../examples/production.yaml'));
    await stage.inWorld({ role: exampleRole() }, async (world) => {
      await world.asOthers('PUT', '/resourceGroups/shop', { location: 'eastus' });
      for (const [policy] of POLICIES) await world.inject(policy);
      await world.inject({ name: 'policy-appends-tag', target: 'owner' });
      await done(world.slipway.create({ spec }));
      expect(await world.slipway.status('shop')).toMatchObject({ state: 'Nominal' });
      expect(bodyOf(world, 'disks', '-etcd').tags).toMatchObject({
        owner: 'from-policy',
        'cost-center': '4711',
      });
      await done(world.slipway.apply({ spec: { ...spec, protected: false }, confirm: 'shop' }));
      await done(world.slipway.upgrade({ name: 'shop', version: '1.37' }));
      expect((await remove(world, 'shop')).left).toEqual([]);
      expect(world.azure.requests.filter(({ status }) => status === 403)).toEqual([]);
    });
  });

  it('an extension that keeps VMs Updating holds up no upgrade, and keeps no group while lists lag', () =>
    inCluster(stage, {}, async (world) => {
      await world.inject({ name: 'policy-adds-extension' });
      await done(world.slipway.upgrade({ name: NAME, version: NEW }));
      expect(vm(world, 'master').provisioningState).toBe('Updating');
      await world.inject({ name: 'lists-lag', seconds: 200 });
      expect((await remove(world)).left).toEqual([]);
    }));
});

it('a role that lacks a linked action blocks the write that needs it', () =>
  inWorld(async (world) => {
    await world.inject({
      name: 'role-lacks',
      target: 'Microsoft.Network/virtualNetworks/subnets/join/action',
    });
    expect(await blockOf(create(world))).toMatch(
      /LinkedAuthorizationFailed.*subnets\/join\/action.*slipway doctor/s,
    );
  }));

describe('the identity', () => {
  const withIdentity = (tags = {}) => specWith({ azure: { identity: IDENTITY, tags } });

  it('must exist, and have its role before anything is made', () =>
    inWorld(async (world) => {
      await expect(
        done(create(world, { azure: { identity: IDENTITY.replace(/nodes$/, 'missing') } })),
      ).rejects.toThrow('does not exist');
      await world.inject({ name: 'identity-lacks-role' });
      const operation = await world.slipway.create({ spec: withIdentity() });
      expect(await blockOf(operation)).toMatch(
        /lacks Microsoft.Compute\/disks\/write.*az group create --name prod/,
      );
      expect(world.writes()).toEqual([]);
      world.lift();
      await operation.result();
    }));

  it('can be added to a running cluster, once, and not be taken away', () =>
    inCluster(stage, {}, async (world) => {
      expect(await done(world.slipway.apply({ spec: withIdentity() }))).toMatchObject({ nodesCreated: 2 });
      expect(Object.keys(bodyOf(world, 'virtualMachines', 'master').identity.userAssignedIdentities)).toEqual(
        [IDENTITY],
      );
      await expect(done(world.slipway.rollback({ name: NAME }))).rejects.toThrow();
      await world.loseTemporal(NAME);
      await done(world.slipway.adopt({ spec: withIdentity() }));
      expect(await done(world.slipway.apply({ spec: withIdentity() }))).toMatchObject({ nodesCreated: 0 });
      await expect(done(world.slipway.apply({ spec: clusterSpec() }))).rejects.toThrow(
        'azure.identity: removed',
      );
    }));

  it('reaches the agents that lack it, and no others, after an adoption halfway', () =>
    inCluster(stage, {}, async (world) => {
      await world.inject({ name: 'size-unavailable', target: 'web' });
      const operation = await world.slipway.apply({ spec: withIdentity() });
      await progressWhere(
        operation,
        'the master is replaced',
        () => !world.vms().includes('prod-master-1-2'),
      );
      await blocked(operation);
      await operation.cancel();
      await expect(operation.result()).rejects.toThrow();
      world.lift();
      await done(world.slipway.scale({ name: NAME, pool: 'later', count: 1, size: 'cpu~2' }));
      const spec = await world.slipway.get(NAME);
      await world.loseTemporal(NAME);
      await done(world.slipway.adopt({ spec }));
      expect(await done(world.slipway.apply({ spec }))).toMatchObject({ nodesCreated: 1 });
      expect(world.vms()).not.toContain('prod-web-1-3');
    }));

  it('takes agents in an availability set out of the balancers, which the cloud controller does not', () =>
    inWorld(async (world) => {
      const azure = { location: 'westcentralus' };
      await done(create(world, { azure }));
      const api = await world.apiFor(NAME);
      await api.create(...balanced('shop', 80, 'Cluster'));
      const controller = await startServiceController(world, api, NAME);
      // The cluster's own cloud controller has made these links, so they are nobody else's.
      world.simulator.checker.madeByOthers.clear();
      const operation = await world.slipway.apply({ spec: merge(withIdentity(), { azure }) });
      expect(await operation.result()).toMatchObject({ nodesCreated: 2, left: [] });
      expect(controller.members()).toEqual(world.vms().filter((name) => name.includes('-web-')));
    }));

  it.each([
    ['is added by the next apply', withIdentity(), 2],
    ['can be given up', clusterSpec(), 0],
  ])('whose apply was cancelled before any master had it %s', (_what, spec, nodesCreated) =>
    inCluster(stage, {}, async (world) => {
      await world.inject({ name: 'install-fails', target: 'master' });
      const operation = await world.slipway.apply({ spec: withIdentity() });
      await progressWhere(operation, 'a master blocks', ({ phase }) => phase === 'blocked');
      await operation.cancel();
      await expect(operation.result()).rejects.toThrow();
      world.lift();
      expect((await world.slipway.get(NAME)).azure.identity).toBeUndefined();
      expect(await done(world.slipway.apply({ spec }))).toMatchObject({ nodesCreated });
    }),
  );

  it("has the masters' cloud configuration written again when the tags change", () =>
    inWorld(async (world) => {
      await done(world.slipway.create({ spec: withIdentity({ team: 'a' }) }));
      expect(await done(world.slipway.apply({ spec: withIdentity({ team: 'b' }) }))).toMatchObject({
        nodesCreated: 0,
      });
      expect(world.changes.filter(({ kind }) => kind === 'write-files')).toMatchObject([
        { target: 'prod-master-1-2' },
      ]);
    }));
});

it('a new node gets the pod range of one whose Node the cloud controller has deleted', () =>
  inCluster(stage, {}, async (world, api) => {
    const table = () => bodyOf(world, 'routeTables', 'routes');
    await world.inject({ name: 'join-stalls', target: 'web' });
    const operation = await world.slipway.scale({ name: NAME, by: 1 });
    await eventually('the new node is joining', () => world.isJoining('prod-web-2-1'));
    const { podCIDR } = (await api.get('nodes', 'prod-web-1-3')).spec;
    await world.deleteVm('prod-web-1-3');
    await api.delete('nodes', 'prod-web-1-3');
    world.lift();
    await operation.result();
    expect(
      table().properties.routes.find(({ name }) => name === 'prod-web-2-1').properties.addressPrefix,
    ).toBe(podCIDR);
    expect(world.azure.requests.filter(({ status }) => status === 400)).toEqual([]);
  }));

it("a joining master that is in a Service's balancer leaves that for the API's", () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'join-stalls', target: 'master', step: 'start' });
    const operation = await world.slipway.upgrade({ name: NAME, version: NEW });
    await eventually('the new master is joining', () => world.isJoining('prod-master-2-1'));
    const body = bodyOf(world, 'networkInterfaces', 'master-2-1');
    const [{ properties }] = body.properties.ipConfigurations;
    const id = body.id.replace(
      /networkInterfaces.*/,
      `loadBalancers/prod-${(await world.record(NAME)).id.slice(-12)}-internal`,
    );
    await world.asOthers('PUT', id, {
      location: 'eastus',
      properties: {
        frontendIPConfigurations: [{ name: 'a', properties: { subnet: properties.subnet } }],
        backendAddressPools: [{ name: 'nodes' }],
      },
    });
    properties.loadBalancerBackendAddressPools = [{ id: `${id}/backendAddressPools/nodes` }];
    await world.asOthers('PUT', body.id, body);
    // The cluster's own cloud controller makes this link, so it is nobody else's.
    world.simulator.checker.madeByOthers.delete(
      `${body.properties.ipConfigurations[0].id} the link to ${id}/backendAddressPools/nodes`.toLowerCase(),
    );
    world.lift();
    await operation.result();
    expect(JSON.stringify(nic(world, 'master').ipConfigurations)).not.toContain(id);
  }));
