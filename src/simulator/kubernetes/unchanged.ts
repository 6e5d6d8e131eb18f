/**
 * Lets a controller skip an object on which it would do nothing. Objects and indexed lists are replaced when they
 * change, so their identity is enough.
 */
export class Unchanged {
  private readonly inputs = new WeakMap<object, unknown[]>();

  /** Whether the last call for this very object had the same inputs. */
  since(object: object, ...inputs: unknown[]): boolean {
    const last = this.inputs.get(object);
    if (last?.every((input, index) => input === inputs[index])) return true;
    this.inputs.set(object, inputs);
    return false;
  }
}
