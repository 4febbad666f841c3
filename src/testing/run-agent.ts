import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import type { Client } from '@temporalio/client';
import { Agent as Dispatcher, fetch } from 'undici';
import type { Agent } from '../agent/agent.js';
import { isNamed } from '../agent/errors.js';
import { AGENT } from '../agent/reference.js';
import { awaitEndHook } from '../client/end-hook.js';
import type { RunHandle } from '../client/index.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { checkArgument, checkOptions, is, type Shape } from '../common/options.js';
import type { When } from '../common/time.js';
import { describe, isOpen } from '../history/live.js';
import type { Prompt } from '../log/content.js';
import type { Approval, AwaitedCall, RunReport } from '../log/report.js';
import type { Reply, Script } from './script.js';
import { startScriptedModel } from './scripted-model.js';
import { type Guard, standIn, withoutWaits } from './stand-in.js';
import { withWorker } from './worker.js';

type Verdict = boolean | { input: unknown } | undefined;

export interface RunAgentOptions<Context = unknown> {
  /** The model's replies, to the agent and its sub-agents alike. A list must have one for each request. */
  script: Script | readonly (Reply | Script)[];
  /** The run's context. */
  context?: Context;
  /** With one, requests go in the scripted model's message batches, which end at once. */
  deadline?: When;
  /** Decides each approval. `{ input }` approves with another input, and `undefined` leaves it waiting. */
  approve?: Verdict | ((approval: Approval) => Verdict | Promise<Verdict>);
  /** Gives each external call its result. `undefined` leaves it waiting, and a thrown `ToolError` is an error result. */
  answer?: string | object | ((call: AwaitedCall) => unknown);
}

type Person = Pick<RunAgentOptions, 'approve' | 'answer'>;

const replies = is.either(is.function, is.listOf(is.anything));

const OPTIONS: Shape<RunAgentOptions> = {
  script: is.required({ ...replies, expected: "the model's replies, as in [[text('Hello')]]" }),
  context: is.anything,
  deadline: is.when,
  approve: is.either(is.boolean, is.function, is.options<{ input: unknown }>({ input: is.required(is.anything) })),
  answer: is.anything,
};

export async function runScripted(agent: Agent, prompt: Prompt, options: RunAgentOptions): Promise<RunReport> {
  checkArgument('runAgent()', 'the agent', agent, is.required(AGENT));
  checkOptions('runAgent()', options, OPTIONS);
  const broken = new AbortController();
  const guard: Guard =
    (work) =>
    async (...args) => {
      try {
        return await work(...args);
      } catch (error) {
        broken.abort(error);
        throw error;
      }
    };
  const model = await startScriptedModel(guard(withoutWaits(options.script)));
  // With its own way to the network, the model is out of reach of proxy settings and of a test that mocks `fetch`.
  const dispatcher = new Dispatcher();
  const network = { fetch, fetchOptions: { dispatcher } } as object;
  try {
    const client = new Anthropic({ baseURL: model.url, apiKey: 'scripted', authToken: null, ...network });
    const report = await withWorker(standIn(agent, client, guard), async (longhaul) => {
      const run = await longhaul.start(agent.name, prompt, { context: options.context, deadline: options.deadline });
      const last = await attend(run, longhaul.temporal, options, broken.signal);
      const description = await describe(longhaul.temporal, run.id);
      await awaitEndHook(longhaul.temporal, description, { graceMs: Infinity, signal: broken.signal });
      return last;
    }).finally(() => broken.signal.throwIfAborted());
    const refusal = report.error?.type === 'BadRequest' && model.refusals.at(-1);
    if (refusal) throw new UsageError(`The scripted model refused a request, as the API would: ${refusal}`);
    return report;
  } finally {
    await Promise.all([model.close(), dispatcher.destroy()]);
  }
}

/** Stands in for people and outside systems, until the run ends or waits for something that the test does not give. */
async function attend(run: RunHandle, temporal: Client, person: Person, signal: AbortSignal): Promise<RunReport> {
  const asked = new Set<string>();
  // A call can wait twice, as for an approval and then for its answer, so the whole wait is the key.
  const isNew = (wait: Approval | AwaitedCall) => !asked.has(JSON.stringify(wait));
  for (;;) {
    const first = await run.wait({ signal });
    if (first.status !== 'waiting') return first;
    // Hooks and other calls may still be at work, and a test would see their effects only sometimes.
    while (!(await isAtRest(temporal, run.id))) await sleep(10, undefined, { signal });
    const report = await run.report();
    const approval = report.approvals.find(isNew);
    const call = approval ? undefined : report.awaiting.find(isNew);
    if (approval ?? call) asked.add(JSON.stringify(approval ?? call));
    if (approval) await decide(run, approval, person);
    else if (call) await give(run, call, person);
    else if (report.status !== 'running') return report;
  }
}

async function decide(run: RunHandle, approval: Approval, { approve }: Person): Promise<void> {
  if (approval.problem) throw new UsageError(`The input that approve gave cannot be used: ${approval.problem}`);
  const verdict = typeof approve === 'function' ? await approve(approval) : approve;
  if (verdict === undefined) return;
  if (verdict === false) await run.reject(approval.callId, undefined, { by: 'test' });
  else if (verdict === true || 'input' in Object(verdict)) {
    await run.approve(approval.callId, { ...Object(verdict), by: 'test' });
  } else throw new UsageError(`approve gave ${JSON.stringify(verdict)}. Give true, false or { input }.`);
}

async function give(run: RunHandle, call: AwaitedCall, { answer }: Person): Promise<void> {
  let result: unknown;
  let isError = false;
  try {
    result = typeof answer === 'function' ? await answer(call) : answer;
  } catch (error) {
    if (!isNamed(error, 'ToolError')) throw error;
    [result, isError] = [errorMessage(error), true];
  }
  if (result !== undefined) await run.answer(call.callId, result, { isError });
}

/** Whether nothing is at work in the run or its sub-agents. */
async function isAtRest(temporal: Client, id: string): Promise<boolean> {
  const before = await describe(temporal, id);
  if (!before || !isOpen(before)) return !id.includes('/');
  if (before.pendingWorkflowTask || before.pendingActivities?.length) return false;
  for (const child of before.pendingChildren ?? []) {
    if (!(await isAtRest(temporal, child.workflowId ?? ''))) return false;
  }
  const length = (description?: typeof before) => String(description?.workflowExecutionInfo?.historyLength);
  return length(await describe(temporal, id)) === length(before);
}
