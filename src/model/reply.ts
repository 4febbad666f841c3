import type Anthropic from '@anthropic-ai/sdk';
import type { RunErrorType } from '../common/errors.js';
import { isDeeperThan } from '../common/json.js';
import { isThinking, joinText, toolUses } from '../log/content.js';
import { estimateRequestTokens } from '../log/context.js';
import type { Discarded, ModelOutcome, Overflow, Reply, Summary } from '../log/entries.js';
import type { ApiUsage } from '../log/prices.js';
import { measure } from '../log/size.js';
import type { RunState } from '../log/state.js';

/** Code that walks a value by recursion, ours and Temporal's, would overflow its stack on a much deeper one. */
export const MAX_NESTING = 200;

/** A bridge's stop reason begins so if the provider's is none that ends an answer. Most of those pass. */
export const BROKEN_OFF = 'broken off with the reason ';

type Kept = Pick<Reply, 'type' | 'content' | 'stop'>;

const discard = (type: RunErrorType, message: string, final?: true): Discarded => ({
  type: 'discarded',
  error: { type, message },
  final,
});

/** How a request has ended. A reply still has the API's own count, and the time at which the rate limit let it go. */
export type Judged = (Reply & { usage: ApiUsage; sentAt?: number }) | Exclude<ModelOutcome, Reply | Summary>;

export function toAnswer(message: Anthropic.Message, state: RunState, maxBytes: number) {
  const judged = judgeReply(message, maxBytes);
  if (judged.type !== 'reply') return judged;
  const tokens = measureContext(message, estimateRequestTokens(state));
  return { ...judged, step: state.step + 1, container: message.container?.id, tokens, usage: message.usage };
}

/** Decides by the stop reason what becomes of a reply. Only one that the API would take back is kept. */
export function judgeReply(message: Anthropic.Message, maxBytes: number): Kept | Discarded | Overflow {
  if (isDeeperThan(MAX_NESTING, message.content)) {
    return discard('InvalidReply', `A call's input is nested more than ${MAX_NESTING} deep.`);
  }
  const json = JSON.stringify(message.content, (_key, value: unknown) =>
    typeof value === 'string' ? value.toWellFormed() : value,
  );
  if (Buffer.byteLength(json) > maxBytes) {
    return discard('InvalidReply', `The reply is larger than the limit of ${maxBytes} bytes. Lower maxTokens.`);
  }
  const content = resendable(JSON.parse(json) as Anthropic.ContentBlockParam[]);
  const calls = toolUses(content);
  const reason: string | null = message.stop_reason;
  switch (reason) {
    case 'tool_use': {
      const problem = problemWith(calls);
      return problem ? discard('InvalidReply', problem) : { type: 'reply', content, stop: 'calls' };
    }
    case 'end_turn':
    case 'stop_sequence':
      if (calls.length > 0) return discard('InvalidReply', `The model wrote a tool call but stopped with ${reason}.`);
      return { type: 'reply', content, stop: 'answer' };
    case 'pause_turn':
    case 'compaction':
      if (calls.length === 0 && content.some(({ type }) => type !== 'text' && !isThinking({ type }))) {
        return { type: 'reply', content, stop: 'paused' };
      }
      return discard('InvalidReply', 'The API paused a turn that it could not go on with.');
    case 'max_tokens': {
      // More room may complete a call or the thinking before it. An answer that was cut is for the user to judge.
      const isCutAnswer = calls.length === 0 && joinText(content) !== '';
      return discard(
        'OutputTruncated',
        "The reply was cut off at its limit of tokens. Raise the agent's maxTokens.",
        isCutAnswer || undefined,
      );
    }
    case 'model_context_window_exceeded':
      return {
        type: 'overflow',
        error: { type: 'OutputTruncated', message: "The reply was cut off at the end of the model's context window." },
      };
    case 'refusal': {
      const { category, explanation } = message.stop_details ?? {};
      return discard(
        'Refusal',
        `The model refused${category ? ` (${category})` : ''}. ${explanation ?? ''}`.trim(),
        true,
      );
    }
    case 'schema_enforcement_failed':
      return discard('InvalidOutput', 'The API could not make the reply fit its schema (schema_enforcement_failed).');
    case 'server_timeout':
      return discard('Unavailable', 'The API gave up on the reply after its own time limit (server_timeout).');
    default:
      if (reason?.startsWith(BROKEN_OFF)) return discard('InvalidReply', `The reply was ${reason}.`);
      return discard(
        'InvalidReply',
        `The reply ended with the stop reason ${reason}, which this longhaul does not know.`,
        true,
      );
  }
}

/** Without what the API writes but refuses to read: empty text, only blank text, thinking at the end. */
function resendable(blocks: Anthropic.ContentBlockParam[]): Anthropic.ContentBlockParam[] {
  const isBlank = (block: Anthropic.ContentBlockParam) => block.type === 'text' && !block.text.trim();
  const content = blocks.filter((block) => block.type !== 'text' || block.text !== '');
  if (content.every((block) => isBlank(block) || isThinking(block))) return [];
  return content.slice(0, content.findLastIndex((block) => !isThinking(block)) + 1);
}

function problemWith(calls: Anthropic.ToolUseBlockParam[]): string | undefined {
  if (calls.length === 0) return 'The model stopped to use a tool, but its reply holds no call.';
  if (new Set(calls.map(({ id }) => id)).size < calls.length) return 'Two calls in the reply have the same id.';
  const isObject = (input: unknown) => typeof input === 'object' && input !== null && !Array.isArray(input);
  return calls.every(({ input }) => isObject(input)) ? undefined : "A call's input is not a JSON object.";
}

/** The size of the context, this reply included. `before` is an estimate of the request's. */
export function measureContext({ usage, content }: Anthropic.Message, before: number): number {
  const { iterations } = usage as ApiUsage;
  const last = iterations?.findLast(({ type }) => type === 'message' || type === 'fallback_message');
  const { input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens } = last ?? usage;
  const counted = [input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens].reduce<number>(
    (sum, tokens) => sum + (tokens ?? 0),
    0,
  );
  // With server tools the API reads the context once for each round, and reports the sum.
  const isSum = !last && content.some(({ type }) => type.endsWith('_tool_result'));
  return isSum ? Math.min(counted, before + measure(JSON.stringify(content)).tokens) : counted;
}
