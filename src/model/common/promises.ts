/** Waits for every promise to settle, and then throws the first failure. */
export async function allEnded(work: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}
