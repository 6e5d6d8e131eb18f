const path = require('node:path');
const { default: Sequencer } = require('@jest/test-sequencer');

const LONGEST_FIRST = [
  'points-upgrade-spare-first',
  'points-upgrade-delete-first',
  'points-upgrade-lone-master',
  'points-restore',
  'points-apply',
  'points-create',
  'points-masters',
  'shared',
  'causes',
  'fault-sample',
  'life',
  'masters',
  'agents',
  'cli',
  'rollouts',
  'operations',
  'dev',
];

/** On a fresh clone jest goes by a file's size, and would begin the longest last. */
module.exports = class extends Sequencer {
  sort(tests) {
    const rank = (test) => LONGEST_FIRST.indexOf(path.basename(test.path, '.test.ts')) + 1 || Infinity;
    return super.sort(tests).sort((a, b) => rank(a) - rank(b) || 0);
  }
};
