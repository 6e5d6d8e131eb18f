import { median, secondsOf } from './measures';
import { snapshotOf, withRig } from './rig';
import { type Row, row } from './rows';
import { eachSeed } from './seeds';
import { NO_STEP_TIMES } from './times';
import { addWorkloads } from './workloads';

const NODES = 1000;
const CLUSTERS = 500;

/** Each seed is one more call. None of these has step times. */
export async function status(): Promise<Row[]> {
  const shape = { masters: 3, pools: [NODES - 4], podNetwork: 'addon' as const };
  const seconds = await withRig({ pace: NO_STEP_TIMES, from: { shape }, isChecked: false }, async (rig) => {
    await rig.create('c0');
    await addWorkloads(rig.simulator);
    return eachSeed('status', () =>
      secondsOf(async () => {
        const { state, nodes } = await rig.slipway.status('c0');
        if (state !== 'Nominal' || nodes.length !== NODES)
          throw new Error(`It shows ${nodes.length} nodes, and ${state}.`);
      }),
    );
  });
  return [row('status of 1,000 nodes, by the clock, s', median(seconds), ['<=', 3])];
}

/** A list reads only records, so these are copies of one cluster's. */
export async function list(): Promise<Row[]> {
  const one = await snapshotOf({ masters: 1, pools: [1] });
  const records = one.records.flatMap((record) =>
    Array.from({ length: CLUSTERS }, (_, index) => ({
      ...record,
      spec: { ...record.spec, name: `c${index}` },
    })),
  );
  const seconds = await withRig({ pace: NO_STEP_TIMES, from: { ...one, records } }, async ({ slipway }) => {
    const listAll = async (): Promise<void> => {
      const { length } = await slipway.list();
      if (length !== CLUSTERS) throw new Error(`It shows ${length} clusters.`);
    };
    return eachSeed('list', () => secondsOf(listAll));
  });
  return [row('list of 500 clusters, by the clock, s', median(seconds), ['<=', 2])];
}
