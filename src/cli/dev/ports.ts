import { once } from 'node:events';
import { createServer } from 'node:net';
import { messageOf, SlipwayError } from '../../model/errors';

/** Temporal would otherwise fail without a reason, or seem to start because another server answers. */
export async function assertFree(port: number, purpose: string, remedy: string): Promise<void> {
  const probe = createServer();
  try {
    await once(probe.listen(port, '127.0.0.1'), 'listening');
  } catch (error) {
    const why =
      (error as NodeJS.ErrnoException).code === 'EADDRINUSE'
        ? 'is taken'
        : `cannot be used: ${messageOf(error)}`;
    throw new SlipwayError('Failed', `Port ${port}, for ${purpose}, ${why}. ${remedy}`);
  }
  await once(probe.close(), 'close');
}
