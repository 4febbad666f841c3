import { Context } from '@temporalio/activity';
import pLimit from 'p-limit';
import type { BatchActivities, Member } from '../core/batch.js';
import { statusOf } from '../core/report.js';
import { stateOf } from '../core/state.js';
import { startRun } from '../history/launch.js';
import { entriesOf, logOf } from '../history/lineage.js';
import { describe, isOpen, runIdOf } from '../history/live.js';
import { RunReader } from '../history/reader.js';
import { isSealed } from './jobs.js';

export const launchMember: BatchActivities['launchMember'] = async ({ batch, item, agent, steps, usd, needsPrice }) => {
  const { client, info } = Context.current();
  const earlier = await describe(client, item.id);
  if (earlier && isOpen(earlier)) return;
  const start = earlier ? { from: { id: item.id, execution: runIdOf(earlier) } } : { agent, prompt: item.prompt };
  const input = { ...start, batch, needsPrice, allowance: { usd }, ...(steps && { budget: { steps } }) };
  await startRun(client, info.taskQueue, item.id, input);
};

export const surveyMembers: BatchActivities['surveyMembers'] = async (ids) => ({
  members: await pLimit(8).map(ids, memberOf),
  sealed: isSealed(),
});

async function memberOf(id: string): Promise<Member> {
  const reader = new RunReader(Context.current().client, id);
  if (!(await describe(reader.client, id))) return { status: 'queued', usd: 0 };
  const { current, ending } = await reader.snapshot();
  const state = stateOf(entriesOf(logOf(await reader.lineage(current, Infinity))));
  return { status: statusOf(state, ending), usd: state.spend.usd };
}
