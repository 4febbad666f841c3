// Bundling at build time saves every worker start more than a second of webpack.
import { writeFile } from 'node:fs/promises';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { bundlerPlugin, prebuiltBundle, SHORT_STACKS, WORKFLOWS } from '../dist/plugin/bundling.js';

const logger = new DefaultLogger('WARN');
const { code } = await bundleWorkflowCode({
  workflowsPath: WORKFLOWS,
  // Our modules hold no state of their own, so all runs share one copy.
  preloadModules: [SHORT_STACKS, WORKFLOWS],
  plugins: [bundlerPlugin],
  logger,
});
await writeFile(prebuiltBundle().codePath, code);
