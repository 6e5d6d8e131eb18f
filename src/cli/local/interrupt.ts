/** Resolves at the first stop signal. Later signals are ignored, so that they cannot interrupt the cleanup. */
export function interrupted(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
}
