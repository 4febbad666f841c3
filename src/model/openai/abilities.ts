// Servers have no way to say what they accept, so the bridge learns it from their refusals.
import { isLimitTooHigh, ProviderError } from '../bridge/errors.js';
import type { Abilities, ChatRequest } from './request.js';

/** Each rule holds for every later request to a model, and is recognised by the words of the model's refusal. */
const RULES: [RegExp, Partial<Abilities>][] = [
  [/use 'max_completion_tokens'/i, { limitField: 'max_completion_tokens' }],
  [/tools with reasoning_effort|reasoning_effort to .?none/i, { needsNoEffortWithTools: true }],
  [/response_format|json_schema/i, { lacksSchemas: true }],
  [/thought.?signature/i, { needsSignatures: true }],
  [/reasoning_content.*(passed back|missing|required)|missing.*reasoning_content/is, { needsReasoning: true }],
  [/role .?user.? after role .?tool|roles must alternate/i, { needsReplyAfterTool: true }],
];

/** The rule that this refusal states, unless the request already followed it. */
export function findRule(abilities: Abilities, { message }: ProviderError): Partial<Abilities> | undefined {
  const isNew = (rule: object) => Object.entries(rule).some(([name, to]) => abilities[name as keyof Abilities] !== to);
  return RULES.find(([words, rule]) => words.test(message) && isNew(rule))?.[1];
}

/** Finds something to leave out of this one request, so that the refusal does not end the run. */
export function findFallback(
  abilities: Abilities,
  request: ChatRequest,
  error: ProviderError,
): Partial<Abilities> | undefined {
  const { status, message } = error;
  const isRefusal = [400, 413, 415, 422].includes(status);
  if (isLimitTooHigh(error)) return abilities.limit ? { limit: false } : undefined;

  if (!isRefusal && !/image|vision|multi-?modal/i.test(message)) return undefined;
  const parts = request.messages.flatMap<{ type: string }>(({ content }) => (Array.isArray(content) ? content : []));
  if (parts.some(({ type }) => type === 'file')) return { pdfs: false };
  return parts.some(({ type }) => type === 'image_url') ? { images: false } : undefined;
}

/** OpenAI's newest models take tools only on its Responses API, and may refuse the effort that we have set for them. */
export function explainRefusal({ needsNoEffortWithTools }: Abilities, error: ProviderError): ProviderError {
  const isOurs = needsNoEffortWithTools && /reasoning_effort/.test(error.message);
  if (!isOurs && !/v1\/responses|Responses API/i.test(error.message)) return error;
  const advice = 'This model takes no tools over Chat Completions. Use fromAiSdk() with the package @ai-sdk/openai.';
  return new ProviderError(isOurs ? advice : `${advice} (${error.message})`, 400);
}
