const base = require('../../jest.config');

module.exports = { ...base, rootDir: '../..', roots: ['<rootDir>/test/conformance'], verbose: true };
