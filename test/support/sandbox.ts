/* oxlint-disable jest/valid-describe-callback, jest/valid-title, jest/expect-expect, jest/no-disabled-tests */
import { describe, test } from '@jest/globals';
import { checkSandbox } from '../../src/tools/sandbox/index.js';

const problem = await checkSandbox({}).catch((error: Error) => error);

/** Where no sandbox works, this skips the tests and says so. With `LONGHAUL_TEST_ALL=1` it fails instead. */
export function describeWithSandbox(name: string, tests: () => void): void {
  if (!problem) return describe(name, tests);
  if (process.env.LONGHAUL_TEST_ALL === '1') return test(name, () => Promise.reject(problem));
  process.stderr.write(`Skipped "${name}". ${problem.message}\n`);
  describe.skip(name, tests);
}
