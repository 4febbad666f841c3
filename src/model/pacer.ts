import type Anthropic from '@anthropic-ai/sdk';
import type { ModelClient } from '../agent/models.js';
import { readRetryAfter } from './errors.js';
import { type PacedRequest, RateLimit, type Sent } from './rate-limit.js';
import { type Lane, Rotation } from './rotation.js';
import type { PerMinute } from './route/index.js';

/** So few requests that people wait for cannot flood a back end, whatever it has refused to a batch. */
const FEW = 4;

export interface QueuedRequest extends PacedRequest, Lane {
  client: ModelClient;
  model: string;
  signal: AbortSignal;
  /** Hears that it is the rate limit which holds the request back. */
  onLimited: () => void;
}

interface Waiting extends QueuedRequest {
  limit: RateLimit;
  start: (sent: Sent) => void;
}

/** A worker's queue of model requests. It keeps to the rate limits, and lets those that a person waits for go first. */
export class Pacer {
  readonly #limits = new Map<ModelClient, Map<string, RateLimit>>();
  readonly #queues = { foreground: new Rotation<Waiting>(), background: new Rotation<Waiting>() };
  #open = 0;
  #foreground = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly maxOpen: number) {}

  /** Calls `send` once the request may go out. That passes on the headers of the response as soon as it has them. */
  async send(
    request: QueuedRequest,
    send: (onHeaders: (headers: Headers | undefined) => void) => Promise<Anthropic.Message>,
  ): Promise<Anthropic.Message> {
    const limit = this.#findLimit(request);
    let sent: Sent | undefined;
    if (!request.isBackground) this.#foreground++;
    try {
      const admitted = (sent = await this.#enqueue(request, limit));
      const message = await send((headers) => (limit.accept(admitted, headers), this.#admit()));
      limit.count(sent, message.usage);
      return message;
    } catch (error) {
      const { status, headers } = Object(error) as { status?: number; headers?: Headers };
      if (sent && status === 429) limit.refuse(sent, headers, readRetryAfter(headers));
      throw error;
    } finally {
      if (sent) this.#open--;
      if (!request.isBackground) this.#foreground--;
      this.#admit();
    }
  }

  /** The limits that the API's headers have stated for this model. */
  findStated(client: ModelClient, model: string): PerMinute {
    return this.#findLimit({ client, model }).stated;
  }

  #findLimit({ client, model }: Pick<QueuedRequest, 'client' | 'model'>): RateLimit {
    const byModel = this.#limits.get(client) ?? new Map<string, RateLimit>();
    const limit = byModel.get(model) ?? new RateLimit();
    this.#limits.set(client, byModel.set(model, limit));
    return limit;
  }

  #enqueue(request: QueuedRequest, limit: RateLimit): Promise<Sent> {
    const { signal, isBackground } = request;
    const queue = this.#queues[isBackground ? 'background' : 'foreground'];
    signal.throwIfAborted();
    return new Promise((start, reject) => {
      const waiting = { ...request, limit, start };
      signal.addEventListener('abort', () => queue.remove(waiting) && reject(signal.reason), { once: true });
      queue.add(waiting);
      this.#admit();
    });
  }

  /** Starts every request that may go now. One that has to wait holds back only later ones for its own model. */
  #admit(): void {
    const delays = new Map<RateLimit, number>();
    const mayGo = (waiting: Waiting): boolean => {
      const { limit, isBackground } = waiting;
      const delay = delays.get(limit) ?? limit.delay(waiting, !isBackground && this.#foreground <= FEW);
      if (delay <= 0) return true;
      delays.set(limit, delay);
      waiting.onLimited();
      return false;
    };
    for (const queue of Object.values(this.#queues)) {
      while (this.#open < this.maxOpen) {
        const waiting = queue.find(mayGo);
        if (!waiting) break;
        queue.remove(waiting);
        this.#open++;
        waiting.start(waiting.limit.take(waiting));
      }
    }
    clearTimeout(this.#timer);
    if (delays.size > 0) this.#timer = setTimeout(() => this.#admit(), Math.ceil(Math.min(...delays.values())));
  }
}
