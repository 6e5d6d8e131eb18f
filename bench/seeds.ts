import pLimit from 'p-limit';

const SEEDS = process.env.SLIPWAY_BENCH_SEEDS?.split(',').map(Number) ?? [1, 2, 3];

/** Runs once for each seed, and says on standard error what each gave. */
export function eachSeed<T>(
  title: string,
  run: (seed: number) => Promise<T>,
  { sideBySide = false, once = false } = {},
): Promise<T[]> {
  const limit = pLimit(sideBySide ? SEEDS.length : 1);
  const rounded = (_key: string, value: unknown): unknown =>
    typeof value === 'number' ? Number(value.toFixed(2)) : value;
  return Promise.all(
    SEEDS.slice(0, once ? 1 : undefined).map((seed) =>
      limit(async () => {
        const result = await run(seed);
        console.error(`${title}, seed ${seed}: ${JSON.stringify(result, rounded)}`);
        return result;
      }),
    ),
  );
}
