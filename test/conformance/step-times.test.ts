import { STEPS } from '../../src/simulator/arm/step-times';
import { readData, report, tally } from './data';

function stepOf({ method, type, http }) {
  if (method === 'POST') return type.split('/').reverse().join(' ');
  return `${method === 'DELETE' ? 'delete' : http === 200 ? 'update' : 'create'} ${type}`;
}

const samples = readData('lro-samples.json').map((sample) => ({
  ...sample,
  step: stepOf(sample),
  seconds: sample.exactS ?? sample.upperS,
}));
const timed = samples.filter(({ seconds }) => seconds !== null);
const rows = Object.entries(STEPS);
const guesses = rows.filter(([, { guess }]) => guess).map(([name]) => name);

afterAll(() =>
  report(
    `Step times: ${rows.length - guesses.length} rows checked against ${timed.filter(({ step }) => step in STEPS).length} samples.`,
    `NOT CHECKED, guesses: ${guesses.join(', ')}`,
    'SKIPPED samples:',
    ...tally(
      samples
        .filter(({ step }) => !(step in STEPS))
        .map(({ step, seconds }) => `${step}: ${seconds === null ? 'no time recorded' : 'not modelled'}`),
    ),
  ),
);

test.each(rows.filter(([, { guess }]) => !guess))('%s takes as long as it did in Azure', (name, step) => {
  const seconds = timed
    .filter(({ step }) => step === name)
    .map(({ seconds }) => seconds)
    .sort((a, b) => a - b);
  const [least, median, most] = step.time;
  expect([least, most]).toEqual([seconds[0], seconds.at(-1)]);
  // The table rounds to whole seconds where it likes.
  expect(median).toBeGreaterThanOrEqual(Math.floor(seconds[Math.floor((seconds.length - 1) / 2)]));
  expect(median).toBeLessThanOrEqual(Math.ceil(seconds[Math.floor(seconds.length / 2)]));

  const own = samples.filter(({ step }) => step === name);
  for (const [ours, recorded] of [
    [step.retryAfter, own.flatMap(({ retryAfter }) => retryAfter ?? [])],
    ...[step.pollRetryAfter, ...(step.backOff ?? [])].map((seconds) => [
      seconds,
      own.flatMap(({ pollRetryAfter }) => pollRetryAfter),
    ]),
  ]) {
    expect(recorded.length ? recorded.map(Number) : [undefined]).toContain(ours);
  }
});

test('no step is guessed, or left out, for which there are samples', () => {
  const unused = timed.map(({ step }) => step).filter((step) => !(step in STEPS) || guesses.includes(step));
  expect(unused.filter((step) => !/extensions/.test(step))).toEqual([]);
});
