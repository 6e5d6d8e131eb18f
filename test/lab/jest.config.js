const process = require('node:process');
const base = require('../../jest.config');

process.env.SLIPWAY_TEST_LAB = '1';

module.exports = {
  ...base,
  rootDir: '../..',
  roots: ['<rootDir>/test/lab'],
  // There is one lab on a machine.
  maxWorkers: 1,
  testTimeout: 30 * 60_000,
  verbose: true,
};
