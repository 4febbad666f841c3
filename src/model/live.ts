import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from '../agent/agent.js';
import { findModel, type ModelClient } from '../agent/models.js';
import { backOff } from '../common/backoff.js';
import { brief } from '../common/text.js';
import { type Attempt, TryAgain } from '../log/attempt.js';
import { estimateRequestTokens } from '../log/context.js';
import type { Outage } from '../log/entries.js';
import type { BatchedResult, Queued } from '../log/pool.js';
import { addSpend, type ApiUsage, NO_SPEND, priceUsage, type Spend } from '../log/prices.js';
import type { Outlook } from '../log/route.js';
import { getSpec } from '../log/state.js';
import type { Transcript } from '../log/transcript.js';
import type { Chooser } from './chooser.js';
import { fatal, judgeError, type Transient } from './errors.js';
import { withdrawText } from './live-text.js';
import type { Pacer } from './pacer.js';
import { type Judged, toAnswer } from './reply.js';
import type { ModelRequest } from './request.js';
import type { Lane } from './rotation.js';
import { StalledError, type StreamOptions, streamReply } from './stream.js';

const MAX_OUTAGE_MS = 24 * 3_600_000;
const MAX_UNRECORDED_USD = 0.001;

export interface Planning {
  client: ModelClient;
  outlook?: Outlook;
  onQueued?: (queued: Queued, request: ModelRequest) => void;
}

/** What a model step needs from whatever runs it. */
export interface ModelAttempt extends Attempt, Planning {
  pacer: Pacer;
  /** Hears how requests end. Without it, no other model takes over. */
  chooser?: Pick<Chooser, 'noteFailure' | 'noteSuccess'>;
  /** The run belongs to a batch, so its requests give way to others. */
  isBackground: boolean;
  lane?: Lane;
  /** What a message batch has made of that request, and the limit of tokens that it had there. */
  pickUp?: (id: string) => Promise<{ result: BatchedResult; maxTokens?: number } | undefined>;
}

/** One request. Whatever it may have cost reaches the log, whichever way it ends, together with what was `spent` before. */
export async function sendLive(
  request: ModelRequest,
  transcript: Transcript,
  agent: Agent,
  attempt: ModelAttempt,
  { onText, spent }: Pick<StreamOptions, 'onText'> & { spent?: Spend },
): Promise<Judged> {
  const { state } = transcript;
  const { checkpoint, client, signal, pacer, isBackground, chooser } = attempt;
  withdrawText(attempt);
  if (!spent && checkpoint.ifCutOff?.type === 'wasted') return checkpoint.ifCutOff;
  const outage = checkpoint.outage ?? state.outage;
  // Temporal times the retry of a request that cost nothing. One that was logged leaves the pause to its successor.
  if (state.outage && !checkpoint.outage) await sleep(Math.max(0, state.outage.retryAt - Date.now()), 0, { signal });

  const tokens = estimateRequestTokens(state);
  const price = (usage: ApiUsage) =>
    addSpend(
      spent ?? NO_SPEND,
      priceUsage({ ...usage, speed: usage.speed ?? Reflect.get(request, 'speed') }, getSpec(state)),
    );
  const estimate = { input_tokens: tokens };
  let usage: ApiUsage | undefined;
  let sentAt: number | undefined;
  const onLimited = () => (checkpoint.isRateLimited = true);
  try {
    const queued = { ...attempt.lane, client, model: request.model, tokens, isBackground, signal, onLimited };
    const message = await pacer.send(queued, (onHeaders) => {
      checkpoint.isRateLimited = undefined;
      sentAt = Date.now();
      // Usage changes with every piece of the reply, so it is priced only when it is read.
      checkpoint.ifCutOff = {
        type: 'wasted',
        get spend() {
          return price(usage ?? estimate);
        },
      };
      attempt.heartbeat();
      return streamReply(client, request, {
        signal,
        failures: outage?.failures ?? 0,
        isAnthropicApi: !findModel(agent, getSpec(state)).client,
        onHeaders,
        onUsage(latest) {
          // A crash before the next regular heartbeat should not hide much of the cost.
          if (!usage && price(latest).usd > price(estimate).usd + MAX_UNRECORDED_USD) attempt.heartbeat();
          usage = latest;
        },
        onText,
      });
    });
    chooser?.noteSuccess();
    const answer = { ...toAnswer(message, state, attempt.limits.reply), spend: price(message.usage) };
    return answer.type === 'reply' ? { ...answer, sentAt } : answer;
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof StalledError) usage ??= estimate;
    const spend = usage ? price(usage) : spent;
    checkpoint.ifCutOff = undefined;
    const verdict = orNextModel(
      judgeError(error, transcript, 'apiKey' in client && !client.apiKey && !outage),
      attempt,
    );
    if (verdict.type !== 'transient') return { ...verdict, spend };

    const longer = extendOutage(outage, verdict);
    if (Date.now() - longer.since > MAX_OUTAGE_MS) {
      return { ...fatal('Unavailable', `The API has failed for a day. Last: ${longer.reason}`), spend };
    }
    const times = { since: sentAt ?? Date.now(), retryAt: longer.retryAt };
    if (verdict.isOutage && chooser?.noteFailure({ cause: 'outage', reason: longer.reason }, times))
      longer.retryAt = Date.now();
    if (spend) return { type: 'wasted', spend, outage: longer };
    checkpoint.outage = longer;
    throw new TryAgain(longer.reason, longer.retryAt - Date.now());
  }
}

/** An empty account ends a run only if no other model can take over. */
export function orNextModel(verdict: ReturnType<typeof judgeError>, { chooser }: ModelAttempt): typeof verdict {
  if (verdict.type !== 'discarded' || verdict.error.type !== 'Billing') return verdict;
  const reason = brief(verdict.error.message, 500);
  const goesOn = chooser?.noteFailure({ cause: 'billing', reason }, { since: 0, retryAt: Infinity });
  return goesOn ? { type: 'transient', reason, retryAfterMs: 1 } : verdict;
}

function extendOutage(outage: Outage | undefined, { reason, retryAfterMs }: Transient): Outage {
  const { failures, since } = outage ?? { failures: 0, since: Date.now() };
  const delayMs = retryAfterMs ?? backOff(failures + 1, { firstMs: 500, maxMs: 60_000 }) * (0.75 + Math.random() / 4);
  return { failures: failures + 1, since, reason: brief(reason, 500), retryAt: Math.ceil(Date.now() + delayMs) };
}
