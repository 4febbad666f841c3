// Ollama drops the start of a prompt that is too long, and answers as if it had read it. Only its usage shows that.
import { ProviderError } from '../bridge/errors.js';
import { type ChatRequest, estimateTokens } from './request.js';
import type { Chunk, Complete } from './server.js';

/** Ollama's default window was once 2,048 tokens, and is now 4,096. */
const [SMALLEST, DEFAULT] = [2048, 4096];
const PADDING = 'These words only test whether the start of the prompt is read. ';

/** Notices that a model's server has cut a prompt. */
export class ContextWindow {
  #largestCount = 0;

  constructor(private readonly contextTokens: number) {}

  /** Throws the API's "prompt is too long", after which a run summarises its context or fails. */
  async checkNotCut(request: ChatRequest, counts: Chunk, send: Complete): Promise<void> {
    const counted = counts.usage?.prompt_tokens;
    if (!counted) return;
    this.#largestCount = Math.max(this.#largestCount, counted);
    // Windows are nearly always powers of two.
    const window = Math.max(DEFAULT, 2 ** Math.ceil(Math.log2(this.#largestCount)));
    const sent = estimateTokens([request.messages, request.tools]);
    if (!mayBeCut(sent, counted, window, counts)) return;
    // Estimates can be wrong. The prompt was cut only if more words at its start leave the server's count unchanged.
    if ((await countWithPadding(request, send)) !== counted) return;
    const maximum = Math.min(window, this.contextTokens || window);
    throw new ProviderError(
      `prompt is too long: ${Math.max(sent, maximum + 1)} tokens > ${maximum} maximum. ` +
        `The server cut it to ${counted} tokens without an error. Give the model a larger context window ` +
        '(for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), and set contextTokens to the same number.',
      400,
    );
  }
}

function mayBeCut(sent: number, counted: number, window: number, { usage, system_fingerprint }: Chunk): boolean {
  const isFarShort = sent > SMALLEST && sent > 1.4 * counted;
  if (system_fingerprint === 'fp_ollama') return isFarShort || sent > window;
  // Another server may charge for the test, so it is tested only if it looks like a small Ollama behind a gateway.
  return isFarShort && counted >= SMALLEST / 2 && window <= 2 * DEFAULT && !usage?.prompt_tokens_details?.cached_tokens;
}

async function countWithPadding(request: ChatRequest, send: Complete): Promise<number | undefined> {
  const messages = structuredClone(request.messages);
  const first = messages.find((message) => message.role === 'user');
  if (!first) return undefined;
  const { content } = first;
  first.content = typeof content === 'string' ? PADDING + content : [{ type: 'text', text: PADDING }, ...content];
  const limit = request.max_completion_tokens ? { max_completion_tokens: 1 } : { max_tokens: 1 };
  let counted: number | undefined;
  for await (const { usage } of send({ ...request, messages, ...limit })) counted = usage?.prompt_tokens ?? counted;
  if (!counted) throw new ProviderError('The server broke off a test of its context window.');
  return counted;
}
