/** How a page's id for a chat leads to its run, and back. */
import { createHash } from 'node:crypto';
import type { RunSummary } from '../../client/index.js';
import { type Labels, labelsProblem } from '../../log/labels.js';
import type { Caller } from '../caller.js';
import type { Services } from '../services.js';

/** Holds the page's id, which the run's id does not give back. */
const ID_LABEL = 'longhaul.chat';
const RUN_ID = /^chat-[\da-f]{32}$/;

export const digest = (value: unknown): string =>
  createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 32);

const sorted = (labels: Labels) => Object.entries(labels).toSorted(([a], [b]) => (a < b ? -1 : 1));
const agentName = ({ agent }: Services) => (typeof agent === 'object' ? agent.name : agent);

const toRunId = (services: Services, { labels }: Caller, chatId: string) =>
  `chat-${digest([agentName(services), sorted(labels), chatId])}`;

/** The caller's labels, and the chat's id if a label can hold it. */
export function toLabels({ labels }: Caller, chatId: string): Labels {
  const withId = { [ID_LABEL]: chatId, ...labels };
  return labelsProblem(withId) ? labels : withId;
}

/** The id that opens this run, if it is a chat of this caller. One without the label goes by its run's id. */
export function toChatId(services: Services, caller: Caller, run: RunSummary): string | undefined {
  const chatId = run.labels?.[ID_LABEL];
  if (chatId !== undefined) return toRunId(services, caller, chatId) === run.id ? chatId : undefined;
  const isOwn = !!run.labels && digest(sorted(run.labels)) === digest(sorted(caller.labels));
  const isThisAgent = !run.agent || run.agent === (agentName(services) ?? run.agent);
  return RUN_ID.test(run.id) && isOwn && isThisAgent && !run.isExperiment ? run.id : undefined;
}

export async function findRunId(services: Services, caller: Caller, chatId: string): Promise<string> {
  const run = RUN_ID.test(chatId) && (await services.client.find(chatId));
  return run && toChatId(services, caller, run) === chatId ? chatId : toRunId(services, caller, chatId);
}
