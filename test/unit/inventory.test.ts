import { factsIn, reportIn } from '../../src/activities/providers/hosts/answers';
import { OwnHosts } from '../../src/activities/providers/hosts/own-hosts';
import { K8S_PROFILE } from '../../src/model/spec/flavor-profile';
import {
  allOf,
  clockFindings,
  identityFindings,
  portFindings,
  probesFrom,
  resourceFindings,
  systemFindings,
} from '../../src/model/providers/hosts/preflight';
import { poolRecordFor } from '../../src/model/cluster/pool-records';
import { HOST_CATALOGUE } from '../../src/model/providers/hosts/machines';
import { poolsOf } from '../../src/model/spec/cluster-spec';
import { validateSpec } from '../../src/model/spec/defaults';
import { inventoryOf } from '../../src/model/spec/inventory';

const KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5';
const at = (...last) => last.map((octet) => ({ address: `192.0.2.${octet}` }));
const specWith = (fields = {}) =>
  validateSpec({
    apiVersion: 'slipway/v1',
    name: 'own',
    kubernetes: { version: '1.34.3' },
    masters: { hosts: at(1) },
    pools: [{ name: 'web', hosts: at(2, 3, 4) }],
    ...fields,
  });

function recordWith(fields = {}) {
  const spec = specWith(fields);
  const pools = poolsOf(spec).map((pool) => [pool.name, poolRecordFor(spec, pool, HOST_CATALOGUE)]);
  return { spec, profile: K8S_PROFILE, pools: Object.fromEntries(pools) };
}

it('a spec with hosts needs no Azure setting, and gets the defaults that need no cloud', () => {
  expect(specWith()).toMatchObject({
    hosts: { user: 'root', port: 22 },
    network: { podNetwork: 'vxlan' },
    gateways: { count: 0 },
    masters: { count: 1, rollout: { strategy: 'inPlace' } },
    pools: [{ count: 3, rollout: { strategy: 'inPlace' } }],
  });
});

it('a host overrides the login, and its key can be a line of known_hosts', () => {
  const jumpHost = { address: 'Gate.example.com', hostKey: KEY };
  const hosts = [
    { address: 'db1.example.com', privateAddress: '10.0.0.1', hostKey: `db1 ${KEY} root@db1` },
    { address: '10.0.0.2', user: 'root', port: '2222', jumpHost: false },
  ];
  const spec = specWith({ hosts: { user: 'ops', jumpHost }, pools: [{ name: 'db', hosts }] });
  expect(inventoryOf(spec).slice(1)).toMatchObject([
    {
      name: 'db1',
      address: '10.0.0.1',
      login: { user: 'ops', hostKey: KEY, jumpHost: { address: 'gate.example.com', user: 'ops', port: 22 } },
    },
    { name: 'own-10-0-0-2', login: expect.not.objectContaining({ jumpHost: expect.anything() }) },
  ]);
  expect(inventoryOf(spec)[2].login).toMatchObject({ user: 'root', port: 2222 });
});

it.each([
  [{ azure: { location: 'eastus' } }, 'either azure or hosts'],
  [{ masters: { hosts: at(1, 5) } }, 'must list 1, 3 or 5'],
  [{ masters: { hosts: at(2) } }, 'another host has the address 192.0.2.2'],
  [{ masters: { hosts: at(1), size: 'cpu=2' } }, 'only for a cluster on Azure'],
  [{ masters: { hosts: at(1), count: 3 } }, 'be 1 as in hosts'],
  [{ masters: { hosts: [{ address: 'root@a.example.com' }] } }, 'with no user or port'],
  [{ masters: { hosts: [{ address: 'a.example.com' }] } }, 'required if address is a name'],
  [{ masters: { hosts: [{ address: '192.0.2.1', hostKey: 'SHA256:abc' }] } }, 'not its fingerprint'],
  [{ masters: { hosts: [{ address: '10.128.0.9' }] } }, 'holds the address of host'],
  [{ hosts: { user: 'a; reboot' } }, 'name of a user'],
  [{ pools: [{ name: 'web', count: 2 }] }, 'hosts: is required'],
  [{ network: { podNetwork: 'routes' } }, 'must be vxlan or addon'],
  [{ masters: { hosts: at(1), etcdDiskGb: 0 } }, 'only for a cluster on Azure'],
  [{ masters: { hosts: [{ address: '192.0.2.1', zone: 1 }] } }, 'such as zone-1'],
  [{ autoRepair: true }, 'cannot switch a host'],
])('refuses %j', (fields, message) => expect(() => specWith(fields)).toThrow(message));

it.each([
  ['', expect.stringContaining('it said nothing')],
  ['\nid=abc\nclus', expect.stringContaining('it said nothing')],
  ['Welcome\nend=yes\n', { signs: [] }],
])('only a whole answer shows that a host has no claim: %j', async (stdout, report) => {
  const ssh = { exec: async () => ({ code: 0, stdout, stderr: '' }) };
  const record = recordWith({ masters: { hosts: [{ address: '192.0.2.1', hostKey: KEY }] } });
  const hosts = new OwnHosts({ ssh, intervals: { pollMs: 1000, retryMs: 1000, timeScale: 1 } }, record);
  expect(await hosts.report(inventoryOf(record.spec)[0], new AbortController().signal)).toEqual(report);
});

describe('the preflight', () => {
  const record = recordWith();
  const HEALTHY =
    'system=debian release=12 architecture=x86_64 systemd=yes cgroups=2 cpus=2 memoryMiB=2000 swapMiB=0 freeMiB=9000 tcp=0016';
  const answering = (index, lines = '') => {
    const host = inventoryOf(record.spec)[index];
    const answer = `${lines} ${HEALTHY} machineId=${index} address=${host.address}`.replaceAll(' ', '\n');
    return { ...host, isNew: true, aheadSeconds: 0, report: reportIn(answer), facts: factsIn(answer) };
  };
  const problemsOf = (host, end = record) =>
    [
      ...systemFindings({ end }, host, true),
      ...resourceFindings(host),
      ...portFindings(end, host),
      ...clockFindings(host),
    ].map(({ status, evidence }) => `${status}: ${evidence}`);

  it.each(['', 'system=ubuntu release=24.04', 'release='])('passes a sound host %s', (lines) =>
    expect(problemsOf(answering(0, lines))).toEqual([]),
  );

  it.each([
    ['system=fedora', /^failed: .* runs fedora/],
    ['system=ubuntu release=20.04', /^failed: .* runs ubuntu 20.04/],
    ['systemd=no', /without systemd/],
    ['architecture=aarch64', /^failed: .* aarch64/],
    ['swapMiB=512', /^failed: .* has swap/],
    ['cgroups=1', /^warning: .* cgroup v1/],
    ['cpus=1', /has 1 CPU/],
    ['memoryMiB=1000', /1000 MiB of memory/],
    ['freeMiB=100', /100 MiB of disk/],
    ['tcp=192B udp=2118', /6443\/tcp, 8472\/udp/],
  ])('finds %s', (lines, problem) =>
    expect(problemsOf(answering(0, lines))).toEqual([expect.stringMatching(problem)]),
  );

  it("goes by the kubelet's version and settings", () => {
    const kubernetes = { version: '1.35.0', kubeadm: { kubeletConfiguration: { failSwapOn: false } } };
    expect(problemsOf(answering(0, 'cgroups=1 swapMiB=512'), recordWith({ kubernetes }))).toEqual([
      expect.stringMatching(/^failed: .* cgroup v1/),
    ]);
  });

  it('finds a clock that is off, and clones', () => {
    expect(problemsOf({ ...answering(0), aheadSeconds: -90 })).toEqual([
      expect.stringContaining('90 s behind'),
    ]);
    const found = identityFindings([answering(0), answering(1, 'machineId=0'), answering(2)]);
    expect(found.map(({ evidence }) => evidence)).toEqual([
      'Hosts own-192-0-2-1 and own-192-0-2-2 have the same machine ID.',
    ]);
  });

  it('lists the problem of every host', () => {
    const findings = Array.from({ length: 20 }, (_, index) =>
      clockFindings({ ...answering(0), name: `h${index}`, aheadSeconds: 99 }),
    );
    expect(allOf(findings.flat(), '').evidence.match(/The clock/g)).toHaveLength(20);
  });

  it('tries each way to and from a master, and one between agents', () => {
    const hosts = [0, 1, 2, 3].map((index) => answering(index));
    expect(hosts.map((from) => probesFrom(record, from, hosts).join(' ').replaceAll('192.0.2.', ''))).toEqual(
      ['2:10250 3:10250 4:10250', '1:6443 3:10250', '1:6443 4:10250', '1:6443 2:10250'],
    );
  });
});
