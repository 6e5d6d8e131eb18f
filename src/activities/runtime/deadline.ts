/** A remote call that was accepted, and then not answered in time. */
export class Unanswered extends Error {
  override readonly name = 'Unanswered';

  constructor(
    message: string,
    readonly remedy: string,
  ) {
    super(message);
  }
}

/** Rejects with `overdue()` after `limitMs`, whether or not `call` heeds the signal that it is given. */
export function withDeadline<T>(
  limitMs: number,
  overdue: () => Error,
  call: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  let timer: NodeJS.Timeout;
  const expired = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => {
      const error = overdue();
      reject(error);
      controller.abort(error);
    }, limitMs);
  });
  return Promise.race([call(controller.signal), expired]).finally(() => clearTimeout(timer));
}
