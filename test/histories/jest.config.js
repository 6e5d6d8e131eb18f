module.exports = {
  ...require('../../jest.config'),
  rootDir: '../..',
  roots: ['<rootDir>/test/histories'],
  testMatch: ['**/record.ts'],
  testTimeout: 900_000,
};
