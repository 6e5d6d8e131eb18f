import { setHandler } from '@temporalio/workflow';
import type { SignalDefinition } from '@temporalio/workflow';
import { UNDECODABLE } from '../../model/operation/handler-names';

/** Returns a function that sets a signal's handler. A signal whose input cannot be decoded only leaves a notice. */
export function signalHandlers(
  showNotice: (notice: string) => void,
): (signal: SignalDefinition<[unknown?]>, description: string, handle: (input: unknown) => void) => void {
  return (signal, description, handle) =>
    setHandler(
      signal,
      (...args) => {
        if (args.includes(UNDECODABLE)) showNotice(`${signal.name} was ignored: its input is not JSON.`);
        else handle(args[0]);
      },
      { description },
    );
}
