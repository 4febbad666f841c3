import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent, ModelClient } from '../agent/agent.js';
import { shorten } from '../calls/result.js';
import { backOff } from '../common/backoff.js';
import { brief } from '../common/text.js';
import { type Attempt, TryAgain } from '../log/attempt.js';
import { joinText } from '../log/content.js';
import { compactionThreshold, deliverable, estimateRequestTokens } from '../log/context.js';
import type { ModelOutcome, Outage, Reply, Summary } from '../log/entries.js';
import type { Item } from '../log/log.js';
import { addSpend, type ApiUsage, NO_SPEND, priceUsage, type Spend } from '../log/prices.js';
import { CHARS_PER_TOKEN } from '../log/size.js';
import { getSpec } from '../log/state.js';
import { dropThinking, type Transcript } from '../log/transcript.js';
import { fatal, judgeError, type Transient } from './errors.js';
import { publishText, withdrawText } from './live-text.js';
import { checkOutput } from './output.js';
import type { Pacer } from './pacer.js';
import { judgeReply, measureContext } from './reply.js';
import { type ModelRequest, stepRequest } from './request.js';
import { StalledError, type StreamOptions, streamReply } from './stream.js';
import { readSummary, summaryRequest } from './summary.js';

const MAX_OUTAGE_MS = 24 * 3_600_000;
const MAX_UNRECORDED_USD = 0.001;
const SMALLEST_RESULT_IN_A_SUMMARY = 200;

/** What a model step needs from whatever runs it. */
export interface ModelAttempt extends Attempt {
  client: ModelClient;
  pacer: Pacer;
  /** The run belongs to a batch, so its requests give way to others. */
  isBackground: boolean;
}

/** Asks the model for the run's next step. */
export async function askModel(transcript: Transcript, agent: Agent, attempt: ModelAttempt): Promise<ModelOutcome> {
  const { state } = transcript;
  const answer = await send(stepRequest(transcript), transcript, agent, attempt, { onText: publishText(attempt) });
  if (answer.type !== 'reply') return answer;
  const reply = { ...answer, heard: deliverable(state).length || undefined };
  const isTyped = reply.stop === 'answer' && getSpec(state).typed;
  return isTyped ? { ...reply, ...(await checkOutput(joinText(reply.content), agent, getSpec(state))) } : reply;
}

/** Asks the model for a summary of the context. */
export async function summarise(transcript: Transcript, agent: Agent, attempt: ModelAttempt): Promise<ModelOutcome> {
  // A context that is past the window has to be cut down before it can be summarised.
  for (let room = 32_000, spent: Spend | undefined; ; room /= 2) {
    const answer = await send(summaryRequest(transcript), transcript, agent, attempt, { spent });
    if (answer.type === 'reply') return toSummary(answer, transcript);
    if (answer.type !== 'overflow') return answer;
    spent = answer.spend;
    if (room < SMALLEST_RESULT_IN_A_SUMMARY) return { ...fatal(answer.error.type, answer.error.message), spend: spent };
    transcript = shortenResults(transcript, room);
  }
}

/** One request. Whatever it may have cost reaches the log, whichever way it ends, together with what was `spent` before. */
async function send(
  request: ModelRequest,
  transcript: Transcript,
  agent: Agent,
  attempt: ModelAttempt,
  { onText, spent }: Pick<StreamOptions, 'onText'> & { spent?: Spend },
): Promise<Exclude<ModelOutcome, Summary>> {
  const { state } = transcript;
  const { checkpoint, client, signal, pacer, isBackground } = attempt;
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
  const recordCost = (spend: Spend) => (checkpoint.ifCutOff = { type: 'wasted', spend });
  let spend = spent;
  const onLimited = () => (checkpoint.isRateLimited = true);
  try {
    const queued = { client, model: request.model, tokens, isBackground, signal, onLimited };
    const message = await pacer.send(queued, (onHeaders) => {
      checkpoint.isRateLimited = undefined;
      const estimate = recordCost(price({ input_tokens: tokens })).spend;
      attempt.heartbeat();
      return streamReply(client, request, {
        signal,
        failures: outage?.failures ?? 0,
        isAnthropicApi: !agent.client,
        onHeaders,
        onUsage(usage) {
          const isFirst = spend === spent;
          recordCost((spend = price(usage)));
          // A crash before the next regular heartbeat should not hide much of the cost.
          if (isFirst && spend.usd > estimate.usd + MAX_UNRECORDED_USD) attempt.heartbeat();
        },
        onText,
      });
    });
    spend = price(message.usage);
    const judged = judgeReply(message, attempt.limits.reply);
    if (judged.type !== 'reply') return { ...judged, spend };
    const container = message.container?.id;
    return { ...judged, step: state.step + 1, container, spend, tokens: measureContext(message, tokens) };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof StalledError && spend === spent) spend = price({ input_tokens: tokens });
    checkpoint.ifCutOff = undefined;
    const verdict = judgeError(error, transcript, 'apiKey' in client && !client.apiKey && !outage);
    if (verdict.type !== 'transient') return { ...verdict, spend };

    const longer = extendOutage(outage, verdict);
    if (Date.now() - longer.since > MAX_OUTAGE_MS) {
      return { ...fatal('Unavailable', `The API has failed for a day. Last: ${longer.reason}`), spend };
    }
    if (spend) return { type: 'wasted', spend, outage: longer };
    checkpoint.outage = longer;
    throw new TryAgain(longer.reason, longer.retryAt - Date.now());
  }
}

function extendOutage(outage: Outage | undefined, { reason, retryAfterMs }: Transient): Outage {
  const { failures, since } = outage ?? { failures: 0, since: Date.now() };
  const delayMs = retryAfterMs ?? backOff(failures + 1, { firstMs: 500, maxMs: 60_000 }) * (0.75 + Math.random() / 4);
  return { failures: failures + 1, since, reason: brief(reason, 500), retryAt: Math.ceil(Date.now() + delayMs) };
}

function toSummary(reply: Reply, transcript: Transcript): ModelOutcome {
  const { spend } = reply;
  const text = readSummary(reply, transcript);
  const room = Math.floor((compactionThreshold(getSpec(transcript.state)) * CHARS_PER_TOKEN) / 4);
  if (text) return { type: 'summary', text, room, spend };
  const message = 'The model wrote no summary when asked for one.';
  return { type: 'discarded', error: { type: 'InvalidReply', message }, spend };
}

function shortenResults({ state, items }: Transcript, room: number): Transcript {
  const short = (item: Item) =>
    item.type === 'result' ? { ...item, content: shorten(joinText(item.content), room, '') } : item;
  const transcript = { state, items: items.map(short) };
  dropThinking(transcript);
  return transcript;
}
