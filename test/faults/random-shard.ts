import { useStage } from '../scenarios/harness/stage';
import { randomRun } from './random';

const RUNS_IN_SHARD = 50;

/** `SLIPWAY_TEST_SEED` moves all shards on to other seeds. */
export function randomShard(shard) {
  const stage = useStage();
  const first = Number(process.env.SLIPWAY_TEST_SEED ?? 1) + (shard - 1) * RUNS_IN_SHARD;
  const endings = {};
  it.each(Array.from({ length: RUNS_IN_SHARD }, (_, index) => first + index))(
    'random faults break no rule, and the operation converges afterwards (seed %i)',
    async (seed) => {
      const ending = await randomRun(stage, seed);
      endings[ending] = (endings[ending] ?? 0) + 1;
    },
  );
  afterAll(() => void process.stderr.write(`random-${shard}: ${JSON.stringify(endings)}\n`));
}
