import fc from 'fast-check';
import { withPartsRestored, withPartsShared } from '../../src/model/cluster/shared-parts';

const template = { size: 'Standard_D4s_v5', diskGb: 64, image: {}, script: 'x'.repeat(10_000) };
const pools = Array.from({ length: 100 }, (_, diskGb) => ({ template: { ...template, diskGb } }));
const carried = (value) => JSON.parse(JSON.stringify(value));

it('stores what templates share once, and gives back every value as it was', () => {
  fc.assert(
    fc.property(fc.jsonValue(), (settings) => {
      const record = carried({ pools, settings, again: settings });
      const stored = carried(withPartsShared(record));
      expect(JSON.stringify(stored).length).toBeLessThan(40_000);
      expect(JSON.stringify(withPartsRestored(stored))).toBe(JSON.stringify(record));
    }),
    { seed: 1, numRuns: 30 },
  );
});

it.each([
  ['a small record', { pools: pools.slice(0, 3) }],
  ['a large result, which has no template', { nodes: Array(100).fill({ name: 'x'.repeat(10_000) }) }],
  ['settings that look like a reference', { pools, settings: { $slipwayPart: 0 } }],
])('leaves %s as it is', (_what, value) => {
  expect(withPartsRestored(withPartsShared(value))).toBe(value);
});
