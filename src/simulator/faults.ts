import { z } from 'zod';

/** Faults that last until they are lifted or used up. */
export const FAULTS = {
  'allocation-fails':
    'A VM create or start is accepted, then fails for want of capacity and leaves a failed VM',
  'provisioning-times-out': 'A VM create is accepted and then fails, though the guest boots',
  'size-unavailable': 'A VM create is refused with SkuNotAvailable',
  'quota-spent': 'The core quota has no room beyond what is in use',
  'image-withdrawn': 'Azure no longer offers the newest version of the VM image',
  'images-missing': 'The registry tells the worker that it lacks a container image',
  'old-apis-used':
    'An API server has been asked for an API that the next minor removes, and for one that lasts longer',
  'kernel-lacks-modules': "A host's kernel cannot enforce NetworkPolicy",
  throttled: 'An ARM request gets 429, and so do all of its kind for `seconds` (120)',
  'html-503': "An ARM request gets the front end's HTML error page",
  'nic-reserved': 'A NIC stays reserved for `seconds` (180) after its VM is deleted',
  'bastion-fails': 'A bastion create is accepted, then fails and leaves a failed bastion',
  'bastion-stalls': 'A bastion create is accepted, and does not finish until this is lifted',
  'role-lacks':
    "The worker's role lacks the target, an action. If that is a read, a group's list also leaves that type out",
  'identity-lacks-role': "The cluster's identity has no role",
  'encryption-at-host-unregistered': 'The subscription has not registered encryption at host',
  'policy-denies-ip-forwarding': 'A policy refuses NICs with IP forwarding',
  'policy-denies-public-nics': 'A policy refuses NICs with a public address',
  'policy-requires-tag': 'A policy refuses groups and resources that lack the target, a tag (cost-center)',
  'policy-appends-tag': 'A policy adds the target, a tag (cost-center), to what lacks it',
  'policy-adds-extension':
    'A policy installs an extension on a VM, which stays Updating until this is lifted',
  'provider-unregistered': 'A resource provider is listed as not registered. No request is refused',
  'lists-lag': "Azure's lists show what was there `seconds` (60) ago",
  'reply-lost': 'A change takes effect, and the connection is cut before the reply',
  'run-command-fails': "A VM's agent does not answer Run Command",
  'install-fails': 'Preparing a host fails',
  'script-fails': "A user's script fails. A target can also be its name, such as configure",
  'addon-fails':
    "Applying an add-on fails, and its log quotes the values. A target can also be the add-on's name",
  'join-fails': 'kubeadm fails, after `step` (member) for a master',
  'join-stalls': 'kubeadm stands still, after `step` (member) for a master',
  'update-stalls':
    "An update in place stands still after `step` (member), when a master's etcd member is down",
  'reboot-hangs': 'A host does not come back from a reboot',
  'api-server-crashes':
    "A master's new API server never starts. If the master is new, its etcd member already votes",
  'kubelet-down': "A host's kubelet stops, so that its Node turns NotReady",
  'etcd-down': "A master's etcd member stops, and its API server with it",
  'pods-crash':
    'The pods on a node do not become ready. A target can also be NAMESPACE-NODE or NAMESPACE-vVERSION',
  'pods-hang': "The pods on a node, but for DaemonSets', do not finish terminating",
  'eviction-refused': 'A budget allows no eviction',
  'token-expires': 'A join token has expired by the time it is used',
  'host-key-changes': 'A host answers with another SSH key',
  'commands-hang': 'A host accepts SSH commands, and never finishes one',
  'temporal-down': "Temporal's server does not answer",
  'handshakes-limited': 'A host takes only 3 SSH handshakes at a time, and drops the rest',
} as const;

/** Faults that happen once, when they are injected. */
export const EVENTS = {
  'power-off': 'Someone stops a VM',
  'power-on': 'Someone starts a VM',
  evict: 'Azure takes a spot VM back, as its eviction policy says',
  'delete-vm': 'Someone deletes a VM, and leaves its NIC and its Node',
  'strip-tags': 'Someone removes all tags from a VM and its NIC',
  'expire-certificates': "A host's certificates expire, so that its kubelet and its etcd member are cut off",
  'etcd-full': "etcd's database outgrows its quota, so that it raises the alarm NOSPACE and refuses writes",
  'cut-connections': 'The open connections to a host are cut',
} as const;

export type FaultName = keyof typeof FAULTS;
type EventName = keyof typeof EVENTS;

/** How far a master's join has come. */
export const JOIN_STEPS = ['start', 'member', 'voter', 'node'] as const;

/** These faults are lasting conditions rather than hits on single requests, so they do not take `times`. */
const CONDITIONS: FaultName[] = [
  'quota-spent',
  'image-withdrawn',
  'images-missing',
  'old-apis-used',
  'kernel-lacks-modules',
  'bastion-stalls',
  'role-lacks',
  'identity-lacks-role',
  'encryption-at-host-unregistered',
  'policy-denies-ip-forwarding',
  'policy-denies-public-nics',
  'policy-requires-tag',
  'policy-appends-tag',
  'policy-adds-extension',
  'provider-unregistered',
  'lists-lag',
  'join-stalls',
  'update-stalls',
  'reboot-hangs',
  'kubelet-down',
  'etcd-down',
  'pods-crash',
  'pods-hang',
  'host-key-changes',
  'commands-hang',
  'temporal-down',
];

const TAKEN_BY = {
  times: Object.keys(FAULTS).filter((name) => !CONDITIONS.includes(name as FaultName)),
  seconds: ['throttled', 'nic-reserved', 'lists-lag'],
  step: ['join-fails', 'join-stalls', 'update-stalls'],
};

export const lastingFault = z.enum(Object.keys(FAULTS) as FaultName[]);

export const faultSchema = z
  .strictObject({
    name: z.enum([...lastingFault.options, ...(Object.keys(EVENTS) as EventName[])]),
    /** Limits the fault to nodes and resources whose name contains this text, as whole words between hyphens. */
    target: z.string().min(1).optional(),
    /** The fault is lifted once it has struck this many times. */
    times: z.int().min(1).optional(),
    seconds: z.number().positive().max(86_400).optional(),
    step: z.enum(JOIN_STEPS).optional(),
  })
  .superRefine((fault, context) => {
    for (const [option, names] of Object.entries(TAKEN_BY)) {
      if (fault[option as keyof typeof TAKEN_BY] !== undefined && !names.includes(fault.name))
        context.addIssue({ code: 'custom', path: [option], message: `${fault.name} does not take it` });
    }
  });

export type Fault = z.infer<typeof faultSchema>;

export function isEvent(name: string): name is EventName {
  return Object.hasOwn(EVENTS, name);
}

export function isAimedAt({ target }: Fault, subject: string): boolean {
  return target === undefined || `-${subject}-`.includes(`-${target}-`);
}

/** The faults in force. */
export class Faults {
  private readonly addedAt = new WeakMap<Fault, Date>();

  constructor(readonly inForce: Fault[] = []) {}

  add(fault: Fault): void {
    const added = { ...fault };
    this.inForce.push(added);
    this.addedAt.set(added, new Date());
  }

  /** When a fault in force began. That is unknown for one from before the simulator's restart. */
  beginningOf(fault: Fault): Date | undefined {
    return this.addedAt.get(fault);
  }

  /** Lifts the faults with this name, or all faults if no name is given. */
  lift(name?: FaultName): void {
    const kept = this.inForce.filter((fault) => name !== undefined && fault.name !== name);
    this.inForce.splice(0, Infinity, ...kept);
  }

  /** Finds a fault in force without using it up. For lasting conditions, such as a kubelet that is down. */
  on(name: FaultName, subject: string): Fault | undefined {
    return this.inForce.find((fault) => fault.name === name && isAimedAt(fault, subject));
  }

  /** Finds a fault in force and uses up one of its `times`. For faults that hit single requests or steps. */
  strike(name: FaultName, subject: string): Fault | undefined {
    const fault = this.on(name, subject);
    if (!fault) return undefined;

    if (fault.times !== undefined && --fault.times === 0) this.inForce.splice(this.inForce.indexOf(fault), 1);
    return fault;
  }
}
