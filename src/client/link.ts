import { addAbortListener, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { Agent } from '../agent/agent.js';
import { parseContext } from '../agent/context.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { getConverter, isTransient } from '../history/live.js';
import { toUiLink } from '../history/ui-link.js';
import type { Prompt, ResultContent } from '../log/content.js';
import { contextProblem } from '../log/input.js';
import { type Labels, labelsProblem } from '../log/labels.js';
import { type PayloadLimits, payloadLimits } from '../log/size.js';
import type { ApprovalSigner } from '../settings/approval-proof.js';
import { readSettings } from '../settings/settings.js';

/** What the handles of one client share. */
export interface Link {
  temporal: Client;
  taskQueue: string;
  /** The base URL of the Temporal UI, if known. */
  ui?: string;
  signApproval?: ApprovalSigner;
  /** Absent if connecting has needed no settings. */
  workspaceDir?: string;
  /** Aborts when the client is closed. */
  closed: AbortSignal;
}

/** Repeats a read until the server answers, or the signal aborts. */
export async function retryRead<T>({ temporal }: Link, signal: AbortSignal, read: () => Promise<T>): Promise<T> {
  // The SDK leaves a listener on its signal for every call, so it gets one that lasts only as long as this read.
  const controller = new AbortController();
  setMaxListeners(0, controller.signal, signal);
  using _link = addAbortListener(signal, () => controller.abort());
  for (;;) {
    signal.throwIfAborted();
    try {
      return await temporal.withAbortSignal(controller.signal, read);
    } catch (error) {
      signal.throwIfAborted();
      if (!isTransient(error)) throw error;
      await sleep(250);
    }
  }
}

/**
 * Gives a function that waits for a request which the server holds. Calls share the request while it is open.
 * It never fails, since the next read will meet the same error.
 */
export function listener<Args extends unknown[]>(
  link: Link,
  signal: AbortSignal,
  request: (...args: Args) => Promise<unknown>,
): (...args: Args) => Promise<unknown> {
  let open: Promise<unknown> | undefined;
  return (...args) =>
    (open ??= retryRead(link, signal, () => request(...args))
      .catch(() => sleep(100))
      .finally(() => (open = undefined)));
}

export const linkToUi = ({ ui, temporal }: Link, id: string): string | undefined => toUiLink(temporal, ui, id);

export const findWorkspaceDir = ({ workspaceDir }: Link): string =>
  workspaceDir ?? readSettings({ ownService: true }).workspaceDir;

export function checkId(id: string): string {
  if (typeof id === 'string' && /^[^\p{C}]{1,200}$/u.test(id) && id.trim() === id) return id;
  throw new UsageError(
    `${JSON.stringify(id)} cannot be an id. Use 1 to 200 printable characters, with no space at either end.`,
  );
}

export const getLimits = ({ temporal }: Link): PayloadLimits => payloadLimits(!!getConverter(temporal).externalStorage);

export function checkSize(link: Link, what: string, value: unknown): void {
  const limit = getLimits(link).prompt;
  if (Buffer.byteLength(JSON.stringify(value)) <= limit) return;
  throw new UsageError(`The ${what} is over the limit of ${limit} bytes. Put the text in a file that a tool reads.`);
}

/** Only a list of blocks needs the libraries that check and scale files. */
export async function readUserPrompt(link: Link, what: 'prompt' | 'message', prompt: Prompt): Promise<ResultContent> {
  if (typeof prompt !== 'string') return (await import('./prompt.js')).preparePrompt(prompt, what, getLimits(link));
  if (!prompt.trim()) throw new UsageError(`The ${what} is empty. Give it some text.`);
  checkSize(link, what, prompt);
  return prompt;
}

export function checkLabels(labels: Labels | undefined): void {
  const problem = labelsProblem(labels);
  if (problem) throw new UsageError(`The labels are not valid: ${problem}.`);
}

/** An agent that is given by name is checked by its worker instead. */
export async function checkContext(agent: Agent | string | undefined, context: unknown): Promise<void> {
  let problem: string | undefined;
  try {
    problem = contextProblem(context);
  } catch (error) {
    problem = `it must be JSON (${errorMessage(error)})`;
  }
  if (problem) throw new UsageError(`The context is not valid: ${problem}.`);
  if (typeof agent === 'object')
    await parseContext(agent, context === undefined ? undefined : JSON.parse(JSON.stringify(context)));
}
