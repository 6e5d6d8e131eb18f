import { byHand } from '../test/lab/by-hand';
import { startOwnWorld } from '../test/lab/own-world';
import { NEW, NEWEST, OLD, OLDEST } from '../test/scenarios/shared/world';
import { budget, deployment } from '../test/support/workloads';
import { median, secondsOf } from './measures';
import { row, Row } from './rows';
import { eachSeed } from './seeds';

// Times kubeadm's own upgrade guide and Slipway's upgrade in place, on the same real hosts of the lab.

const hostsOf = (pool: string, count: number, first: number) =>
  Array.from({ length: count }, (_, index) => ({
    name: `race-${pool}-${index + 1}`,
    address: `10.20.${1 + (index % 2)}.${first + index}`,
    suite: 'bookworm',
  }));
const MASTERS = hostsOf('master', 3, 11);
const AGENTS = hostsOf('web', 6, 21);
const BALANCER = '10.20.0.4';

const CONTENDERS = ['guide', 'oneAtATime', 'halfAtATime'] as const;
type Seconds = Record<(typeof CONTENDERS)[number], number>;

type World = Awaited<ReturnType<typeof startOwnWorld>>;
type Owner = ReturnType<typeof byHand>;

async function build(world: World, owner: Owner): Promise<void> {
  world.nodes = [...MASTERS, ...AGENTS].map(({ name }) => name);
  await owner.step('own-gateway-0', ['balance', ...MASTERS.map(({ address }) => address)]);
  const configuration = {
    controlPlaneEndpoint: `${BALANCER}:6443`,
    networking: { podSubnet: '10.244.0.0/16' },
  };
  await owner.build({ source: 'binaries', version: OLDEST, configuration });
  const list = {
    apiVersion: 'v1',
    kind: 'List',
    items: [deployment('web', AGENTS.length), budget('web', 'web')],
  };
  await owner.kubectl(`create --filename - <<'END'\n${JSON.stringify(list)}\nEND`);
}

/** The takeover and the release are not timed. */
async function upgradeWithSlipway(
  world: World,
  owner: Owner,
  version: string,
  maxUnavailable: string,
): Promise<number> {
  const run = async (...args: string[]): Promise<void> => {
    const { code, stdout, stderr } = await world.cli(...args, '--exit-if-blocked');
    process.stderr.write(stdout + stderr);
    if (code !== 0) throw new Error(`slipway ${args.join(' ')} ended with ${code}.`);
  };
  await owner.discover('race');
  await run('adopt', '-f', world.file);
  const seconds = await secondsOf(async () => {
    await run('upgrade', 'race', '--to', version, '--soak', '0s', '--max-unavailable', maxUnavailable);
    await owner.allReady();
  });
  await run('release', 'race', '--yes');
  return seconds;
}

/** One cluster goes up three minors, each by another contender. The seed says who begins. */
async function race(seed: number): Promise<Seconds> {
  const world = await startOwnWorld('race', [...MASTERS, ...AGENTS], {});
  const owner = byHand(world);
  const seconds = { guide: NaN, oneAtATime: NaN, halfAtATime: NaN };
  try {
    await build(world, owner);
    for (const [turn, version] of [OLD, NEW, NEWEST].entries()) {
      const contender = CONTENDERS[(seed + turn) % CONTENDERS.length] ?? 'guide';
      // Each contender finds a pod on every agent.
      await owner.kubectl('delete pods --selector app=web');
      await owner.kubectl('rollout status deployment/web');
      seconds[contender] = await (contender === 'guide'
        ? secondsOf(() => owner.upgrade('binaries', version))
        : upgradeWithSlipway(world, owner, version, contender === 'oneAtATime' ? '1' : '50%'));
      console.error(`${contender}, to ${version}: ${Math.round(seconds[contender])} s`);
    }
    return seconds;
  } finally {
    await world.stop();
  }
}

export async function inPlace(): Promise<Row[]> {
  process.env.SLIPWAY_TEST_LAB = '1';
  const races = await eachSeed('in place', race);
  const [guide = NaN, one = NaN, half = NaN] = CONTENDERS.map((name) =>
    median(races.map((each) => each[name])),
  );
  return [
    row("kubeadm's guide in the lab, s", guide),
    row('in place, one at a time, s', one),
    row('guide / one at a time', guide / one, ['>=', 1]),
    row('in place, half at a time, s', half),
    row('guide / half at a time', guide / half, ['>=', 1.3]),
  ];
}
