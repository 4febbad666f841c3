import type Anthropic from '@anthropic-ai/sdk';
import { deliverable, specOf } from './queries.js';
import type { Item, ResultItem, Transcript } from './transcript.js';

export type ModelRequest = Anthropic.MessageCreateParamsNonStreaming;

const SUMMARY_REQUEST = `<summary_request>
The conversation is about to be replaced by a summary that you write now. Call no tool; reply with the summary alone.
Include every instruction and preference that the user gave, what is done and what is left, each action that had an
effect or whose outcome is unknown (so that none is repeated), and the exact names, ids, paths and figures that the
rest of the work needs.
</summary_request>`;

/** The request for the run's next step. */
export function stepRequest({ state, items }: Transcript): ModelRequest {
  const { model, system, tools, params, maxTokens, limits } = specOf(state);
  const waiting = deliverable(state).map((text): Item => ({ type: 'user', text }));
  return {
    ...(state.container && { container: state.container }),
    ...params,
    model,
    // A reply that was cut gets more room on the next try.
    max_tokens: Math.max(maxTokens, Math.min(maxTokens * 2 ** state.setbacks, limits.output)),
    ...(system && { system }),
    ...(tools.length > 0 && { tools }),
    messages: messagesOf([...items, ...waiting]),
  };
}

/** Keeps `system`, `tools` and `tool_choice` as they are, so that it reads from the prompt cache. */
export function summaryRequest({ state, items }: Transcript): ModelRequest {
  const ask: Item = { type: 'note', text: SUMMARY_REQUEST };
  const { output_config, ...request } = stepRequest({ state: { ...state, inbox: [] }, items: [...items, ask] });
  return {
    ...request,
    ...(output_config?.effort && { output_config: { effort: output_config.effort } }),
    ...(request.tools && state.setbacks > 0 && { tool_choice: { type: 'none' } }),
  };
}

/** The items of each message: a reply stands alone, and all between two replies is one user message, results first. */
export function turnsOf(items: Item[]): Item[][] {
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

function messagesOf(items: Item[]): Anthropic.MessageParam[] {
  return turnsOf(items).map((turn) => ({
    role: turn[0]?.type === 'reply' ? 'assistant' : 'user',
    content: turn.flatMap(blocksOf),
  }));
}

function blocksOf(item: Item): Anthropic.ContentBlockParam[] {
  if (item.type === 'reply') return item.content;
  return [item.type === 'result' ? resultBlock(item) : { type: 'text', text: item.text }];
}

const resultBlock = ({ id, content, isError }: ResultItem): Anthropic.ToolResultBlockParam => ({
  type: 'tool_result',
  tool_use_id: id,
  content,
  ...(isError && { is_error: true }),
});
