import { useStage } from '../scenarios/harness/stage';
import { resetAfter } from './resets';

const stage = useStage();

it.each(['create', 'scale-out', 'scale-in', 'upgrade-lone-master', 'apply', 'stop', 'start', 'delete'])(
  'a Reset of a finished %s changes nothing, whatever it goes back to',
  async (operation) => {
    const count = await resetAfter(stage, operation);
    process.stderr.write(`${operation}: ${count} resets changed nothing\n`);
    expect(count).toBeGreaterThan(0);
  },
  600_000,
);
