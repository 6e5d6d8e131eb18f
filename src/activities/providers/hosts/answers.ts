import { z } from 'zod';
import type { HostClaim } from '../../../model/cluster/claims';
import { clusterName } from '../../../model/common/names';
import { claimDetails } from '../../../model/providers/hosts/report';
import type { HostFacts, HostReport } from '../../../model/providers/hosts/report';

// The lines of KEY=VALUE in which host/own-host.sh answers.

export function valuesIn(answer: string, key: string): string[] {
  return answer
    .split('\n')
    .flatMap((line) => (line.startsWith(`${key}=`) ? line.slice(key.length + 1, 500) : []));
}

export function toBase64(text: string): string {
  return Buffer.from(text).toString('base64');
}

export function detailsOf(node: string, claim: HostClaim): string {
  return toBase64(JSON.stringify(claimDetails.parse({ node, ...claim })));
}

export function reportIn(answer: string): HostReport {
  const [id, cluster, owner, generation, condition] = [
    'id',
    'cluster',
    'owner',
    'generation',
    'condition',
  ].map((key) => valuesIn(answer, key)[0]);
  if (id === undefined) return { signs: valuesIn(answer, 'sign') };
  const decoded = (base64 = ''): string => Buffer.from(base64, 'base64').toString();
  return {
    signs: [],
    claim: {
      ...claimDetails.parse(JSON.parse(decoded(/^details=(.*)$/m.exec(answer)?.[1]))),
      clusterId: z
        .string()
        .regex(/^[\w-]+$/)
        .parse(id),
      cluster: clusterName.parse(cluster),
      mark: owner === undefined ? undefined : { owner: decoded(owner), generation: Number(generation) },
      condition,
    },
  };
}

export function factsIn(answer: string): HostFacts {
  const text = (key: string): string => valuesIn(answer, key)[0] ?? '';
  const number = (key: string): number => Number(text(key));
  return {
    system: text('system'),
    release: text('release'),
    architecture: text('architecture'),
    hasSystemd: text('systemd') === 'yes',
    cgroups: number('cgroups'),
    cpus: number('cpus'),
    memoryMiB: number('memoryMiB'),
    swapMiB: number('swapMiB'),
    freeMiB: number('freeMiB'),
    machineId: text('machineId'),
    time: number('time'),
    addresses: valuesIn(answer, 'address'),
    staysAfterReset: valuesIn(answer, 'stays'),
    ports: ['tcp', 'udp'].flatMap((protocol) =>
      valuesIn(answer, protocol).map((port) => `${parseInt(port, 16)}/${protocol}`),
    ),
  };
}
