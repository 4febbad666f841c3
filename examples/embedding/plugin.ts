// One worker serves a workflow of the application's and a run of an agent.
import { randomUUID } from 'node:crypto';
import { connect } from 'longhaul/client';
import { connection, taskQueue, temporal, worker } from './application.js';
import type { acknowledgeTicket } from './workflows.js';

const ticket = `ticket-${randomUUID()}`;
const longhaul = await connect({ client: temporal, taskQueue });

await worker.runUntil(async () => {
  const options = { taskQueue, workflowId: ticket };
  console.log(
    await temporal.workflow.execute<typeof acknowledgeTicket>('acknowledgeTicket', { ...options, args: [ticket] }),
  );

  const run = await longhaul.start('support', 'Where is order A-17?');
  const report = await run.wait();
  console.log(report.text ?? report.error?.message);
});

await longhaul.close();
await connection.close();
