/** The options of `connect()` and of the client's methods. */
import type { Client } from '@temporalio/client';
import { BUDGET } from '../agent/budget.js';
import { AGENT_OR_NAME } from '../agent/reference.js';
import type { BatchOptions } from './batch/launch.js';
import { is, type Shape } from '../common/options.js';
import type { When } from '../common/time.js';
import type { Labels } from '../log/labels.js';
import type { Budget } from '../log/spec.js';
import type { ListOptions } from './list.js';
import type { ScheduleOptions } from './schedules.js';

export interface ConnectOptions {
  /** The embedded server's folder. Default: `LONGHAUL_HOME`, or `.longhaul`. */
  home?: string;
  /** Your own Temporal client. It must have the workers' data converter. `close()` leaves it open. */
  client?: Client;
  taskQueue?: string;
}

export interface StartOptions<Context = unknown> {
  /** JSON for the agent's tools and hooks, which the model never sees. Put ids in it, and no credentials. */
  context?: Context;
  /** To find the run by. */
  labels?: Labels;
  /** With an id that exists, nothing is started, and the handle is that run's. */
  id?: string;
  /** The prompt's id as a message, so that a `send` with this id adds nothing. */
  messageId?: string;
  /** Another model, as `NAME` or `NAME:EFFORT`. It answers alone, with no escalation or fallback. */
  model?: string;
  /** A call that is not idempotent or needs approval is held: it does not run, and nobody is asked. */
  dry?: boolean;
  /** After each answer the run waits for another message. */
  chat?: boolean;
  budget?: Partial<Budget>;
  /** Until then, requests may go in message batches, at half the price. */
  deadline?: When;
}

export interface ApprovalsOptions extends Pick<ListOptions, 'agent' | 'batch' | 'labels'> {
  /** Hears of each waiting run that cannot be read. Default: a process warning. */
  onUnreadable?: (id: string, reason: string) => void;
}

export const CONNECT_OPTIONS: Shape<ConnectOptions> = {
  home: is.string,
  client: is.having('workflowService', 'a Client of @temporalio/client'),
  taskQueue: is.string,
};

const LAUNCH_OPTIONS = { context: is.anything, labels: is.object, budget: BUDGET, deadline: is.when, model: is.filled };

export const START_OPTIONS: Shape<StartOptions> = {
  id: is.string,
  chat: is.boolean,
  ...LAUNCH_OPTIONS,
  messageId: is.string,
  dry: is.boolean,
};

export const BATCH_OPTIONS: Shape<BatchOptions> = {
  id: is.string,
  concurrency: is.number,
  ...LAUNCH_OPTIONS,
  first: is.number,
  dry: is.boolean,
  table: is.having('columns', 'an object with columns'),
};

export const SCHEDULE_OPTIONS: Shape<Omit<ScheduleOptions, 'agent'> & { agent?: object | string }> = {
  cron: is.required(is.string),
  timeZone: is.string,
  agent: AGENT_OR_NAME,
  prompt: is.string,
  attach: is.listOf(is.filled),
  each: is.filled,
  key: is.string,
  sheet: is.string,
  header: is.boolean,
  quotes: is.oneOf('double', 'backslash', 'none'),
  concurrency: is.number,
  ...LAUNCH_OPTIONS,
};

const FILTERS = { agent: is.string, batch: is.string, labels: is.object };

export const LIST_OPTIONS: Shape<ListOptions> = {
  ...FILTERS,
  status: is.oneOf('running', 'waiting', 'completed', 'failed', 'cancelled'),
  kind: is.oneOf('run', 'batch'),
  experiments: is.boolean,
  cursor: is.string,
  limit: is.limit,
};

export const APPROVALS_OPTIONS: Shape<ApprovalsOptions> = { ...FILTERS, onUnreadable: is.function };
