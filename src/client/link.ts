import { randomBytes } from 'node:crypto';
import { addAbortListener, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { UsageError } from '../common/errors.js';
import { getConverter, isTransient } from '../history/live.js';
import { budgetProblem } from '../log/input.js';
import { payloadLimits } from '../log/size.js';
import type { Budget } from '../log/spec.js';
import type { ApprovalSigner } from '../settings/approval-proof.js';

/** What the handles of one client share. */
export interface Link {
  temporal: Client;
  taskQueue: string;
  /** The base URL of the Temporal UI, if known. */
  ui?: string;
  signApproval?: ApprovalSigner;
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

export function linkToUi({ ui, temporal }: Link, id: string): string | undefined {
  return ui && `${ui}/namespaces/${encodeURIComponent(temporal.options.namespace)}/workflows/${encodeURIComponent(id)}`;
}

export const newId = (kind: string): string => `${kind}-${randomBytes(5).toString('hex')}`;

export function checkId(id: string): string {
  if (typeof id === 'string' && /^[^\p{C}]{1,200}$/u.test(id) && id.trim() === id) return id;
  throw new UsageError(
    `${JSON.stringify(id)} cannot be an id. Use 1 to 200 printable characters, with no space at either end.`,
  );
}

export function checkBudget(budget: Partial<Budget> | undefined): void {
  const problem = budgetProblem(budget);
  if (problem) throw new UsageError(`The budget is not valid: ${problem}.`);
}

/** `others` will share a payload with it. */
export function checkText({ temporal }: Link, what: string, text: string, others: string[] = []): void {
  if (typeof text !== 'string' || !text.trim()) throw new UsageError(`The ${what} is empty. Give it some text.`);
  const limit = payloadLimits(getConverter(temporal).externalStorage !== undefined).prompt;
  if (text.length <= limit && Buffer.byteLength(JSON.stringify([text, ...others])) <= limit) return;
  const together = others.length > 0 ? ', together with those that still wait,' : '';
  throw new UsageError(
    `The ${what}${together} is over the limit of ${limit} bytes. Put the text in a file that a tool reads.`,
  );
}
