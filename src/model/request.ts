import type Anthropic from '@anthropic-ai/sdk';
import { deliverable } from '../log/context.js';
import type { Item, ResultItem } from '../log/log.js';
import { isNewModel } from '../log/models.js';
import { getSpec } from '../log/state.js';
import { type Transcript, withoutThinking } from '../log/transcript.js';
import { loadFound } from './deferred.js';

export type ModelRequest = Anthropic.MessageCreateParamsNonStreaming;

/** The request for the run's next step. */
export function stepRequest({ state, items }: Transcript): ModelRequest {
  const { model, system, tools, params, maxTokens, limits } = getSpec(state);
  const waiting = deliverable(state).map((text): Item => ({ type: 'user', text }));
  return loadFound({
    ...(state.container && { container: state.container }),
    ...params,
    model,
    // A reply that was cut gets more room on the next try.
    max_tokens: Math.max(maxTokens, Math.min(maxTokens * 2 ** state.setbacks, limits.output)),
    ...(system && { system }),
    ...(tools.length > 0 && { tools }),
    messages: toMessages([...(isNewModel(state) ? withoutThinking(items) : items), ...waiting]),
  });
}

/** Where no format can be enforced. */
export const askForJson = (schema: object): string =>
  `Write your final answer as JSON alone, matching this schema: ${JSON.stringify(schema)}`;

/** The items of each message: a reply stands alone, and all between two replies is one user message, results first. */
export function groupByMessage(items: Item[]): Item[][] {
  const turns: Item[][] = [];
  for (const item of items) {
    if (item.type === 'reply' && item.content.length === 0) continue;
    const last = turns.at(-1);
    if (item.type !== 'reply' && last && last[0]?.type !== 'reply') last.push(item);
    else turns.push([item]);
  }
  const rank = (item: Item) => (item.type === 'result' ? item.index : Number.MAX_SAFE_INTEGER);
  return turns.map((turn) => turn.sort((a, b) => rank(a) - rank(b)));
}

function toMessages(items: Item[]): Anthropic.MessageParam[] {
  return groupByMessage(items).map((turn) => ({
    role: turn[0]?.type === 'reply' ? 'assistant' : 'user',
    content: turn.flatMap(toBlocks),
  }));
}

function toBlocks(item: Item): Anthropic.ContentBlockParam[] {
  if (item.type === 'reply') return item.content;
  if (item.type === 'result') return [resultBlock(item)];
  return typeof item.text === 'string' ? [{ type: 'text', text: item.text }] : item.text;
}

const resultBlock = ({ id, content, isError }: ResultItem): Anthropic.ToolResultBlockParam => ({
  type: 'tool_result',
  tool_use_id: id,
  content,
  ...(isError && { is_error: true }),
});
