import { whyNoGuest } from '../../src/model/changes/guests';
import { scaleInput } from '../../src/model/changes/requests';
import { scaledSpec, scaleHazards, scalingFor, settled, withdrawn } from '../../src/model/changes/scale';

import { node, oldNodes, planFor, poolGoal, SCALE } from './planner-fixtures';
import { clusterAt, nodesOf } from './rollout-plan-fixtures';

const record = clusterAt('1.32.3', [{ name: 'web', count: 3 }]);
const scaling = (input, from = record, nodes = nodesOf(record)) =>
  scalingFor(from, scaleInput.parse({ name: 'c', ...input }), { nodes });
const begun = (input) => ({
  ...record,
  scaling: scaling(input),
  spec: scaledSpec(record, scaling(input), input.size),
});

describe('a scale', () => {
  it.each([
    [{ count: 5 }, { web: { from: 3, to: 5 } }, true],
    [{ by: -2 }, { web: { from: 3, to: 1 } }, true],
    [{ pool: 'master', by: 2 }, { master: { from: 3, to: 5 } }, false],
    [{ remove: ['c-web-1-1', 'c-web-1-2', 'c-web-1-1'] }, { web: { from: 3, to: 1 } }, true],
    [{ pool: 'gpu', by: 2, size: 'gpu>=1' }, { gpu: { from: 0, to: 2 } }, false],
  ])('for %j has the counts %j, and may be a guest: %s', (input, counts, mayBeGuest) => {
    expect([scaling(input).counts, whyNoGuest(record, { scale: input }) === undefined]).toEqual([
      counts,
      mayBeGuest,
    ]);
    expect(scaling(input, begun(input)).counts).toEqual(counts);
  });

  it("does not take a node off its pool's count again when a terminated scale had", () => {
    expect(scaling({ remove: ['c-web-1-1', 'c-web-1-2'] }, begun({ remove: ['c-web-1-1'] })).counts).toEqual({
      web: { from: 3, to: 1 },
    });
  });

  it('removes only the named one of a node and its spare', () => {
    const nodes = [...nodesOf(record), node('web', 101, { replaces: 'c-web-1-1' })];
    const countAfter = (...remove) => scaling({ remove }, record, nodes).counts.web.to;
    expect([
      countAfter('c-web-1-1'),
      countAfter('c-web-1-101'),
      countAfter('c-web-1-1', 'c-web-1-101'),
    ]).toEqual([3, 3, 2]);
  });

  it('does not remove the node that a terminated scale had named', () => {
    const terminated = begun({ remove: ['c-web-1-1'] });
    expect(scaling({ remove: ['c-web-1-2'] }, terminated)).toMatchObject({
      remove: ['c-web-1-2'],
      counts: { web: { from: 3, to: 2 } },
    });
    expect(scaling({ count: 3 }, terminated).remove).toBeUndefined();
  });

  it('by a number is refused while the pool has more nodes than its record says', () => {
    expect(() => scaling({ by: 1 }, begun({ count: 1 }))).toThrow('slipway scale c --pool web --count N');
  });

  it.each([{ count: 1 }, { count: 9 }, { remove: ['c-web-1-1'] }])(
    'for %j is withdrawn without a look at the cluster',
    (input) => {
      expect(withdrawn(begun(input), scaling(input))).toEqual({ spec: record.spec, scaling: null });
    },
  );

  it.each([
    [{ pool: 'master', count: 1 }, false, 1],
    [{ pool: 'master', count: 5 }, true, 0],
    [{ count: 0 }, false, 0],
    [{ count: 1 }, true, 0],
    [{ count: 0 }, true, 1],
    [{ by: -3 }, true, 1],
    [{ remove: ['c-web-1-1', 'c-web-1-2', 'c-web-1-3'] }, true, 1],
  ])('for %j, with protected: %s, has %i hazards', (input, isProtected, hazards) => {
    const from = { ...record, spec: { ...record.spec, protected: isProtected } };
    expect(scaleHazards(from, scaling(input))).toHaveLength(hazards);
  });

  it.each([
    [{ by: -4 }, 'has 3 nodes, and cannot lose 4'],
    [{ pool: 'master', count: 2 }, 'must be 1, 3 or 5'],
    [{ remove: ['c-master-1-1'] }, 'must be 1, 3 or 5'],
    [{ remove: ['c-gateway-1-1'] }, 'only apply changes its number of gateways'],
    [{ remove: ['other-web-1-1'] }, 'no node other-web-1-1'],
    [{ pool: 'wbe', by: 1 }, 'no pool wbe'],
    [{ pool: 'web', by: 1, size: 'cpu=8' }, 'Name a new pool'],
    [{ count: 500 }, 'room for 400 nodes'],
    [{ count: 1, by: 1 }, 'give one of count, by and remove'],
  ])('is refused for %j', (input, why) => {
    expect(() => begun(input)).toThrow(why);
  });

  it('removes a named node, though an unhealthy one would go first or the pool is short', () => {
    const pools = [poolGoal('web', 2, { templateId: 'old', unwanted: ['c-web-1-1'], maxUnavailable: 1 })];
    const deleted = (nodes) =>
      planFor(pools, nodes, { intent: SCALE }).steps.filter(({ action }) => action === 'delete');
    expect(deleted([...oldNodes('web', 2), node('web', 3, { ready: false })])).toMatchObject([
      { node: 'c-web-1-1' },
    ]);
    const strict = [{ ...pools[0], maxUnavailable: 0 }];
    expect(planFor(strict, oldNodes('web', 2), { intent: SCALE }).steps).toMatchObject([
      { action: 'create', replaces: 'c-web-1-1' },
    ]);
  });

  it.each([
    [5, 4, 3],
    [5, 5, 5],
    [1, 2, 3],
    [1, 1, 1],
  ])('of 3 masters to %i that is cancelled with %i keeps %i', (count, standing, kept) => {
    const input = { pool: 'master', count };
    const { spec } = settled(begun(input), scaling(input), { nodes: oldNodes('master', standing) });
    expect(spec.masters.count).toBe(kept);
  });
});
