// Servers have no way to say what they accept, so the bridge learns it from their refusals.
import { type ChatError, isOverflow } from './errors.js';
import type { Abilities, ChatRequest } from './request.js';

/** Each rule holds for every later request to a model, and is recognised by the words of the model's refusal. */
const RULES: [RegExp, Partial<Abilities>][] = [
  [/use 'max_completion_tokens'/i, { limitField: 'max_completion_tokens' }],
  [/tools with reasoning_effort|reasoning_effort to .?none/i, { needsNoEffortWithTools: true }],
  [/thought.?signature/i, { needsSignatures: true }],
  [/reasoning_content.*(passed back|missing|required)|missing.*reasoning_content/is, { needsReasoning: true }],
  [/role .?user.? after role .?tool|roles must alternate/i, { needsReplyAfterTool: true }],
];

/** The rule that this refusal states, unless the request already followed it. */
export function findRule(abilities: Abilities, { message }: ChatError): Partial<Abilities> | undefined {
  const isNew = (rule: object) => Object.entries(rule).some(([name, to]) => abilities[name as keyof Abilities] !== to);
  return RULES.find(([words, rule]) => words.test(message) && isNew(rule))?.[1];
}

/** Finds something to leave out of this one request, so that the refusal does not end the run. */
export function findFallback(
  abilities: Abilities,
  request: ChatRequest,
  error: ChatError,
): Partial<Abilities> | undefined {
  const { status, message } = error;
  const isRefusal = [400, 413, 415, 422].includes(status);
  // Some servers count the limit against the window. Their own limit is then lower than ours, so it is safe to use.
  const limitTooHigh =
    isOverflow(error) || (isRefusal && /max_\w*tokens\b.*(too large|at most|less than|range)/is.test(message));
  if (limitTooHigh) return abilities.limit ? { limit: false } : undefined;

  if (!isRefusal && !/image|vision|multi-?modal/i.test(message)) return undefined;
  const parts = request.messages.flatMap<{ type: string }>(({ content }) => (Array.isArray(content) ? content : []));
  if (parts.some(({ type }) => type === 'file')) return { pdfs: false };
  return parts.some(({ type }) => type === 'image_url') ? { images: false } : undefined;
}
