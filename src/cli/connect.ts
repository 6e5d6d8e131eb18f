import type { Slipway } from '../client';

/** Loads the client only now, so that help and `validate` start quickly. */
export async function withSlipway(use: (slipway: Slipway) => Promise<void>): Promise<void> {
  const { Slipway } = await import('../client/index.js');
  const slipway = await Slipway.connect();
  try {
    await use(slipway);
  } finally {
    await slipway.close();
  }
}
