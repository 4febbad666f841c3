export default {
  roots: ['test', 'examples'],
  testMatch: ['**/*.test.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  moduleNameMapper: {
    // `@temporalio/envconfig` asks for a path that today's SDK has moved. The build maps it too.
    '^@temporalio/common/lib/internal-workflow(/objects-helpers)?$': '@temporalio/common/internal/internal-workflow',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  testRunner: '<rootDir>/test/support/runner.js',
  testTimeout: 120_000,
  // Many tests wait out a timeout, so a third worker has room even on two cores.
  maxWorkers: 3,
};
