// A workflow of the application's runs an agent as its child. See answerTicket in workflows.ts.
import { randomUUID } from 'node:crypto';
import { connection, taskQueue, temporal, worker } from './application.js';
import type { answerTicket } from './workflows.js';

const ticket = `ticket-${randomUUID()}`;
const answered = temporal.workflow.execute<typeof answerTicket>('answerTicket', {
  taskQueue,
  workflowId: ticket,
  args: [ticket, 'Where is order A-17?'],
});
console.log(await worker.runUntil(answered));

await connection.close();
