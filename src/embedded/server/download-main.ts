// The SDK downloads the Temporal CLI only as a step of starting a test server.
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { errorMessage } from '../../common/errors.js';

const [downloadDir, version] = process.argv.slice(2);
try {
  const executable = { type: 'cached-download', downloadDir, version } as const;
  await (await TestWorkflowEnvironment.createLocal({ server: { executable } })).teardown();
} catch (error) {
  console.error(errorMessage(error));
  process.exit(1);
}
