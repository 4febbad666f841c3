import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { Agent } from '../agent/agent.js';
import { AGENT_OR_NAME } from '../agent/reference.js';
import { BatchHandle } from './batch/handle.js';
import type { GivenItems } from './batch/intake.js';
import { type BatchOptions, launchBatch } from './batch/launch.js';
import { BATCH_WORKFLOW } from '../jobs/batch.js';
import type { AsJson } from '../common/as-json.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { checkArgument, checkNoOptions, checkOptions, is } from '../common/options.js';
import { readDeadline } from '../common/time.js';
import { describe, isTransient } from '../history/live.js';
import { startRun } from '../history/start.js';
import type { Prompt } from '../log/content.js';
import { hasLabels, type Labels } from '../log/labels.js';
import type { Approval } from '../log/report.js';
import { loneOutlook } from '../log/route.js';
import { readSettings } from '../settings/settings.js';
import { type Cost, COST_OPTIONS, type CostOptions, sumCost } from './cost.js';
import { findSpentDay } from './daily.js';
import { type DeleteOptions, deleteRuns, type Deletion } from './delete.js';
import { EVAL_OPTIONS, type EvalOptions, evaluate, type Evaluation, type LabelledRows } from './eval/index.js';
import { Inbox } from './inbox.js';
import { checkContext, checkId, checkLabels, type Link, readUserPrompt } from './link.js';
import { newId } from './new-id.js';
import { bringUpToDate, findRun, type ListOptions, listRuns, type RunSummary } from './list.js';
import {
  APPROVALS_OPTIONS,
  type ApprovalsOptions,
  BATCH_OPTIONS,
  CONNECT_OPTIONS,
  type ConnectOptions,
  LIST_OPTIONS,
  SCHEDULE_OPTIONS,
  START_OPTIONS,
  type StartOptions,
} from './options.js';
import { RunHandle } from './run-handle.js';
import {
  type AddedSchedule,
  addSchedule,
  listSchedules,
  removeSchedule,
  type ScheduleOptions,
  type ScheduleSummary,
} from './schedules.js';
import { connectService } from './service/connection.js';

export { type RunError, UsageError, type UsageErrorCode } from '../common/errors.js';
export type { Labels } from '../log/labels.js';
export type { Prompt } from '../log/content.js';
export type { Approval, AwaitedCall, RunReport, RunStatus, Usage } from '../log/report.js';
export type { Call, Decision, Source, Step } from '../log/steps.js';
export { agentDataConverter } from '../history/payloads/converter.js';
export type { RowChanges } from './batch/changes.js';
export type { BatchDiff, Expected } from './batch/diff.js';
export type { BatchForkOptions } from './batch/fork.js';
export type { BatchHandle, RowReport } from './batch/handle.js';
export type { BatchProgress } from './batch/progress.js';
export type { Item } from './batch/intake.js';
export type { BatchOptions } from './batch/launch.js';
export type { Estimate, Projection } from '../jobs/projection.js';
export type { RowResult } from './batch/results.js';
export type { Triage } from './batch/triage.js';
export type { Cost, CostOptions } from './cost.js';
export type { DecideOptions, Shown } from './deciding.js';
export type { DeleteOptions, Deletion } from './delete.js';
export type { Branch, LeftOut, Patch } from '../agent/workspace.js';
export type { RunDiff } from './diff.js';
export type { Candidate, EvalOptions, Evaluation, LabelledRow } from './eval/index.js';
export type { ForkOptions } from './fork.js';
export type { Holdup } from './holdups.js';
export type { Inbox, InboxRequest } from './inbox.js';
export type { ListOptions, RunSummary } from './list.js';
export type { RunEvent } from './log-events.js';
export type { ApprovalsOptions, ConnectOptions, StartOptions } from './options.js';
export type { RunHandle } from './run-handle.js';
export type { AddedSchedule, ScheduleOptions, ScheduleSummary } from './schedules.js';

const warnOfUnreadable = (id: string, reason: string) => process.emitWarning(`The run ${id} cannot be read. ${reason}`);

/** An agent, its name, or `undefined` for the worker's first. */
type AgentName<Output, Context = unknown> = Agent<Output, Context> | string | undefined;

/** The options, which an agent that needs a context cannot do without. */
type Starting<Context> = {} extends Context ? [StartOptions<Context>?] : [StartOptions<Context> & { context: Context }];

const toName = (agent: AgentName<unknown>) => (typeof agent === 'object' ? agent.name : agent);

function checkLookUp(caller: string, id: string, extra: unknown): void {
  checkArgument(caller, 'the id', id, is.required(is.string));
  checkNoOptions(caller, extra);
}

/** May start the embedded server. Never starts or replaces a worker. */
export async function connect(options: ConnectOptions = {}): Promise<Longhaul> {
  checkOptions('connect()', options, CONNECT_OPTIONS);
  const { home, client, taskQueue } = options;
  const borrowed = client && { temporal: client, close: async () => {} };
  if (borrowed && taskQueue && !home) return new Longhaul(borrowed, taskQueue);
  const settings = readSettings({ home, ownService: !!client });
  const service = { ...(borrowed ?? (await connectService(settings))), workspaceDir: settings.workspaceDir };
  return new Longhaul(service, taskQueue ?? settings.taskQueue);
}

interface Service extends Pick<Link, 'temporal' | 'ui' | 'signApproval' | 'workspaceDir'> {
  close(): Promise<void>;
}

class Longhaul {
  readonly #service: Service;
  readonly #closing = new AbortController();
  readonly #link: Link;

  constructor(service: Service, taskQueue: string) {
    this.#service = service;
    const { temporal, ui, signApproval, workspaceDir } = service;
    this.#link = { temporal, ui, signApproval, workspaceDir, taskQueue, closed: this.#closing.signal };
  }

  /** The Temporal client underneath. */
  get temporal(): Client {
    return this.#link.temporal;
  }

  /** Starts a run, unless its id exists. The handle's `isNew` says which. It needs a worker to move. */
  async start<Output = unknown, Context = unknown>(
    agent: AgentName<Output, Context>,
    prompt: Prompt,
    ...[options = {}]: Starting<NoInfer<Context>>
  ): Promise<RunHandle<AsJson<Output>>> {
    checkArgument('start()', 'the agent', agent, AGENT_OR_NAME);
    checkOptions('start()', options as StartOptions, START_OPTIONS);
    const {
      id = newId('run'),
      chat,
      budget,
      context,
      labels,
      deadline,
      messageId,
      model,
      dry,
    } = options as StartOptions;
    checkId(id);
    if (messageId !== undefined) checkId(messageId);
    checkLabels(labels);
    if (chat && deadline !== undefined) throw new UsageError('A chat has no deadline, since a person waits for it.');
    await checkContext(agent, context);
    const outlook = loneOutlook(id, readDeadline(deadline));
    const input = {
      agent: toName(agent),
      messageId,
      model,
      guarded: dry ? ('dry' as const) : undefined,
      outlook,
      prompt: await readUserPrompt(this.#link, 'prompt', prompt),
    };
    if ((options as StartOptions).id && (await this.#isTaken(id, labels))) return new RunHandle(this.#link, id, false);
    const isNew = await startRun(this.temporal, this.#link.taskQueue, id, { ...input, chat, budget, context, labels });
    // Another start may have won a race for the id.
    if (!isNew) await this.#isTaken(id, labels);
    return new RunHandle(this.#link, id, isNew);
  }

  /** The server keeps the input of a start that it refuses, so this looks first. */
  async #isTaken(id: string, labels: Labels | undefined): Promise<boolean> {
    const found = await findRun(this.#link, id);
    if (!found || found.unreadable || hasLabels(found.labels, labels)) return !!found;
    throw new UsageError(`The run ${id} was started with other labels. Give this run another id.`, {
      code: 'AlreadyExists',
    });
  }

  /** A handle for a run. Nothing is read yet. */
  get<Output = unknown>(id: string): RunHandle<AsJson<Output>> {
    checkLookUp('get()', id, arguments[1]);
    return new RunHandle(this.#link, id);
  }

  /** One run for each item. Launched again under its id, it starts only what is missing. */
  async startBatch<Output = unknown, Context = unknown>(
    agent: AgentName<Output, Context>,
    items: GivenItems<NoInfer<Context>>,
    options: BatchOptions = {},
  ): Promise<BatchHandle<AsJson<Output>>> {
    checkArgument('startBatch()', 'the agent', agent, AGENT_OR_NAME);
    checkOptions('startBatch()', options, BATCH_OPTIONS);
    const { id, isNew } = await launchBatch(this.#link, agent, items, options);
    return new BatchHandle(this.#link, id, isNew);
  }

  /**
   * Scores models on labelled rows, with a dry batch for each, one after the other under one budget. Called again under
   * its id, it goes on where it was.
   */
  async evaluate(agent: AgentName<unknown>, rows: LabelledRows, options: EvalOptions = {}): Promise<Evaluation> {
    checkArgument('evaluate()', 'the agent', agent, AGENT_OR_NAME);
    checkOptions('evaluate()', options, EVAL_OPTIONS);
    return evaluate(this.#link, agent, rows, options);
  }

  /** A handle for a batch. Nothing is read yet. */
  getBatch<Output = unknown>(id: string): BatchHandle<AsJson<Output>> {
    checkLookUp('getBatch()', id, arguments[1]);
    return new BatchHandle(this.#link, id);
  }

  /** Starts a run or a batch on a timetable. The job is checked now, and its files are read anew each time. */
  async addSchedule(
    name: string,
    given: Omit<ScheduleOptions, 'agent'> & { agent?: AgentName<unknown> },
  ): Promise<AddedSchedule> {
    checkOptions('addSchedule()', given, SCHEDULE_OPTIONS);
    const { agent, ...options } = given;
    // A batch's rows may bring the rest of the context.
    await checkContext(options.each === undefined ? agent : undefined, options.context);
    return addSchedule(this.#link, name, { ...options, agent: toName(agent) });
  }

  /** Each schedule, with its next time and how its latest job stands. */
  async listSchedules(): Promise<ScheduleSummary[]> {
    checkNoOptions('listSchedules()', arguments[0]);
    return listSchedules(this.#link);
  }

  /** The runs that it has started stay. */
  async removeSchedule(name: string): Promise<void> {
    checkLookUp('removeSchedule()', name, arguments[1]);
    return removeSchedule(this.#link, name);
  }

  /** Whether a run or a batch has this id. */
  async exists(id: string): Promise<boolean> {
    checkLookUp('exists()', id, arguments[1]);
    return (await describe(this.temporal, id)) !== undefined;
  }

  /** What a list would say of this run or batch. It reads no history. */
  async find(id: string): Promise<RunSummary | undefined> {
    checkLookUp('find()', id, arguments[1]);
    return findRun(this.#link, id);
  }

  async isBatch(id: string): Promise<boolean> {
    checkLookUp('isBatch()', id, arguments[1]);
    return (await describe(this.temporal, id))?.workflowExecutionInfo?.type?.name === BATCH_WORKFLOW;
  }

  /** Open runs and batches, then the most recently ended. A run that ends between two pages may be on both. */
  async list(options: ListOptions = {}): Promise<RunSummary[]> {
    checkOptions('list()', options, LIST_OPTIONS);
    return pLimit(8).map(await listRuns(this.#link, options), (run) => bringUpToDate(this.#link, run));
  }

  /** What the stored runs have cost, with each dollar on the day that it was spent. */
  async cost(options: CostOptions = {}): Promise<Cost> {
    checkOptions('cost()', options, COST_OPTIONS);
    return sumCost(this.temporal, options);
  }

  /** If the agent's daily budget would refuse a run with these labels and this context, says when the day ends. */
  async findSpentDay(
    agent: AgentName<unknown>,
    options: Pick<StartOptions, 'labels' | 'context'> = {},
  ): Promise<{ endsAt: string } | undefined> {
    checkArgument('findSpentDay()', 'the agent', agent, AGENT_OR_NAME);
    checkOptions('findSpentDay()', options, { labels: START_OPTIONS.labels, context: START_OPTIONS.context });
    return findSpentDay(this.#link, agent, options);
  }

  /** Deletes runs and batches that have ended, with their sub-agents and stored payloads. */
  async delete(options: DeleteOptions): Promise<Deletion> {
    checkNoOptions('delete()', arguments[1]);
    return deleteRuns(this.#link, options);
  }

  /** The requests that wait for a person, in all runs, oldest run first. A run that cannot be read hides no other. */
  async approvals(options: ApprovalsOptions = {}): Promise<(Approval & { runId: string; title?: string })[]> {
    checkOptions('approvals()', options, APPROVALS_OPTIONS);
    const { onUnreadable = warnOfUnreadable, ...filter } = options;
    const waiting = await listRuns(this.#link, { ...filter, status: 'waiting', limit: Infinity });
    const runs = waiting
      .filter((run) => run.waiting === 'approval' || (run.unreadable && run.kind === 'run'))
      .toReversed();
    const read = async ({ id, title }: RunSummary) => {
      try {
        const { approvals } = await this.get(id).report({ lastSteps: 0 });
        return approvals.map((approval) => ({ runId: id, title, ...approval }));
      } catch (error) {
        if (isTransient(error)) throw error;
        onUnreadable(id, errorMessage(error));
        return [];
      }
    };
    return (await pLimit(8).map(runs, read)).flat();
  }

  /** Approvals and questions together, for a page that asks again and again. */
  inbox(): Inbox {
    checkNoOptions('inbox()', arguments[0]);
    return new Inbox(this.#link);
  }

  /** Ends any `wait()` and `events()` with an abort. The runs go on. */
  async close(): Promise<void> {
    checkNoOptions('close()', arguments[0]);
    this.#closing.abort();
    await this.#service.close();
  }
}

export type { Longhaul };
