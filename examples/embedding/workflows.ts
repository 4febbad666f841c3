// The application's own workflows. The plugin bundles longhaul's beside them.
import { executeChild, proxyActivities } from '@temporalio/workflow';
import { agentRun } from 'longhaul/workflow';
import type * as activities from './activities.js';

const { postReply } = proxyActivities<typeof activities>({ startToCloseTimeout: '1 minute' });

export function acknowledgeTicket(ticket: string): Promise<string> {
  return postReply(ticket, 'We are looking into it.');
}

export async function answerTicket(ticket: string, question: string): Promise<string> {
  const { text } = await executeChild(agentRun, {
    // The run's id, for `longhaul show` and `longhaul approve`.
    workflowId: `${ticket}-answer`,
    args: [{ agent: 'support', prompt: question, budget: { usd: 1 } }],
    // Temporal's default would terminate the run, and cut its calls off, when this workflow ends.
    parentClosePolicy: 'REQUEST_CANCEL',
  });
  return postReply(ticket, text);
}
