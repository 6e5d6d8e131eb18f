import { blockedGate, closed, pauseGate } from '../../src/model/gate';

const step = (action, extra = {}) => ({ action, pool: 'web', node: 'n1', ...extra });

it.each([
  [step('create'), false],
  [step('delete'), false],
  [step('discard'), false],
  [step('validate'), true],
  [step('create', { urgent: true }), true],
])('a pause lets %j through: %s', (planned, open) => {
  expect(pauseGate(true)(planned) === 'open').toBe(open);
  expect(pauseGate(false)(planned)).toBe('open');
});

it.each([
  [step('delete'), false],
  [step('delete', { node: 'stuck' }), true],
  [step('delete', { debris: true }), true],
  [step('create'), true],
])('a block lets %j through: %s', (planned, open) => {
  expect(blockedGate(closed('Stuck.', 'Mend it.'), ['stuck'])(planned) === 'open').toBe(open);
  expect(blockedGate(undefined, [])(planned)).toBe('open');
});
