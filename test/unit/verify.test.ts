import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { checkLoadBalancer } from '../../src/activities/verify/cloud-checks';
import { checkNetworkPolicy } from '../../src/activities/verify/network-checks';
import { Probes } from '../../src/activities/verify/probes';

// The checks that need a cloud controller or a policy's enforcer, neither of which the lab can run.

const run = { name: 'prod', namespace: 'slipway-verify-1', image: 'busybox' };

function probesOf(cluster, kubernetes) {
  return Object.assign(new Probes(cluster, kubernetes, run), {
    master: async () => ({}),
    within: (_limit, check) => check(),
  });
}

describe('the check load-balancer', () => {
  async function through(answer) {
    const server = createServer(answer).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const status = { loadBalancer: { ingress: [{ ip: '10.0.0.9' }] } };
    const probes = probesOf(
      { provider: {}, hosts: { dial: async () => connect(server.address().port, '127.0.0.1') } },
      { objects: { create: async () => ({}) }, core: { readNamespacedService: async () => ({ status }) } },
    );
    return checkLoadBalancer(probes).finally(() => once(server.close(), 'close'));
  }
  afterEach(() => jest.restoreAllMocks());

  it('passes if the balancer answers', async () => {
    expect(await through((_request, response) => response.end())).toMatchObject({ isFault: false });
  });

  it('fails, and throws nothing later, if the balancer takes the connection and says nothing', async () => {
    const limit = new AbortController();
    jest.spyOn(AbortSignal, 'timeout').mockReturnValue(limit.signal);
    expect(await through(() => limit.abort())).toEqual({
      isFault: true,
      evidence: expect.stringContaining('10.0.0.9 does not answer'),
    });
  });
});

it.each([
  [
    'is enforced',
    (policies) => !policies.has('probe') || policies.has('allow'),
    false,
    /a second lets it pass/,
  ],
  ['is ignored', () => true, true, /does not stop the traffic/],
  ['only seems enforced, as no traffic passes', () => false, true, /does not let the traffic pass/],
])('the check network-policy, where a policy %s', async (_what, passes, isFault, evidence) => {
  // An earlier attempt has left its second policy.
  const policies = new Set(['allow']);
  const pods = ['a', 'b'].map((name) => ({ metadata: { name }, spec: { nodeName: name } }));
  const call = async (_master, _verb, { command }) => ({
    code: passes(policies) === command.includes('! "$@"') ? 1 : 0,
  });
  const probes = probesOf(
    { record: { spec: { network: { policy: 'built-in' } } }, hosts: { call, readLog: () => '' } },
    {
      objects: {
        create: async ({ metadata }) => policies.add(metadata.name),
        delete: async ({ metadata }) => policies.delete(metadata.name),
      },
      core: { listNamespacedPod: async () => ({ items: pods }) },
    },
  );
  expect(await checkNetworkPolicy(probes)).toEqual({ isFault, evidence: expect.stringMatching(evidence) });
});
