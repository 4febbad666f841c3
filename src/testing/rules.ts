// Finds why the Messages API would answer a request with a 400, and says it in the API's words where they are known.
import type Anthropic from '@anthropic-ai/sdk';
import { deferralProblem } from './deferred.js';
import { blocksIn, type MessagesRequest, textOf } from './request.js';
import { shapeProblem } from './shape.js';
import { signatureProblem } from './signatures.js';

export const MAX_OUTPUT_TOKENS = 128_000;

const NO_PREFILL = /^claude-\w+-(4-[6-9]|[5-9])\b/;
const ALWAYS_ADAPTIVE = /^claude-((opus|sonnet)-5-[5-9]|(fable|mythos)-5-[1-9])\b/;

type Rule = (request: MessagesRequest) => string | false | undefined;

const RULES: Rule[] = [
  encodingProblem,
  settingsProblem,
  messageProblem,
  pairingProblem,
  deferralProblem,
  signatureProblem,
];

export function problemWith(request: MessagesRequest): string | undefined {
  return RULES.reduce((found, rule) => found ?? (rule(request) || undefined), shapeProblem(request));
}

const firstRepeated = (names: string[]) => names.find((name, index) => names.indexOf(name) !== index);

function encodingProblem(request: MessagesRequest) {
  // JSON.stringify escapes a surrogate only when it stands alone.
  const escapes = JSON.stringify(request).replaceAll('\\\\', '');
  return /\\ud[89a-f]/.test(escapes) && 'The request body is not valid JSON: no low surrogate in string';
}

function settingsProblem(request: MessagesRequest) {
  const { model, max_tokens, tools = [], tool_choice, thinking } = request;
  const breakpoints = countBreakpoints(request);
  if (breakpoints > 4) return `A maximum of 4 blocks with cache_control may be provided. Found ${breakpoints}.`;
  if (firstRepeated(tools.flatMap((tool) => ('name' in tool ? tool.name : [])))) {
    return 'tools: Tool names must be unique.';
  }
  if (max_tokens > MAX_OUTPUT_TOKENS) {
    return `max_tokens: ${max_tokens} > ${MAX_OUTPUT_TOKENS}, which is the maximum allowed`;
  }
  if (!ALWAYS_ADAPTIVE.test(model)) return undefined;
  if (tool_choice?.type === 'tool' || tool_choice?.type === 'any') {
    return 'tool_choice: type "tool" and "any" are not supported for this model.';
  }
  const isManual = thinking?.type === 'enabled' || thinking?.type === 'disabled';
  return isManual && `"thinking.type.${thinking.type}" is not supported for this model.`;
}

function countBreakpoints(request: MessagesRequest): number {
  const markable = [request, request.system ?? [], request.tools ?? [], request.messages.flatMap(blocksIn)].flat();
  return markable.filter((part) => typeof part === 'object' && 'cache_control' in part && part.cache_control).length;
}

function messageProblem({ model, messages }: MessagesRequest) {
  for (const [i, message] of messages.entries()) {
    const blocks = blocksIn(message);
    if (blocks.every((block) => block.type === 'text') && !textOf(blocks).trim()) {
      return `messages.${i}: text content blocks must contain non-whitespace text`;
    }
    if (message.role === 'assistant' && blocks.at(-1)?.type === 'thinking') {
      return `messages.${i}: The final block in an assistant message cannot be \`thinking\`.`;
    }
    if (message.role === 'system' && (messages[i - 1]?.role !== 'user' || messages[i + 1]?.role === 'user')) {
      return `messages.${i}: a system message must follow a user turn, and be last or precede an assistant turn`;
    }
  }
  const last = messages.at(-1);
  const isPaused = blocksIn(last).some(({ type }) =>
    /^(server_tool_use|mcp_tool_use|compaction)$|_tool_result$/.test(type),
  );
  return (
    last?.role === 'assistant' &&
    !isPaused &&
    NO_PREFILL.test(model) &&
    'This model does not support assistant message prefill. The conversation must end with a user message.'
  );
}

interface Turn {
  at: string;
  role: string;
  blocks: Anthropic.ContentBlockParam[];
}

/** The API joins neighbouring messages of one role. */
function toTurns(messages: Anthropic.MessageParam[]): Turn[] {
  const turns: Turn[] = [];
  messages.forEach((message, i) => {
    if (message.role === 'system') return;
    if (turns.at(-1)?.role !== message.role) turns.push({ at: `messages.${i}`, role: message.role, blocks: [] });
    turns.at(-1)?.blocks.push(...blocksIn(message));
  });
  return turns;
}

const callIds = (turn?: Turn) => turn?.blocks.flatMap((block) => (block.type === 'tool_use' ? block.id : [])) ?? [];

const resultIds = (blocks: Turn['blocks']) =>
  blocks.flatMap((block) => (block.type === 'tool_result' ? block.tool_use_id : []));

function pairingProblem({ messages }: MessagesRequest) {
  const turns = toTurns(messages);
  return turns.map((turn, i) => callsProblem(turn, turns[i + 1]) || resultsProblem(turn, turns[i - 1])).find(Boolean);
}

function callsProblem(turn: Turn, next?: Turn) {
  const calls = callIds(turn);
  if (firstRepeated(calls)) return `${turn.at}: \`tool_use\` ids must be unique`;
  const following = next?.blocks ?? [];
  const firstOther = following.findIndex((block) => block.type !== 'tool_result');
  const answered = resultIds(firstOther < 0 ? following : following.slice(0, firstOther));
  const unanswered = calls.filter((id) => !answered.includes(id)).join(', ');
  return (
    unanswered &&
    `${turn.at}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${unanswered}`
  );
}

function resultsProblem(turn: Turn, previous?: Turn) {
  const [calls, results] = [callIds(previous), resultIds(turn.blocks)];
  const orphan = results.find((id) => !calls.includes(id));
  if (orphan !== undefined) return `${turn.at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${orphan}`;
  return firstRepeated(results) && `${turn.at}: each tool_use must have a single result`;
}
