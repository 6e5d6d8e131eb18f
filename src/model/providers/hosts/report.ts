import { z } from 'zod';
import type { HostClaim } from '../../cluster/claims';
import type { OwnerMark } from '../../cluster/owner';
import { clusterName, poolName } from '../../common/names';

// What host/own-host.sh says of a host. A host is not trusted with the shape of what goes into a record or a command.

const details = z.object({
  node: z.string(),
  pool: poolName,
  epoch: z.int(),
  serial: z.int(),
  replaces: z.string().optional(),
  marks: z.object({
    joinStage: z.enum(['unjoined', 'joined', 'valid']).optional(),
    retirement: z.enum(['draining', 'leaving', 'updating', 'patching', 'restarted']).optional(),
    templateId: z.string().optional(),
    version: z.string().optional(),
    etcdVersion: z.string().optional(),
  }),
});

/** The copy of its claim that a host keeps. */
export interface KeptClaim extends z.output<typeof details> {
  clusterId: string;
  cluster: string;
  mark?: OwnerMark;
  condition?: string;
}

export interface HostFacts {
  system: string;
  release: string;
  architecture: string;
  hasSystemd: boolean;
  cgroups: number;
  cpus: number;
  memoryMiB: number;
  swapMiB: number;
  freeMiB: number;
  machineId: string;
  /** In seconds since 1970. */
  time: number;
  addresses: string[];
  /** Such as `6443/tcp`. */
  ports: string[];
}

export interface HostReport {
  claim?: KeptClaim;
  /** For a host without a claim: what shows that it runs Kubernetes or containers. */
  signs: string[];
}

export function valuesIn(answer: string, key: string): string[] {
  return answer
    .split('\n')
    .flatMap((line) => (line.startsWith(`${key}=`) ? line.slice(key.length + 1, 500) : []));
}

export function toBase64(text: string): string {
  return Buffer.from(text).toString('base64');
}

export function detailsOf(node: string, claim: HostClaim): string {
  return toBase64(JSON.stringify(details.parse({ node, ...claim })));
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
      ...details.parse(JSON.parse(decoded(/^details=(.*)$/m.exec(answer)?.[1]))),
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
    ports: ['tcp', 'udp'].flatMap((protocol) =>
      valuesIn(answer, protocol).map((port) => `${parseInt(port, 16)}/${protocol}`),
    ),
  };
}
