import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { ArmError } from './errors';
import { keyOf } from './ids';
import type { Operation, ProvisioningState, Resource, Store } from './store';

interface Job {
  /** The ID of what it changes. Jobs with one subject run in turn; one without waits for nothing. */
  subject?: string;
  /** Skips the least duration, for a call that Azure answers at once. */
  immediate?: boolean;
  /** Its result is the operation's output. */
  work(operation: Operation): Promise<unknown>;
}

/** Runs long-running operations and settles the provisioning state of the resources that they claim. */
export class Operations {
  private readonly lastBySubject = new Map<string, Promise<void>>();
  private abandoned = false;

  constructor(
    private readonly store: Store,
    private readonly leastMs: number,
  ) {}

  /** `done` never rejects: the outcome is in the operation. */
  start(job: Job): { operation: Operation; done: Promise<void> } {
    const operation: Operation = {
      id: randomUUID(),
      status: 'InProgress',
      startTime: new Date().toISOString(),
    };
    this.store.state.operations[operation.id] = operation;
    const key = keyOf(job.subject ?? operation.id);
    const done = this.run(job, operation, this.lastBySubject.get(key)).then(() => {
      if (this.lastBySubject.get(key) === done) this.lastBySubject.delete(key);
    });
    this.lastBySubject.set(key, done);
    return { operation, done };
  }

  claim(operation: Operation, resources: Resource[], provisioningState: ProvisioningState): void {
    for (const { id } of resources) this.store.update(id, { provisioningState, operation: operation.id });
  }

  claimedBy(operation: Operation): Resource[] {
    return Object.values(this.store.state.resources).filter(
      (resource) => resource.operation === operation.id,
    );
  }

  /** Waits for the operations now under way on the resources in a scope. */
  async drain(scopeId: string): Promise<void> {
    const inScope = [...this.lastBySubject].filter(([key]) => key.startsWith(`${keyOf(scopeId)}/`));
    await Promise.all(inScope.map(([, done]) => done));
  }

  /** Keeps operations that have not begun their work away from the datacenter. */
  abandon(): void {
    this.abandoned = true;
  }

  private async run(job: Job, operation: Operation, predecessor: Promise<void> | undefined): Promise<void> {
    await Promise.all([predecessor, setTimeout(job.immediate ? 0 : this.leastMs, undefined, { ref: false })]);
    if (this.abandoned) return;
    try {
      operation.output = await job.work(operation);
      operation.status = 'Succeeded';
    } catch (error) {
      const { status, body } = ArmError.from(error);
      operation.failure = { status, body };
      operation.status = 'Failed';
    }
    operation.endTime = new Date().toISOString();
    this.claim(operation, this.claimedBy(operation), operation.status);
  }
}
