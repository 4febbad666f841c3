/** A run's requests as forms that the client shows to its user, and the user's responses as decisions. */
import { createHash } from 'node:crypto';
import { type ElicitRequestFormParams, inputRequired, type InputRequests } from '@modelcontextprotocol/server';
import stringify from 'safe-stable-stringify';
import { z } from 'zod';
import type { Approval, RunHandle } from '../../client/index.js';
import { revealAll } from '../../common/invisible.js';
import { brief } from '../../common/text.js';
import { HttpError } from '../errors.js';
import { isQuestion, type Request, type Runs, type Standing } from './runs.js';

const REASONS: Partial<Record<Approval['reason'], string>> = {
  fork: 'This is a copy of a run, and the original may have made this call already.',
  reset: 'The run was taken back to an earlier point, and may have made this call already.',
  interrupted: 'An earlier try was interrupted, and may have had its effect. Check that before you approve another.',
};

const explain = ({ reason, why }: Approval) =>
  why ?? REASONS[reason] ?? "The agent's rules ask for a person's approval.";

/** Somebody else was first, or the request is no longer the one that was shown. */
const TOO_LATE = ['AlreadyDecided', 'Changed', 'Ended'];

const QUESTION = z.object({ question: z.string(), options: z.array(z.string()).default([]) });
const response = <T>(content: z.ZodType<T>) =>
  z.discriminatedUnion('action', [
    z.object({ action: z.literal('accept'), content }),
    z.object({ action: z.enum(['decline', 'cancel']) }),
  ]);
const DECISION = response(z.object({ approve: z.boolean(), reason: z.string().optional() }));
const ANSWER = response(z.object({ answer: z.string() }));

/** It covers all that the form shows. So a request that is asked again or changes has a new key, and an old response fits none. */
const keyOf = (id: string, request: Request) =>
  createHash('sha256')
    .update(stringify([id, request]))
    .digest('hex')
    .slice(0, 32);

export const toForms = ({ id, askable }: Standing): [key: string, form: ElicitRequestFormParams][] =>
  askable.map((request) => [keyOf(id, request), toForm(id, request)]);

export const toInputRequests = (standing: Standing): InputRequests =>
  Object.fromEntries(toForms(standing).map(([key, form]) => [key, inputRequired.elicit(form)]));

/** A tool of the user's own may have the name `ask_user`, and another input. */
export function describeQuestion({ input }: Request): string {
  const { question = JSON.stringify(input), options = [] } = QUESTION.safeParse(input).data ?? {};
  return [question, ...options.map((option) => `- ${option}`)].join('\n');
}

function toForm(id: string, request: Request): ElicitRequestFormParams {
  const asker = request.subagent ? `The ${request.program ? 'run' : 'sub-agent'} ${request.subagent}` : `The run ${id}`;
  const expiry = request.until ? [`This expires at ${request.until}.`] : [];
  const toMessage = (...parts: string[]) => revealAll([...parts, ...expiry].join('\n\n'));
  if (!('reason' in request)) {
    return {
      message: toMessage(`${asker} asks:`, describeQuestion(request)),
      requestedSchema: {
        type: 'object',
        properties: { answer: { type: 'string', title: 'Your answer', minLength: 1 } },
        required: ['answer'],
      },
    };
  }
  const { tool, input, problem, program, messages = [] } = request;
  return {
    message: toMessage(
      `${asker} wants to call ${tool}. ${explain(request)}`,
      JSON.stringify(input, undefined, 2),
      ...(program ? [`It comes from this program:\n${program}`] : []),
      ...(problem ? [`The input that was approved before could not be used: ${problem}`] : []),
      ...messages.map((text) => `The agent has not yet heard this message: ${brief(text, 2000)}`),
    ),
    // Without a default, a form that is accepted unread decides nothing.
    requestedSchema: {
      type: 'object',
      properties: {
        approve: { type: 'boolean', title: 'Approve this call' },
        reason: { type: 'string', title: 'If not, why? The agent is told.' },
      },
      required: ['approve'],
    },
  };
}

/** False if any came too late to count. A form that was dismissed leaves its request open. */
export async function takeResponses(runs: Runs, id: string, responses: Record<string, unknown>): Promise<boolean> {
  const { requests } = await runs.look(id);
  const forPeople = requests.filter((request) => 'reason' in request || isQuestion(request));
  const byKey = new Map(forPeople.map((request) => [keyOf(id, request), request]));
  // All are read before any is carried out, so that a malformed one leaves nothing half done.
  const decisions = Object.entries(responses).flatMap(([key, given]) => {
    const request = byKey.get(key);
    const decide = request && toDecision(request, given);
    return decide ? { request, decide } : [];
  });
  let isInTime = Object.keys(responses).every((key) => byKey.has(key));
  for (const { request, decide } of decisions) {
    await runs.decide(id, request, decide).catch((error: unknown) => {
      if (!(error instanceof HttpError && TOO_LATE.includes(error.code))) throw error;
      isInTime = false;
    });
  }
  return isInTime;
}

function toDecision(request: Request, given: unknown): ((run: RunHandle, by: string) => Promise<void>) | undefined {
  const { callId } = request;
  if ('reason' in request) {
    const decision = read(DECISION, given);
    if (decision.action === 'cancel') return undefined;
    const { approve = false, reason } = decision.action === 'accept' ? decision.content : {};
    return (run, by) =>
      approve ? run.approve(callId, { by, shown: request }) : run.reject(callId, reason, { by, shown: request });
  }
  const answer = read(ANSWER, given);
  if (answer.action === 'accept') return (run, by) => run.answer(callId, answer.content.answer, { by });
  if (answer.action === 'cancel') return undefined;
  return (run, by) => run.answer(callId, 'The user declined to answer.', { by, isError: true });
}

function read<T>(schema: z.ZodType<T>, given: unknown): T {
  const { data, error } = schema.safeParse(given);
  if (!error) return data;
  const problem = `The response does not fit its form, so nothing was decided.\n${z.prettifyError(error)}`;
  throw new HttpError(400, 'InvalidInput', problem);
}
