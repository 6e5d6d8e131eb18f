module.exports = {
  roots: ['<rootDir>/test/unit', '<rootDir>/test/scenarios', '<rootDir>/test/histories'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.[jt]s$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  // These packages ship as ES modules only.
  transformIgnorePatterns: [
    '/node_modules/(?!(@kubernetes/client-node|openid-client|oauth4webapi|jose|age-encryption|@noble|@scure)/)',
  ],
  globalSetup: '<rootDir>/test/support/global-setup.ts',
  setupFiles: ['<rootDir>/test/support/network-guard.js'],
  // Looking up a global is slow in jest's sandbox. This saves a sixth of a scenario's time.
  // Date is not among them, as fake timers could then not replace it.
  sandboxInjectedGlobals: [
    'Object',
    'Array',
    'JSON',
    'Math',
    'Number',
    'String',
    'Error',
    'Uint8Array',
    'ArrayBuffer',
    'RegExp',
  ],
  testSequencer: '<rootDir>/test/support/sequencer.js',
  testTimeout: 120_000,
  // A scenario also waits, so it takes three to keep two cores busy.
  maxWorkers: 3,
};
