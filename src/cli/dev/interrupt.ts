/** Resolves at the first signal to stop. Later ones are ignored, so that they cannot cut the clean-up short. */
export function interrupted(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
}
