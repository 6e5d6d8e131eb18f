import { randomUUID } from 'node:crypto';
import { parse } from 'shell-quote';
import { HostError } from '../site/site';
import type { Site } from '../site/site';
import type { Claim, Host, OwnHost } from '../site/state';
import { newSshKey } from './ssh-keys';
import { runSurveyVerb } from './survey';
import { change } from './verbs';

// Hosts that exist before any cluster, and the verbs of host/own-host.sh. Such a host's node must have its name.

export const NOT_OURS = "This host is not one of the cluster's.";

export function addOwnHost({ state }: Site, name: string, address: string, authorizedKeys: string[]): Host {
  return (state.hosts[name] = {
    id: name,
    nicId: name,
    computerName: name,
    adminUsername: 'ops',
    authorizedKeys,
    hostKey: newSshKey(),
    running: true,
    bootId: randomUUID(),
    jobs: {},
    joins: 0,
    own: { address },
  });
}

function lines(values: object): string {
  return Object.entries(values)
    .map(([key, value]) => (value === undefined ? '' : `${key}=${String(value)}\n`))
    .join('');
}

function report({ claim, isInUse, released }: OwnHost): string {
  return lines(claim ?? { sign: isInUse || released ? 'it has /etc/kubernetes/kubelet.conf' : undefined });
}

function facts({ computerName }: Host, { address }: OwnHost): string {
  const system = { system: 'debian', release: 13, architecture: 'x86_64', systemd: 'yes', cgroups: 2 };
  const size = { cpus: 4, memoryMiB: 16_000, swapMiB: 0, freeMiB: 100_000 };
  return lines({ ...system, ...size, machineId: computerName, time: Math.floor(Date.now() / 1000), address });
}

function claimOf({ claim }: OwnHost, id?: string): Claim {
  if (!claim || claim.id !== id) throw new HostError(NOT_OURS);
  return claim;
}

function reset(host: Host, own: OwnHost, keeps: boolean): string {
  const hasData = keeps && host.setup?.member !== undefined;
  own.keepsData ||= hasData;
  for (const field of [
    'setup',
    'programs',
    'files',
    'scripts',
    'masters',
    'snapshot',
    'backupReader',
    'hasScript',
    'isRestarting',
  ] as const)
    delete host[field];
  Object.assign(host, { jobs: {}, joins: 0 });
  delete own.claim;
  return lines({ kept: hasData ? '/var/lib/slipway-kept/now/member' : undefined });
}

export async function runOwnHostVerb(site: Site, host: Host, own: OwnHost, line: string): Promise<string> {
  const [verb = '', id = '', ...words] = parse(line).map((word) => (typeof word === 'string' ? word : ''));
  const changing = (apply: () => unknown, kind = verb): Promise<string> =>
    change(site, host, kind, apply).then(() => '');
  if (verb.startsWith('survey-')) return runSurveyVerb(site, host, own, verb, [id, ...words]);
  switch (verb) {
    case 'read':
      return report(own);
    case 'inspect':
      return report(own) + facts(host, own);
    case 'probe':
      return '';
    case 'claim':
    case 'take-over': {
      const [cluster = '', details = '', owner = '', generation] = words;
      if (own.claim) return changing(() => (claimOf(own, id).details = details), 'amend');
      if (verb === 'claim' && (own.isInUse || own.released)) throw new HostError('This host is in use.');
      if (verb === 'take-over' && !own.released) throw new HostError('This host runs no kubelet.');
      const claim = { id, cluster, details, owner, generation: Number(generation) };
      return changing(() => Object.assign(own, { claim, released: undefined }));
    }
    case 'release':
      if (own.claim?.id !== id) return '';
      return changing(() => {
        Object.assign(own, { claim: undefined, released: own.claim });
        host.hasScript = false;
      });
    case 'amend':
      return changing(() => (claimOf(own, id).details = words[0] ?? ''));
    case 'mark': {
      const [claim, generation] = [claimOf(own, id), Number(words[1])];
      return changing(
        () => generation < claim.generation || Object.assign(claim, { owner: words[0], generation }),
      );
    }
    case 'halt':
    case 'resume':
      return changing(() => (claimOf(own, id).condition = verb === 'halt' ? 'halted' : undefined));
    case 'reset':
      return own.claim?.id === id
        ? change(site, host, verb, () => reset(host, own, words[0] === 'keep'))
        : '';
    default:
      throw new HostError(`Unknown verb: ${verb}`);
  }
}
