import { validateSpec } from '../../src/model/spec/defaults';
import { nodesIn } from '../../src/model/spec/rollout-policy';
import { specInput } from '../support/fixtures';

const pool = (settings) => ({ pools: [{ name: 'web', count: 2, ...settings }] });
const network = (settings) => ({ network: { allowedCidrs: ['203.0.113.0/24'], ...settings } });

describe('a spec', () => {
  it('gets its counts from its complexity', () => {
    const counts = (complexity) => {
      const { masters, pools } = validateSpec(specInput({ complexity }));
      return [masters.count, pools[0].count];
    };
    expect([undefined, 'normal', 'large'].map(counts)).toEqual([
      [1, 1],
      [3, 3],
      [5, 6],
    ]);
  });

  it('has counts of its own as a bunch of hosts', () => {
    const specs = ['small', 'normal', 'large'].map((complexity) =>
      validateSpec(specInput({ flavor: 'boh', kubernetes: undefined, complexity })),
    );
    expect(specs.map(({ masters, pools }) => `${masters.count}/${pools[0].count}`)).toEqual([
      '1/1',
      '2/3',
      '3/7',
    ]);
  });

  it('is unchanged by being checked again', () => {
    const spec = validateSpec(specInput({ complexity: 'normal', ...pool({ rollout: { maxSurge: 0 } }) }));
    expect(validateSpec(JSON.parse(JSON.stringify(spec)))).toEqual(spec);
  });

  it('has a spare by default, and one unavailable node where it has no spare', () => {
    const rollout = (settings) => validateSpec(specInput(pool({ rollout: settings }))).pools[0].rollout;
    expect(rollout({})).toMatchObject({ maxSurge: 1, maxUnavailable: 0 });
    expect(rollout({ maxSurge: '0%' })).toMatchObject({ maxUnavailable: 1 });
  });

  it('takes a version and a region as people write them', () => {
    const spec = validateSpec(
      specInput({ kubernetes: { version: 'v1.33.4' }, azure: { location: 'East US' } }),
    );
    expect([spec.kubernetes.version, spec.azure.location]).toEqual(['1.33.4', 'eastus']);
  });

  it.each([
    [{ gateways: { size: 'cpu~2,count=5' } }, 'gateways.count: does not agree with the size'],
    [{ network: {} }, 'network.allowedCidrs: is required'],
    [network({ allowedCidrs: [] }), 'network.allowedCidrs: is required, and must hold'],
    [
      network({ allowedCidrs: ['203.0.113.7/24'] }),
      "network.allowedCidrs[0]: must start at the range's first address: 203.0.113.0/24",
    ],
    [network({ cidr: 'ten' }), 'network.cidr: must be an IPv4 range'],
    [network({ podCidr: '10.0.0.0/16' }), 'network.podCidr: 10.0.0.0/16 overlaps network.cidr'],
    [
      { ...network({ podCidr: '10.128.0.0/22' }), ...pool({ count: 2 }) },
      'network.podCidr: 10.128.0.0/22, with a /24 for each, has room for 4 nodes, and the cluster needs 5',
    ],
    [pool({ count: 400 }), 'pools: an Azure route table has room for 400 nodes'],
    [{ kubernetes: { version: 1.3 } }, 'kubernetes.version: must be an exact version in quotes'],
    [{ kubernetes: { version: '1.20.0' } }, 'kubernetes.version: must be of Kubernetes 1.31 or newer'],
    [{ name: 'Prod; rm -rf' }, 'name: must be lower-case'],
    [{ masters: { count: 2 } }, 'masters.count: must be 1, 3 or 5'],
    [{ masters: { count: 3 }, complexity: 'large' }, 'complexity: give either'],
    [{ kubernetes: undefined }, 'kubernetes: is required'],
    [{ flavor: 'k8z' }, 'flavor: must be k8s or boh'],
    [{ flavor: 'boh' }, 'kubernetes: is not for flavor boh'],
    [{ scripts: { configure: 'true' } }, 'scripts: is not for flavor k8s'],
    [
      { flavor: 'boh', kubernetes: undefined, ...pool({ labels: { a: 'b' } }) },
      'pools[0].labels: needs Kubernetes',
    ],
    [pool({ version: '1.33.0' }), 'pools[0].version: must not be newer'],
    [pool({ spot: { evictionPolicy: 'Stop' } }), 'pools[0].spot.evictionPolicy'],
    [{ maters: {} }, 'maters: is not a field; the nearest is masters'],
    [pool({ count: 'two' }), 'pools[0].count: must be a number'],
    [pool({ count: undefined }), 'pools[0].count: is required'],
    [pool({ rollout: { maxSurge: 'half' } }), 'pools[0].rollout.maxSurge: must be a number'],
    [pool({ name: 'master' }), 'pools[0].name: is reserved'],
    [{ pools: [...pool().pools, ...pool().pools] }, 'pools[1].name: another pool is already named web'],
    [
      pool({ rollout: { maxSurge: 0, maxUnavailable: '0%' } }),
      'pools[0].rollout: maxSurge and maxUnavailable cannot both be 0',
    ],
    [pool({ rollout: { soak: 30 } }), 'pools[0].rollout.soak: must be a duration'],
    [pool({ labels: { tier: 'a,b' } }), 'pools[0].labels.tier: must be up to 63'],
    [pool({ labels: { 'slipway/pool': 'x' } }), 'the prefix slipway/ is reserved'],
    [{ mirrors: { runc: 'https://me:secret@example.com' } }, 'mirrors.runc: must hold no credentials'],
    [
      { kubernetes: { version: '1.32.3', kubeadm: { clusterConfiguration: { kubernetesVersion: 'x' } } } },
      'kubernetesVersion: is set by Slipway',
    ],
  ])('is refused for %j', (overrides, message) => {
    expect(() => validateSpec(specInput(overrides))).toThrow(
      expect.objectContaining({ code: 'InvalidInput', message: expect.stringContaining(message) }),
    );
  });
});

it('rounds percentages up', () => {
  expect([nodesIn('33%', 6), nodesIn('10%', 3), nodesIn('33%', 60), nodesIn('0%', 9), nodesIn(2, 9)]).toEqual(
    [2, 1, 20, 0, 2],
  );
});
