import fc from 'fast-check';
import { JOIN_STEPS } from '../../src/simulator/faults';
import { OPERATIONS } from './operations';

const OUT_OF_REACH =
  /cannot be reached|No master answers|no running (master|gateway)|does not answer|SSH to .* failed|was cut off|socket|ECONNRESET/;
const UNREADY =
  /is not (Ready|ready|healthy|registered)|has not registered|nodes ready|is unhealthy|is still terminating|disruption budget|kube-proxy is not up to date/;
const DEAD_ETCD = /etcd did not answer|etcdserver|has no ready API server|no healthy master|i\/o timeout/;
const anyOf = (...patterns) => new RegExp(patterns.map(({ source }) => source).join('|'));
const LOST_VM = anyOf(
  OUT_OF_REACH,
  UNREADY,
  DEAD_ETCD,
  /is off or gone|run a command|is the last ready replica/,
);

/** What an operation may truly say that it is blocked by, after each fault. */
export const TRUE_REASONS = {
  'allocation-fails': /lacks the capacity/,
  'provisioning-times-out': /did not finish in time/,
  'size-unavailable': /SkuNotAvailable/,
  'quota-spent': /quota/i,
  throttled: /Too many requests/,
  'html-503': /Service Unavailable|status ?code:? 503/i,
  'nic-reserved': /is reserved for/,
  'lists-lag': /still seems to be needed/,
  'reply-lost': OUT_OF_REACH,
  'run-command-fails': /run a command/,
  'install-fails': /(prepare|The download|The update|of packages) failed .*Unable to fetch/s,
  'reboot-hangs': /may not have come back from a reboot/,
  'join-fails': /(init|join) failed .*context deadline exceeded/s,
  'api-server-crashes': /kube-apiserver (has exited|keeps exiting).*a simulated crash/s,
  'strip-tags': anyOf(
    /lacks the (cluster's )?tags|(InUseSubnet|PublicIPAddress)CannotBeDeleted|BackendAddressPoolInUse/,
    OUT_OF_REACH,
  ),
  'local-volume': /holds PersistentVolume/,
  // A new master that fails its validation has its API server stopped, and a second try of that step finds it so.
  'kubelet-down': anyOf(UNREADY, /has no ready API server/),
  'etcd-down': anyOf(OUT_OF_REACH, UNREADY, DEAD_ETCD),
  // Likewise, a second try finds that master's kubelet without an API server.
  'pods-crash': /CrashLoopBackOff|disruption budget|Node prod-master-\S+ is not Ready/,
  'pods-hang': /is still terminating/,
  'eviction-refused': /disruption budget simulated/,
  'token-expires': /join failed .*Unauthorized/s,
  'host-key-changes': /does not have the SSH key/,
  'commands-hang': /has not finished the command/,
  'temporal-down': /Temporal is UNAVAILABLE|No worker has finished this step/,
  'etcd-full': /NOSPACE|database space exceeded/,
  'power-off': LOST_VM,
  'delete-vm': LOST_VM,
  'cut-connections': OUT_OF_REACH,
};

const ON_ONE_VM = ['power-off', 'delete-vm', 'etcd-down', 'strip-tags', 'local-volume'];
/** These hit a request, and would only make a run slow if they hit every one. */
const PASSING = ['throttled', 'reply-lost'];
const COUNTED = /fails|server-crashes|times-out|unavailable|503|reserved|refused|expires/;

const few = fc.integer({ min: 1, max: 3 });
const absent = fc.constant(undefined);

const ANYWHERE = [
  'throttled',
  'html-503',
  'lists-lag',
  'reply-lost',
  'power-off',
  'delete-vm',
  'strip-tags',
  'temporal-down',
];
const ON_HOSTS = [
  'kubelet-down',
  'etcd-down',
  'etcd-full',
  'commands-hang',
  'host-key-changes',
  'cut-connections',
];
const IN_DRAINS = ['pods-hang', 'eviction-refused', 'local-volume'];
const ALL = Object.keys(TRUE_REASONS).filter((name) => name !== 'reboot-hangs');
const IN_PLACE = [...ANYWHERE, ...ON_HOSTS, ...IN_DRAINS, 'pods-crash', 'install-fails'];

const ON_OWN_HOSTS = [...ON_HOSTS, 'reply-lost', 'power-off', 'temporal-down'];
const IN_JOINS = ['install-fails', 'join-fails', 'api-server-crashes', 'token-expires'];

/** The faults that can strike an operation. An upgrade can meet any. */
const MEETS = {
  create: ALL.filter((name) => !IN_DRAINS.includes(name)),
  'scale-out': ALL.filter((name) => !IN_DRAINS.includes(name)),
  'scale-in': [...ANYWHERE, ...ON_HOSTS, ...IN_DRAINS, 'pods-crash', 'nic-reserved'],
  'upgrade-gateway': [
    ...ANYWHERE,
    'allocation-fails',
    'run-command-fails',
    'nic-reserved',
    'quota-spent',
    'cut-connections',
    'commands-hang',
  ],
  'upgrade-in-place': [...IN_PLACE, 'api-server-crashes'],
  'upgrade-lone-in-place': [...IN_PLACE, 'api-server-crashes'],
  patch: [...IN_PLACE, 'reboot-hangs'],
  delete: [...ANYWHERE, 'nic-reserved'],
  'own-create': [...ON_OWN_HOSTS, ...IN_JOINS],
  'own-upgrade': [...ON_OWN_HOSTS, ...IN_DRAINS, 'pods-crash', 'install-fails', 'api-server-crashes'],
  'own-swap': [...ON_OWN_HOSTS, ...IN_JOINS, ...IN_DRAINS],
  'own-delete': ON_OWN_HOSTS.filter((name) => name !== 'etcd-full'),
};

/** An outage of Temporal hits every workflow, or only the cluster's record. */
const AIMS = { 'etcd-full': [], 'temporal-down': ['cluster'] };

function faultIn(operation) {
  const pools = /^scale|rollback/.test(operation)
    ? ['web']
    : operation.endsWith('gateway')
      ? ['gateway']
      : ['master', 'web'];
  return fc.constantFrom(...(MEETS[operation] ?? ALL)).chain((name) =>
    fc.record({
      fault: fc.constant(name),
      // A number picks one of the VMs that there are by then.
      aim: ON_ONE_VM.includes(name)
        ? fc.nat(11)
        : fc.constantFrom(undefined, undefined, ...(AIMS[name] ?? pools)),
      minutes: name === 'temporal-down' ? fc.constantFrom(0.3, 2, 10) : absent,
      times: PASSING.includes(name) ? few : COUNTED.test(name) ? fc.oneof(absent, few) : absent,
      step: name === 'join-fails' ? fc.constantFrom(...JOIN_STEPS) : absent,
    }),
  );
}

/** These can be run again after an adopt, which forgets what a rollback returns to and knows no half-made cluster. */
const ADOPTABLE = /^(scale|upgrade)/;

function disturbanceOf(operation) {
  const what = fc.oneof(
    { weight: 12, arbitrary: faultIn(operation) },
    { weight: 4, arbitrary: fc.record({ signal: fc.constantFrom('pause', 'resume', 'force', 'force all') }) },
    { weight: 3, arbitrary: fc.record({ signal: fc.constantFrom('cancel', 'terminate') }) },
    { weight: 1, arbitrary: fc.record({ crash: fc.constant(true) }) },
    { weight: 1, arbitrary: fc.record({ freeze: fc.constant(true) }) },
    {
      weight: 1,
      arbitrary: fc.record({
        fault: fc.constantFrom('etcd-down', 'html-503'),
        signal: fc.constant('cancel'),
      }),
    },
    {
      weight: ADOPTABLE.test(operation) ? 2 : 0,
      arbitrary: fc.record({ writer: fc.constantFrom('older record', 'second owner') }),
    },
  );
  return fc.tuple(fc.nat(79), what).map(([at, rest]) => ({ at, ...rest }));
}

/** An operation, and what befalls it once it has made `at` percent of its changes. */
export const scripts = fc.noBias(
  fc
    .constantFrom(
      ...Object.keys(OPERATIONS).filter((name) => name.match(process.env.SLIPWAY_TEST_OPERATION ?? '')),
    )
    .chain((operation) =>
      fc.record({
        operation: fc.constant(operation),
        disturbances: fc.array(disturbanceOf(operation), { minLength: 2, maxLength: 5 }),
        whenBlocked: fc.constantFrom('fix', 'fix', 'cancel'),
        timing: fc.record({
          seed: fc.nat(999_999),
          slowness: fc.constantFrom(0, 0, 0.05, 0.05, 0.05, 1),
          historyFactor: fc.constantFrom(1, 1, 1, 40),
        }),
      }),
    ),
);
