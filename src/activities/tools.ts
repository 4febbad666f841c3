import { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { Agent } from '../agents/agent.js';
import { type Tool, UNPARSED_INPUT } from '../agents/tool.js';
import { messageOf } from '../core/errors.js';
import { type CallOutcome, type GateReason, type Outcome, placeOf } from '../core/log.js';
import type { Beat, ToolTask } from '../core/protocol.js';
import { executionOf, type Jobs, lastBeat, type Retry } from './jobs.js';
import { announce, isAnotherLiveWorker } from './presence.js';
import { Resets } from './resets.js';
import { errorResultOf } from './results.js';
import { within } from './tool-body.js';
import { interruptedResult, ToolCall } from './tool-call.js';

const MAX_CRASHES = 10;
const MAX_CHECK_MS = 60_000;

type Admission = { type: 'admitted'; call: ToolCall } | CallOutcome;

/** Runs calls so that a body that is not idempotent begins at most once. */
export class Tools {
  /** No heartbeat may precede the fence, so a slow check loses its attempt. The next one finds it here. */
  readonly #admissions = new LRUCache<string, Promise<Admission>>({ max: 1000 });
  readonly #resets = new Resets();

  constructor(
    private readonly agents: Map<string, Agent>,
    private readonly jobs: Jobs,
  ) {}

  async run(task: ToolTask): Promise<Outcome> {
    if (this.jobs.isKnown) return this.jobs.rejoin();
    const key = `${executionOf().execution}/${Context.current().info.activityId}`;
    const pending = this.#admissions.get(key) ?? this.#admit(task);
    this.#admissions.set(key, pending);
    const admission = await pending.finally(
      () => Context.current().cancellationSignal.aborted || this.#admissions.delete(key),
    );
    if (admission.type !== 'admitted') return this.jobs.conclude(admission);

    const { call } = admission;
    const stopped = await afterEarlierTry(call);
    if (stopped) return this.jobs.conclude(stopped);
    const beat = await fence(call);
    return this.jobs.run((job) => call.try(beat.starts, job), beat);
  }

  /** Finds the tool, validates the input, and asks the approval rule. */
  async #admit(task: ToolTask): Promise<Admission> {
    const mayHaveRun = task.cutOff ?? lastBeat().running !== undefined;
    const check = <T>(work: () => T) => within(MAX_CHECK_MS, work);
    let tool: Tool;
    let input: unknown;
    try {
      tool = await check(() => this.#find(task));
      input = await check(() => parseInput(tool, task));
    } catch (error) {
      // A deploy can take a tool away, or change its schema, under a call that has begun.
      if (mayHaveRun && task.idempotent === false) return interruptedResult(task, 'its worker stopped');
      return errorResultOf(task, messageOf(error));
    }
    const call = new ToolCall(task, tool, input);
    const hasBegun = lastBeat().starts !== undefined;
    const earlier = task.wasReset && !call.idempotent && !hasBegun ? await this.#resets.verdictOn(task) : undefined;
    if (earlier?.type === 'result') return earlier;
    if (task.cutOff && !call.idempotent) return call.interrupted('the run was stopped while it ran');
    if (earlier) return earlier;
    const reason =
      task.approved || hasBegun ? undefined : await gateOf(call, () => check(() => tool.needsApproval(input)));
    return reason ? { type: 'gated', ...placeOf(task), reason } : { type: 'admitted', call };
  }

  async #find({ agent: agentName, name, idempotent }: ToolTask): Promise<Tool> {
    const agent = this.agents.get(agentName);
    if (idempotent === undefined)
      throw new Error(`There is no tool named ${JSON.stringify(name)}. Use one of the tools that you were given.`);
    let tool = agent?.tools.find((each) => each.name === name);
    for (const source of agent?.sources ?? []) tool ??= await source.find(name);
    if (!tool) throw new Error(`The tool ${name} is no longer available. Go on without it.`);
    return tool;
  }
}

export async function parseInput(tool: Tool, { input }: Pick<ToolTask, 'input'>): Promise<unknown> {
  try {
    if (typeof input === 'object' && input && UNPARSED_INPUT in input)
      throw new Error('The arguments are not a valid JSON object.');
    // A body may change its input, and the call's identity is derived from the original.
    return await tool.parse(structuredClone(input));
  } catch (error) {
    throw new Error(`Invalid input for ${tool.name}:\n${messageOf(error)}`, { cause: error });
  }
}

async function gateOf(call: ToolCall, rule: () => Promise<boolean>): Promise<GateReason | undefined> {
  if (await rule().catch(() => true)) return 'rule';
  return call.idempotent ? undefined : call.task.guard;
}

/** What follows if an earlier attempt left its mark and this process knows nothing of it. */
async function afterEarlierTry(call: ToolCall): Promise<CallOutcome | Retry | undefined> {
  const { running, starts = 0, failures } = lastBeat();
  if (running && Date.now() < running.until && (await isAnotherLiveWorker(running.worker))) {
    return { type: 'retry', reason: 'The call is still running in another worker.', delayMs: 250 };
  }
  if (running && !call.idempotent) return call.interrupted('its worker stopped while it ran');
  const crashes = starts - failures;
  return crashes > MAX_CRASHES
    ? errorResultOf(call.task, `The worker died ${crashes} times while it ran this call.`)
    : undefined;
}

/**
 * Marks the body as begun, and waits until the server has the mark: a plain heartbeat would be lost in a crash. The
 * server refuses the mark of an attempt that it has given up. An idempotent call's first try spares the round trip.
 */
async function fence({ tool, idempotent }: ToolCall): Promise<Beat & { starts: number }> {
  const { client, info } = Context.current();
  const { failures, starts = idempotent && info.attempt > 1 ? 1 : 0 } = lastBeat();
  const beat = { failures, starts: starts + 1, running: { worker: announce(), until: Date.now() + tool.timeoutMs } };
  if (!idempotent || info.attempt > 1) await client.activity.heartbeat(info.taskToken, beat);
  return beat;
}
