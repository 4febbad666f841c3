import Anthropic from '@anthropic-ai/sdk';
import { DBOS } from '@dbos-inc/dbos-sdk';
import pg from 'pg';
import { sdkLoop } from '../contenders/sdk-loop.js';
import { readPage } from '../harness/job.js';
import { serve } from '../harness/rpc.js';

const anthropic = new Anthropic();
const ask = (request) => DBOS.runStep(() => anthropic.messages.create(request), { name: 'model' });
const runTool = (input) => DBOS.runStep(async () => readPage(input), { name: 'tool' });
const agent = DBOS.registerWorkflow((prompt) => sdkLoop(prompt, ask, runTool), { name: 'agent' });

DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.env.DATABASE_URL, logLevel: 'error' });
await DBOS.launch();

const database = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const STORED_BYTES = 'SELECT sum(octet_length(output)) AS bytes FROM dbos.operation_outputs WHERE workflow_uuid = $1';

serve({
  run: (jobs) => Promise.all(jobs.map(({ id, prompt }) => DBOS.withNextWorkflowID(id, () => agent(prompt)))),
  storedBytes: async ({ id }) => Number((await database.query(STORED_BYTES, [id])).rows[0].bytes),
});
