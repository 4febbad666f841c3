import { ApplicationFailure, Context } from '@temporalio/activity';
import { type Agent, agentsByName } from '../agents/agent.js';
import type { BatchActivities } from '../core/batch.js';
import { messageOf } from '../core/errors.js';
import type { Asked } from '../core/log.js';
import { type Activities, activityType, SEALED_MESSAGE } from '../core/protocol.js';
import { Carrier } from './carry.js';
import { Clients } from './clients.js';
import { executionOf, isSealed, Jobs } from './jobs.js';
import { Logs } from './logs.js';
import { launchMember, surveyMembers } from './members.js';
import { Model } from './model.js';
import { Opener } from './open-run.js';
import { errorResultOf, resultOf } from './results.js';
import { sanitise } from './secrets.js';
import { within } from './tool-body.js';
import { Tools } from './tools.js';

interface ActivityOptions {
  agents: readonly Agent[];
  /** Requests to models that this worker has open at one time. Default 100. */
  maxModelRequests?: number;
}

export function createActivities(options: ActivityOptions): object {
  const agents = agentsByName(options.agents);
  const logs = new Logs();
  const jobs = new Jobs(logs);
  const clients = new Clients();
  const carrier = new Carrier();
  const opener = new Opener(agents, clients);
  const model = new Model(agents, clients, logs, options.maxModelRequests ?? 100);
  const tools = new Tools(agents, jobs);

  const activities: Activities & BatchActivities = {
    carry: ({ from, page }) => jobs.run(() => carrier.page(from, page)),
    openRun: (task) => jobs.run(() => opener.open(task)),
    askModel: (task) => jobs.run((job) => model.ask(task, job)),
    summarise: (task) => jobs.run((job) => model.summarise(task, job)),
    runTool: (task) => tools.run(task),
    settleCall: ({ text, isError, interrupted, repeat, ...task }) =>
      jobs.run(() => (isError ? errorResultOf(task, text, { interrupted, repeat }) : resultOf(task, text))),
    requestApproval: ({ asked, agent }) =>
      beating(() => notify(agent ? [agent, asked.via?.agent].map((name) => agents.get(name ?? '')) : [], asked)),
    launchMember: (task) => beating(() => launchMember(task)),
    surveyMembers: (ids) => beating(() => surveyMembers(ids)),
  };
  return Object.fromEntries(Object.entries(activities).map(([name, activity]) => [activityType(name), activity]));
}

/** The hook is the top agent's, or else that of the sub-agent whose call it is. */
async function notify(agents: (Agent | undefined)[], { callId, tool, input }: Asked): Promise<void> {
  const agent = agents.find((each) => each?.onApproval !== undefined);
  try {
    const request = { runId: executionOf().id, callId, tool, input };
    await within(60_000, () => agent?.onApproval?.(request), Context.current().cancellationSignal);
  } catch (error) {
    const message = isSealed() ? SEALED_MESSAGE : sanitise(`onApproval failed: ${messageOf(error)}`);
    throw ApplicationFailure.create({ message, nextRetryDelay: 1000 * 2 ** Context.current().info.attempt });
  }
}

async function beating<T>(work: () => Promise<T>): Promise<T> {
  const timer = setInterval(Context.current().heartbeat, 1000);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}
