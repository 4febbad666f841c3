import { randomBytes } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import type { ModelClient } from '../agents/agent.js';
import type { Tail } from '../core/protocol.js';
import type { ModelRequest } from '../core/request.js';
import type { Job } from './jobs.js';

const TAIL_CHARS = 4000;
const FIRST_TEXT_MS = 50;
const TEXT_EVERY_MS = 100;
/** The API ends a reply after an hour. Past that, only pings are keeping the stream open. */
const MAX_STREAM_MS = 65 * 60_000;

/** A stream that broke, with what it had cost by then. */
export class BrokenStream extends Error {
  constructor(
    cause: unknown,
    readonly usage: Partial<Anthropic.Usage>,
  ) {
    super('The stream broke.', { cause });
  }
}

interface StreamOptions {
  job: Job;
  failures: number;
  /** Whether followers see the text. */
  isLive: boolean;
}

/** Always streams, and leaves retries to Temporal. */
export async function streamReply(
  client: ModelClient,
  request: ModelRequest,
  { job, failures, isLive }: StreamOptions,
): Promise<Anthropic.Message> {
  const live = new LiveText(job);
  let usage: Partial<Anthropic.Usage> = {};
  try {
    const api = 'betas' in request && client.beta ? (client.beta.messages as ModelClient['messages']) : client.messages;
    const stream = api.stream(request, {
      maxRetries: 0,
      signal: AbortSignal.any([job.signal, live.deadline]),
      // A silence is probably a stall. If it was the model thinking, the next try is given longer.
      streamIdleTimeout: Math.min(60_000 * 2 ** failures, 300_000),
    });
    stream.on('streamEvent', (_event, snapshot) => (usage = snapshot.usage));
    stream.on('text', (text) => live.add('text', text, isLive));
    stream.on('thinking', (text) => live.add('thinking', text, isLive));
    const message = await stream.finalMessage();
    if (!message.stop_reason) throw new Error('The stream ended without a stop reason.');
    return message;
  } catch (error) {
    throw new BrokenStream(error, { ...usage, output_tokens: Math.max(usage.output_tokens ?? 0, live.tokens) });
  } finally {
    live.close();
  }
}

/** Sends the end of the text as heartbeat details, which add nothing to history. Each is a write, so a quick reply sends none. */
class LiveText {
  readonly #sample = randomBytes(4).toString('hex');
  readonly #tails: Record<'text' | 'thinking', Tail> = { text: { from: 0, text: '' }, thinking: { from: 0, text: '' } };
  readonly #expiry = new AbortController();
  readonly #expiryTimer = setTimeout(() => this.#expiry.abort(), MAX_STREAM_MS);
  #timer: NodeJS.Timeout | undefined;
  #delay = FIRST_TEXT_MS;
  #chars = 0;

  constructor(private readonly job: Job) {}

  get deadline(): AbortSignal {
    return this.#expiry.signal;
  }

  /** An estimate, for a stream that breaks before the API has counted. */
  get tokens(): number {
    return Math.ceil(this.#chars / 4);
  }

  add(kind: 'text' | 'thinking', piece: string, isLive: boolean): void {
    this.#chars += piece.length;
    if (!isLive) return;
    const { from, text } = this.#tails[kind];
    const tail = (text + piece).slice(-TAIL_CHARS);
    this.#tails[kind] = { from: from + text.length + piece.length - tail.length, text: tail };
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#delay = TEXT_EVERY_MS;
      this.job.update({ sample: this.#sample, ...this.#tails });
    }, this.#delay);
  }

  close(): void {
    clearTimeout(this.#timer);
    clearTimeout(this.#expiryTimer);
  }
}
