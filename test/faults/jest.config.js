const base = require('../../jest.config');

module.exports = { ...base, rootDir: '../..', roots: ['<rootDir>/test/faults'], testTimeout: 3_600_000 };
