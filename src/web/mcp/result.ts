/** How a run stands, in words for the calling model. */
import type { CallToolResult } from '@modelcontextprotocol/server';
import { UsageError } from '../../common/errors.js';
import { shellWord } from '../../common/labels.js';
import { brief, head } from '../../common/text.js';
import { describeQuestion } from './forms.js';
import { isQuestion, type Request, type Standing } from './runs.js';

/** Claude Code takes 25,000 tokens a result, and dense text has under two bytes a token. */
const PAGE_BYTES = 40_000;
const REQUESTS_SHOWN = 10;

export interface Reader {
  isOperator?: boolean;
  /** Its client can show forms to the user. */
  showsForms?: boolean;
}

export const toText = (text: string) => ({ type: 'text', text: text.toWellFormed() }) as const;

const getRun = (args: { id: string; offset?: number }) => `get_run ${JSON.stringify(args)}`;

export function toResult(standing: Standing, reader: Reader, offset = 0): CallToolResult {
  const { id, status, requests, interrupted } = standing;
  // A chat that waits for its next message has answered the last.
  const hasAnswer = status === 'completed' || (status === 'waiting' && requests.length === 0);
  const result = hasAnswer ? toAnswer(standing, offset) : { content: [toText(describe(standing, reader))] };
  const unknown = `These calls of ${id} were interrupted, so their outcome is unknown: ${interrupted?.join(', ')}`;
  return {
    ...result,
    content: [...result.content, ...(interrupted ? [toText(unknown)] : [])],
    ...((status === 'failed' || status === 'cancelled') && { isError: true }),
    _meta: { 'longhaul/run': { id, status } },
  };
}

function toAnswer({ id, text = '', output }: Standing, offset: number): CallToolResult {
  const whole = output === undefined ? text : JSON.stringify(output);
  if (offset > 0 && offset >= whole.length) {
    throw new UsageError(`The answer has only ${whole.length} characters. Give a smaller offset.`);
  }
  const end = offset + new TextEncoder().encodeInto(whole.slice(offset), new Uint8Array(PAGE_BYTES)).read;
  const content = [toText(whole.slice(offset, end) || `The run ${id} has ended with an empty answer.`)];
  if (end < whole.length) {
    const next = `The answer is cut at ${end} of ${whole.length} characters. For more: ${getRun({ id, offset: end })}`;
    return { content: [...content, toText(next)] };
  }
  // Older clients take only an object there.
  const isObject = typeof output === 'object' && !!output && !Array.isArray(output);
  return { content, ...(isObject && offset === 0 && { structuredContent: output }) };
}

/** For a run that has no answer to give. */
export function describe(standing: Standing, reader: Reader): string {
  const { id, status, error, lacksWorker } = standing;
  if (status === 'waiting') return describeWait(standing, reader);
  if (status === 'running') {
    const state = lacksWorker ? 'waits for a worker, since none is running. Tell the user' : 'is at work';
    return `The run ${id} ${state}. It goes on without you, so do not start it again. For its answer: ${getRun({ id })}`;
  }
  const ending = status === 'failed' ? `failed. ${error?.type}: ${head(error?.message ?? '', 4000)}` : 'was cancelled.';
  const next = reader.isOperator ? `\nThe user can go on with it: longhaul resume ${shellWord(id)}` : '';
  return `The run ${id} ${ending}${next}`;
}

/** It names no command that decides, since the calling model may have a shell. */
function describeWait({ id, requests, askable }: Standing, { isOperator, showsForms }: Reader): string {
  if (requests.length === 0) return `The run ${id} is a chat, and waits for its next message.`;
  const more = requests.length - REQUESTS_SHOWN;
  const needsPerson = requests.some((request) => 'reason' in request || isQuestion(request));
  return [
    `The run ${id} waits for:`,
    ...requests.slice(0, REQUESTS_SHOWN).map((request) => `- ${describeRequest(request)}`),
    ...(more > 0 ? [`- ${more} more`] : []),
    ...(needsPerson ? ['That is for a person, and not for you. Tell the user.'] : []),
    ...(needsPerson && isOperator ? ['They can respond in the page that this opens: longhaul console'] : []),
    showsForms && askable.length > 0
      ? `To show the user a form for it, and for the answer: ${getRun({ id })}`
      : `Afterwards, for its answer: ${getRun({ id })}`,
  ].join('\n');
}

function describeRequest(request: Request): string {
  if ('reason' in request) return `approval of a call of ${request.tool}`;
  if (isQuestion(request)) return `an answer to its question: ${brief(describeQuestion(request), 1000)}`;
  return `the result of ${request.tool}, which comes from outside`;
}
