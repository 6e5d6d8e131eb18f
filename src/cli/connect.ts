import type { Slipway } from '../client';

/** Loads the client only now, so that help and `validate` start quickly. */
export async function withSlipway<T>(use: (slipway: Slipway) => Promise<T>): Promise<T> {
  const { Slipway } = await import('../client/index.js');
  const slipway = await Slipway.connect();
  try {
    return await use(slipway);
  } finally {
    await slipway.close();
  }
}
