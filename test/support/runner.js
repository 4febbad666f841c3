import circus from 'jest-circus/runner';

/** Jest refuses `import()` once any test has ended, though others of `test.concurrent` still run and load modules. */
export default function run(globalConfig, config, environment, runtime, ...rest) {
  runtime.leaveTestCode = () => undefined;
  return circus.default(globalConfig, config, environment, runtime, ...rest);
}
