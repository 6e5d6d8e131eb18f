import pLimit from 'p-limit';
import type { ClusterRecord } from '../../../model/cluster/record';
import type { Checks, Finding } from '../../../model/common/checks';
import { messageOf } from '../../../model/common/errors';
import { MASTER_POOL } from '../../../model/common/names';
import type { PreflightScope } from '../../../model/preflight/scope';
import {
  allOf,
  clockFindings,
  hostsToExamine,
  identityFindings,
  isAskedFor,
  loginFinding,
  networkFindings,
  portFindings,
  probesFrom,
  rejoins,
  resourceFindings,
  spareHostFinding,
  systemFindings,
  useFindings,
} from '../../../model/providers/hosts/preflight';
import type { Answering, Examined, Silent } from '../../../model/providers/hosts/preflight';
import { CONCURRENT_PROBES } from '../../runtime/concurrency';
import { fingerprintOf } from '../../ssh/host-keys';
import { closeUnused } from '../../ssh/pool';
import { jumpTarget, targetFor } from '../../ssh/target';
import { factsIn, reportIn, valuesIn } from './answers';
import type { OwnHosts } from './own-hosts';

export function hostChecks(hosts: OwnHosts, scope: PreflightScope, present: ClusterRecord): Checks {
  const { record, services } = hosts;
  const limit = pLimit(CONCURRENT_PROBES);
  const examined = hostsToExamine(record, scope);
  const all = Promise.all(examined.map((host) => limit(examine, hosts, host)));
  const answering = all.then((found) => found.filter((host): host is Answering => 'facts' in host));
  const marked = (host: Examined, findings: Finding[]): Finding[] =>
    findings.map((each) => ({
      ...each,
      final: each.final ?? (each.status === 'failed' && isAskedFor(present, host)),
    }));
  const ofEach = async (
    find: (host: Answering) => Finding[] | Promise<Finding[]>,
    otherwise: string,
  ): Promise<Finding> => {
    const findings = (await answering).map((host) => limit(async () => marked(host, await find(host))));
    return allOf((await Promise.all(findings)).flat(), otherwise);
  };
  const installed = new Set(scope.installs.map(({ pool }) => pool));
  const spareHost = spareHostFinding(record, scope);

  const always: Checks = {
    'host-login': all.then((found) =>
      allOf(
        found.flatMap((host) =>
          'why' in host ? marked(host, [loginFinding(present, scope, host, services.ssh.publicKey)]) : [],
        ),
        `The worker is root on ${found.length === 1 ? 'the host' : `all ${found.length} hosts`}.`,
      ),
    ),
    'host-system': ofEach(
      (host) => systemFindings(scope, host, host.isNew || installed.has(host.pool)),
      'The systems are supported.',
    ),
    'host-clock': ofEach(clockFindings, "The hosts' clocks agree with the worker's."),
    ...(spareHost && { 'spare-host': spareHost }),
  };
  const inUse = (): Checks => ({
    'host-in-use': ofEach((host) => useFindings(record, scope, host), 'No new host is in use.').then(
      (finding) => ({
        ...finding,
        skippable: 'never',
      }),
    ),
  });
  if (!examined.some(({ isNew }) => isNew))
    return record.wasTakenOver && examined.some((host) => rejoins(scope, host))
      ? { ...always, ...inUse() }
      : always;
  return {
    ...always,
    ...inUse(),
    'host-identity': answering.then((found) => {
      const final = found.some((host) => isAskedFor(present, host));
      return allOf(
        identityFindings(found).map((each) => ({ ...each, final })),
        'Each host has its address, and a machine ID of its own.',
      );
    }),
    ...(record.spec.kubernetes && {
      'host-resources': ofEach(resourceFindings, 'The new hosts have enough CPUs, memory and disk.'),
      'host-ports': ofEach((host) => portFindings(record, host), "Kubernetes' ports are free."),
      'host-network': ofEach(
        async (host) => checkNetwork(hosts, host, await answering),
        'The hosts reach each other.',
      ),
    }),
  };
}

async function examine(hosts: OwnHosts, host: Examined): Promise<Answering | Silent> {
  try {
    const unpinned = await findUnpinned(hosts, host);
    if (unpinned) return { ...host, why: '', unpinned };
    const before = Date.now() / 1000;
    const answer = await hosts.ask(host, 'inspect', hosts.foldersOf(host));
    const facts = factsIn(answer);
    // The host has read its clock at some time during the call.
    const aheadSeconds =
      facts.time < before ? facts.time - before : Math.max(0, facts.time - Date.now() / 1000);
    return { ...host, report: reportIn(answer), facts, aheadSeconds };
  } catch (error) {
    return { ...host, why: messageOf(error) };
  }
}

async function findUnpinned({ services }: OwnHosts, { name, login }: Examined): Promise<Silent['unpinned']> {
  const { jumpHost } = login;
  if (login.hostKey && (!jumpHost || jumpHost.hostKey)) return undefined;
  const [whose, target] =
    jumpHost && !jumpHost.hostKey
      ? [`the jump host ${jumpHost.address}`, jumpHost]
      : [`host ${name}`, { ...login, via: jumpHost && jumpTarget(jumpHost) }];
  const key = await services.ssh.presentedKey(target);
  return { whose, key, fingerprint: fingerprintOf(key) };
}

async function checkNetwork(hosts: OwnHosts, host: Answering, all: Answering[]): Promise<Finding[]> {
  const probes = probesFrom(hosts.record, host, all);
  const unreachable =
    probes.length > 0 ? valuesIn(await hosts.ask(host, 'probe', probes), 'unreachable') : [];
  const mustForward = host.isNew && host.pool === MASTER_POOL && host.facts.addresses.includes(host.address);
  return networkFindings(host, unreachable, mustForward ? await whyNoForwarding(hosts, host) : undefined);
}

/** A refusal by the port shows as much as a connection. */
function whyNoForwarding(
  { services }: OwnHosts,
  { name, address, login }: Answering,
): Promise<string | undefined> {
  return services.ssh.forward(targetFor(name, login), address, login.port).then(
    (channel) => void closeUnused(channel),
    (error: unknown) => (/refused/i.test(messageOf(error)) ? undefined : messageOf(error)),
  );
}
