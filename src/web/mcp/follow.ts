/** A call that follows a run for some seconds, as a client without tasks needs it. */
import {
  type CallToolResult,
  inputRequired,
  type InputRequiredResult,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { takeResponses, toForms, toInputRequests } from './forms.js';
import { toResult, toText } from './result.js';
import type { Runs, Standing } from './runs.js';

const LATE = "The user's response did not count, because the request had been decided or had changed meanwhile.";

export interface Following {
  showsForms: boolean;
  /** How long a form stays open, where the server is the one who waits for it. */
  formMs: number;
  offset?: number;
}

/** It asks the user at most once. Otherwise a form that was dismissed would come straight back. */
export async function follow(
  runs: Runs,
  id: string,
  context: ServerContext,
  { showsForms, formMs, offset }: Following,
): Promise<CallToolResult | InputRequiredResult> {
  const { signal, envelope, inputResponses } = context.mcpReq;
  const reader = { showsForms, isOperator: runs.host.isOperator };

  async function goOn(responses: Record<string, unknown>): Promise<CallToolResult> {
    const isInTime = await takeResponses(runs, id, responses);
    const result = toResult(await runs.wait(id, signal), reader, offset);
    return isInTime ? result : { ...result, content: [...result.content, toText(LATE)] };
  }

  if (context.mcpReq.requestState() === id) return goOn(inputResponses ?? {});
  const standing = await runs.wait(id, signal);
  if (!showsForms || standing.askable.length === 0) return toResult(standing, reader, offset);
  if (envelope) return inputRequired({ inputRequests: toInputRequests(standing), requestState: id });
  return goOn(await askDirectly(standing, context, formMs));
}

/** For a client of 2025. The library could do this, but if a form timed out, its error would not name the run. */
async function askDirectly(standing: Standing, { mcpReq }: ServerContext, timeout: number) {
  const responses: Record<string, unknown> = {};
  for (const [key, form] of toForms(standing)) {
    const response = await mcpReq.elicitInput(form, { timeout, signal: mcpReq.signal }).catch(() => undefined);
    if (!response || response.action === 'cancel') break;
    responses[key] = response;
  }
  return responses;
}
