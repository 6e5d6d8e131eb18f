import { z } from 'zod';

/** Faults that last until they are lifted or used up. */
export const FAULTS = {
  'allocation-fails': 'A VM create is accepted, then fails for want of capacity and leaves a failed VM',
  'provisioning-times-out': 'A VM create is accepted and then fails, though the guest boots',
  'size-unavailable': 'A VM create is refused with SkuNotAvailable',
  'quota-spent': 'The core quota has no room beyond what is in use',
  throttled: 'An ARM request gets 429, and so do all of its kind for `seconds` (120)',
  'html-503': "An ARM request gets the front end's HTML error page",
  'nic-reserved': 'A NIC stays reserved for `seconds` (180) after its VM is deleted',
  'lists-lag': "Azure's lists show what was there `seconds` (60) ago",
  'reply-lost': 'A change takes effect, and the connection is cut before the reply',
  'install-fails': 'Preparing a host fails',
  'join-fails': 'kubeadm fails, after `step` (member) for a master',
  'join-stalls': 'kubeadm stands still, after `step` (member) for a master',
  'kubelet-down': "A host's kubelet stops, so that its Node turns NotReady",
  'etcd-down': "A master's etcd member stops, and its API server with it",
  'pods-crash': 'The pods on a node do not become ready',
  'eviction-refused': 'A budget allows no eviction',
  'token-expires': 'A join token has expired by the time it is used',
  'host-key-changes': 'A host answers with another SSH key',
  'handshakes-limited': 'A gateway carries only 3 SSH handshakes at a time, and drops the rest',
} as const;

export type FaultName = keyof typeof FAULTS;

/** How far a master's join has come. */
export const JOIN_STEPS = ['start', 'member', 'voter', 'node'] as const;

export const faultSchema = z.strictObject({
  name: z.enum(Object.keys(FAULTS) as FaultName[]),
  /** Limits it to the nodes and resources whose name holds this, as whole words between hyphens. */
  target: z.string().min(1).optional(),
  /** It is lifted once it has struck this often. */
  times: z.int().min(1).optional(),
  seconds: z.number().positive().max(86_400).optional(),
  step: z.enum(JOIN_STEPS).optional(),
});

export type Fault = z.infer<typeof faultSchema>;

/** The faults in force. */
export class Faults {
  /** How often each has struck. */
  readonly strikes: Partial<Record<FaultName, number>> = {};

  constructor(readonly inForce: Fault[] = []) {}

  add(fault: Fault): void {
    this.inForce.push({ ...fault });
  }

  /** Lifts the faults of a name, or all. */
  lift(name?: FaultName): void {
    const kept = this.inForce.filter((fault) => name !== undefined && fault.name !== name);
    this.inForce.splice(0, Infinity, ...kept);
  }

  /** For a fault that is a lasting condition, such as a kubelet that is down. */
  on(name: FaultName, subject: string): Fault | undefined {
    return this.inForce.find(
      (fault) =>
        fault.name === name && (fault.target === undefined || `-${subject}-`.includes(`-${fault.target}-`)),
    );
  }

  /** For a fault that hits single requests or steps. This uses up one of its `times`. */
  strike(name: FaultName, subject: string): Fault | undefined {
    const fault = this.on(name, subject);
    if (!fault) return undefined;
    this.strikes[name] = (this.strikes[name] ?? 0) + 1;
    if (fault.times !== undefined && --fault.times === 0) this.inForce.splice(this.inForce.indexOf(fault), 1);
    return fault;
  }
}
