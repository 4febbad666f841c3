import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent, ModelClient } from '../agents/agent.js';
import { shorten } from '../calls/result.js';
import { type Attempt, TryAgain } from '../core/attempt.js';
import { backOff } from '../core/backoff.js';
import { type ModelOutcome, type Outage, type Reply, type Summary, textOf } from '../core/log.js';
import { type ApiUsage, type Spend, spendOf } from '../core/prices.js';
import { compactionThreshold, deliverable, estimateRequestTokens, specOf } from '../core/queries.js';
import { type ModelRequest, stepRequest } from '../core/request.js';
import { brief, CHARS_PER_TOKEN } from '../core/size.js';
import { dropThinking, type Item, type Transcript } from '../core/transcript.js';
import { fatal, judgeError, type Transient } from './errors.js';
import { publishText, withdrawText } from './live-text.js';
import { checkOutput } from './output.js';
import { judgeReply, measureContext } from './reply.js';
import { StalledError, type StreamOptions, streamReply } from './stream.js';
import { readSummary, summaryRequest } from './summary.js';

const MAX_OUTAGE_MS = 24 * 3_600_000;
const SMALLEST_RESULT_IN_A_SUMMARY = 200;

/** What a model step needs from whatever runs it. */
export interface ModelAttempt extends Attempt {
  client: ModelClient;
  /** Sends the request once the worker's limits allow it. */
  whenAllowed: <T>(send: () => Promise<T>) => Promise<T>;
}

/** Asks the model for the run's next step. */
export async function askModel(transcript: Transcript, agent: Agent, attempt: ModelAttempt): Promise<ModelOutcome> {
  const { state } = transcript;
  const answer = await send(stepRequest(transcript), transcript, agent, attempt, publishText(attempt));
  if (answer.type !== 'reply') return answer;
  const reply = { ...answer, heard: deliverable(state).length || undefined };
  const isTyped = reply.stop === 'answer' && specOf(state).typed;
  return isTyped ? { ...reply, ...(await checkOutput(textOf(reply.content), agent, specOf(state))) } : reply;
}

/** Asks the model for a summary of the context. */
export async function summarise(transcript: Transcript, agent: Agent, attempt: ModelAttempt): Promise<ModelOutcome> {
  // A context that is past the window has to be cut down before it can be summarised. Refused requests cost nothing.
  for (let room = 32_000; ; room /= 2) {
    const answer = await send(summaryRequest(transcript), transcript, agent, attempt);
    if (answer.type === 'reply') return toSummary(answer, transcript);
    if (answer.type !== 'overflow') return answer;
    const { error, spend } = answer;
    if (spend || room < SMALLEST_RESULT_IN_A_SUMMARY) return { ...fatal(error.type, error.message), spend };
    transcript = shortenResults(transcript, room);
  }
}

/** One request. Whatever it may have cost reaches the log, whichever way it ends. */
async function send(
  request: ModelRequest,
  transcript: Transcript,
  agent: Agent,
  attempt: ModelAttempt,
  onText?: StreamOptions['onText'],
): Promise<Exclude<ModelOutcome, Summary>> {
  const { state } = transcript;
  const { checkpoint, client, signal } = attempt;
  withdrawText(attempt);
  if (checkpoint.ifCutOff?.type === 'wasted') return checkpoint.ifCutOff;
  const outage = checkpoint.outage ?? state.outage;
  // Temporal times the retry of a request that cost nothing. One that was logged leaves the pause to its successor.
  if (state.outage && !checkpoint.outage) await sleep(Math.max(0, state.outage.retryAt - Date.now()), 0, { signal });

  const tokens = estimateRequestTokens(state);
  const price = (usage: ApiUsage) =>
    spendOf({ ...usage, speed: usage.speed ?? Reflect.get(request, 'speed') }, specOf(state));
  const expect = (spend: Spend) => (checkpoint.ifCutOff = { type: 'wasted', spend });
  let spend: Spend | undefined;
  try {
    const message = await attempt.whenAllowed(() => {
      expect(price({ input_tokens: tokens }));
      attempt.heartbeat();
      return streamReply(client, request, {
        signal,
        failures: outage?.failures ?? 0,
        isSteady: !agent.client,
        onUsage(usage) {
          if (!spend) attempt.heartbeat();
          expect((spend = price(usage)));
        },
        onText: (kind, piece) => (onText?.(kind, piece), onText && attempt.heartbeat()),
      });
    });
    spend = price(message.usage);
    const judged = judgeReply(message, attempt.limits.reply);
    if (judged.type !== 'reply') return { ...judged, spend };
    const container = message.container?.id;
    return { ...judged, step: state.step + 1, container, spend, tokens: measureContext(message, tokens) };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof StalledError) spend ??= price({ input_tokens: tokens });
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
  const room = Math.floor((compactionThreshold(specOf(transcript.state)) * CHARS_PER_TOKEN) / 4);
  if (text) return { type: 'summary', text, room, spend };
  const message = 'The model wrote no summary when asked for one.';
  return { type: 'discarded', error: { type: 'InvalidReply', message }, spend };
}

function shortenResults({ state, items }: Transcript, room: number): Transcript {
  const short = (item: Item) =>
    item.type === 'result' ? { ...item, content: shorten(textOf(item.content), room, '') } : item;
  const transcript = { state, items: items.map(short) };
  dropThinking(transcript);
  return transcript;
}
