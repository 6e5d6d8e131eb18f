module.exports = {
  ...require('../../jest.config'),
  rootDir: '../..',
  roots: [__dirname],
  testTimeout: 600_000,
  verbose: true,
  maxWorkers: 1,
};
