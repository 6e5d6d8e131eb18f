import { z } from 'zod';
import type { OwnerMark } from '../../cluster/owner';
import { poolName } from '../../common/names';

// What host/own-host.sh says of a host. A host is not trusted with the shape of what goes into a record or a command.

export const claimDetails = z.object({
  node: z.string(),
  pool: poolName,
  epoch: z.int(),
  serial: z.int(),
  replaces: z.string().optional(),
  isInherited: z.boolean().optional(),
  marks: z.object({
    joinStage: z.enum(['unjoined', 'joined', 'valid']).optional(),
    retirement: z.enum(['draining', 'leaving', 'updating', 'patching', 'restarted']).optional(),
    templateId: z.string().optional(),
    version: z.string().optional(),
    etcdVersion: z.string().optional(),
  }),
});

/** The copy of its claim that a host keeps. */
export interface KeptClaim extends z.output<typeof claimDetails> {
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
  /** On a host that was taken over: what a reset would leave, and a new claim would then refuse. */
  staysAfterReset: string[];
}

export interface HostReport {
  claim?: KeptClaim;
  /** For a host without a claim: what shows that it runs Kubernetes or containers. */
  signs: string[];
}

export function runsKubelet({ signs }: HostReport): boolean {
  return signs.some((sign) => sign.includes('kubelet.conf'));
}
