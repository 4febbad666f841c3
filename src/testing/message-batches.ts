/** The Message Batches API of the scripted model. The same script answers a batch's requests, all at its end. */
import type { ServerResponse } from 'node:http';
import type { MessagesRequest } from './request.js';
import { sendError, sendJson } from './respond.js';
import { apiError, type ErrorReply, freshId } from './script.js';

const LIVE_ONLY_FIELDS = ['stream', 'speed', 'fallbacks'];
const RESULT_TYPES = ['succeeded', 'errored', 'canceled', 'expired'] as const;

type Result = { type: (typeof RESULT_TYPES)[number]; message?: object; error?: object };

export interface ScriptedBatch {
  id: string;
  requests: { custom_id: string; params: MessagesRequest }[];
  status: 'in_progress' | 'ended';
  isCancelled: boolean;
  isDeleted: boolean;
  /** Answers its first `count` requests, by default all. The others expire. */
  end(count?: number): Promise<void>;
}

export interface BatchSettings {
  /** Every message batch that was created. */
  batches: ScriptedBatch[];
  /** How long a message batch takes. With `Infinity`, it lasts until its `end()` or a cancel. Default 0. */
  batchMs: number;
  /** Is called for each creation. It may refuse that, or drop the connection with the batch created or not. */
  onCreateBatch?: () => ErrorReply | 'lose the reply' | 'lose the request' | undefined;
}

export type Answerer = (request: MessagesRequest) => Promise<{ message: object } | ErrorReply>;

const invalid = (message: string) => apiError(400, 'invalid_request_error', message);

class Batch implements ScriptedBatch {
  readonly id = freshId('msgbatch');
  readonly createdAt = new Date().toISOString();
  status: ScriptedBatch['status'] = 'in_progress';
  isCancelled = false;
  isDeleted = false;
  readonly results: { custom_id: string; result: Result }[] = [];
  #ending: Promise<void> | undefined;

  constructor(
    readonly requests: ScriptedBatch['requests'],
    private readonly answer: Answerer,
  ) {}

  end(count = Infinity): Promise<void> {
    return (this.#ending ??= this.#process(count));
  }

  async #process(count: number): Promise<void> {
    const unanswered: Result = { type: this.isCancelled ? 'canceled' : 'expired' };
    for (const [index, { custom_id, params }] of this.requests.entries()) {
      // The API gives results in any order.
      this.results.unshift({ custom_id, result: index < count ? await this.#toResult(params) : unanswered });
    }
    this.status = 'ended';
  }

  async #toResult(params: MessagesRequest): Promise<Result> {
    const field = LIVE_ONLY_FIELDS.find((name) => Reflect.get(params, name));
    const reply = field ? invalid(`${field}: not supported in a batch`) : await this.answer(params);
    return 'error' in reply
      ? { type: 'errored', error: { type: 'error', error: reply.error } }
      : { type: 'succeeded', ...reply };
  }

  toJSON(): object {
    const results = this.status === 'ended' ? this.results : [];
    const counts = RESULT_TYPES.map((type) => [type, results.filter(({ result }) => result.type === type).length]);
    return {
      type: 'message_batch',
      id: this.id,
      created_at: this.createdAt,
      processing_status: this.status,
      request_counts: { processing: this.requests.length - results.length, ...Object.fromEntries(counts) },
      results_url: this.status === 'ended' ? `/v1/messages/batches/${this.id}/results` : null,
    };
  }
}

export function serveBatches(model: BatchSettings, answer: Answerer) {
  function create(response: ServerResponse, { requests = [] }: Partial<Pick<ScriptedBatch, 'requests'>>): unknown {
    const ids = new Set(requests.map(({ custom_id }) => custom_id).filter((id) => /^[\w-]{1,64}$/.test(id)));
    if (ids.size === 0 || ids.size < requests.length) {
      return sendError(response, invalid('requests: each needs a custom_id of its own, of 1 to 64 letters and digits'));
    }
    const fault = model.onCreateBatch?.();
    if (typeof fault === 'object') return sendError(response, fault);
    if (fault === 'lose the request') return response.destroy();
    const batch = new Batch(requests, answer);
    model.batches.push(batch);
    if (Number.isFinite(model.batchMs)) setTimeout(() => void batch.end(), model.batchMs).unref();
    return fault ? response.destroy() : sendJson(response, batch);
  }

  return (method: string | undefined, path: string, body: string, response: ServerResponse): unknown => {
    const [id, action] = path.split('/').slice(4);
    const kept = model.batches.filter(({ isDeleted }) => !isDeleted) as Batch[];
    if (!id && method === 'POST') return create(response, JSON.parse(body) as object);
    if (!id) return sendJson(response, { data: kept.toReversed(), has_more: false });
    const batch = kept.find((each) => each.id === id);
    if (!batch) return sendError(response, apiError(404, 'not_found_error', `There is no message batch ${id}.`));
    if ((action === 'results' || method === 'DELETE') && batch.status !== 'ended') {
      return sendError(response, invalid('The message batch has not ended.'));
    }
    if (action === 'results') return response.end(batch.results.map((line) => `${JSON.stringify(line)}\n`).join(''));
    if (action === 'cancel' && batch.status !== 'ended') {
      batch.isCancelled = true;
      void batch.end(0);
    }
    batch.isDeleted = method === 'DELETE';
    return sendJson(response, batch);
  };
}
