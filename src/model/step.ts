import { randomUUID } from 'node:crypto';
import type { Agent } from '../agent/agent.js';
import { digestCalls } from '../calls/digest.js';
import { shorten } from '../calls/result.js';
import { brief } from '../common/text.js';
import { joinText } from '../log/content.js';
import { compactionThreshold, deliverable } from '../log/context.js';
import type { ModelOutcome, Reply } from '../log/entries.js';
import type { Item, Outcome } from '../log/log.js';
import type { Queued } from '../log/pool.js';
import { isOnlyLive, tallyOnlyLive } from '../log/pooled.js';
import { NO_SPEND, priceUsage, type Spend } from '../log/prices.js';
import { isRefusal } from '../log/set-aside.js';
import { CHARS_PER_TOKEN } from '../log/size.js';
import { getSpec, type RunState } from '../log/state.js';
import type { Tally } from '../log/tally.js';
import { type Transcript, withoutThinking } from '../log/transcript.js';
import { fatal, judgeError } from './errors.js';
import { publishText } from './live-text.js';
import { type ModelAttempt, orNextModel, type Planning, sendLive } from './live.js';
import { takesBatches, toApiError } from './message-batches.js';
import { checkOutput } from './output.js';
import { quoteRequest } from './quote.js';
import { type Judged, toAnswer } from './reply.js';
import { stepRequest } from './request.js';
import { markCache, observe, observeNoReply, type PerMinute, planRequest } from './route/index.js';
import { readSummary, summaryRequest } from './summary.js';

const SMALLEST_RESULT_IN_A_SUMMARY = 200;

/** The step's request and, if a message batch is the cheaper way for it, the entry that says so. */
export async function planStep(transcript: Transcript, { client, outlook, onQueued }: Planning) {
  const { state } = transcript;
  const spec = getSpec(state);
  const canBatch = takesBatches(client, spec) && ![state.seen, outlook?.seen].some((seen) => isOnlyLive(seen, spec));
  const [at, heard] = [Date.now(), deliverable(state).length];
  const { marks, batching } = planRequest(state, { purpose: 'step', outlook, canBatch, now: at });
  const request = markCache(stepRequest(transcript), marks);
  if (!batching) return { request, marks, at, heard, canBatch };
  const [bytes, quote] = [Buffer.byteLength(JSON.stringify(request)), await quoteRequest(request, state, client)];
  const queued: Queued = { type: 'queued', id: randomUUID(), at, heard, marks, bytes, quote, ...batching };
  onQueued?.(queued, request);
  return { request, marks, at, heard, canBatch, queued };
}

/** Asks the model for the run's next step, or leaves the request to a message batch if that is cheaper. */
export async function askModel(transcript: Transcript, agent: Agent, attempt: ModelAttempt): Promise<Outcome> {
  const { state } = transcript;
  const { client, pacer, outlook } = attempt;
  const spec = getSpec(state);
  const { request, marks, at, heard, canBatch, queued } = await planStep(transcript, attempt);
  // If an earlier attempt was cut off in a live request, its cost has to reach the log first.
  if (queued && !attempt.checkpoint.ifCutOff) return queued;
  const answer = await sendLive(request, transcript, agent, attempt, { onText: publishText(attempt) });
  if (answer.type !== 'reply') return judgeFailed(answer, state, heard);
  const limits = pacer.findStated(client, spec.model);
  const { seen, ...reply } = await finishReply(
    answer,
    { at: answer.sentAt ?? at, heard, marks, isBatched: false, limits },
    state,
    agent,
  );
  return outlook ? { ...reply, seen: { ...seen, ...(outlook.deadline && !canBatch && tallyOnlyLive(spec)) } } : reply;
}

/** Makes the step's outcome of what a message batch has returned, by the same verdicts as for a live request. */
export async function readReply({ state, items }: Transcript, agent: Agent, attempt: ModelAttempt): Promise<Outcome> {
  if (!state.pooled) throw new Error('The run has no request in a message batch.');
  const { id, at, heard, marks, returned, quote, isStale } = state.pooled;
  const { maxTokens, result = returned?.result ?? { reason: 'The message batch did not end in time.' } } =
    (await attempt.pickUp?.(id)) ?? {};
  // In format 2, the cost came with the entry `returned`.
  const spend = 'message' in result && !returned ? priceUsage(result.message.usage, getSpec(state)) : NO_SPEND;
  const closing = { wasPooled: true, spend } as const;
  const seen = observeNoReply(state, { at, endedAt: Date.now() });
  if (isStale)
    return { type: 'wasted', reason: 'The agent has changed since this request.', next: 'again', ...closing };
  if ('reason' in result) {
    const { reason, next, isRefused } = result;
    return {
      type: 'wasted',
      reason,
      next,
      ...(!next && { seen: { ...seen, ...(isRefused && tallyOnlyLive(getSpec(state))) } }),
      ...closing,
    };
  }
  if ('error' in result) {
    const asSent = { items, state: { ...state, inbox: state.inbox.slice(0, heard) } };
    const verdict = orNextModel(judgeError(toApiError(result.error), asSent), attempt);
    return {
      ...(verdict.type === 'transient'
        ? { type: 'wasted', reason: verdict.reason, seen }
        : judgeFailed(verdict, state, heard)),
      ...closing,
    };
  }
  const lowerLimit = maxTokens !== quote?.most ? maxTokens : undefined;
  if (lowerLimit && result.message.stop_reason === 'max_tokens') {
    const reason = `The reply needs more than the ${lowerLimit} tokens that the budget had room for.`;
    return { type: 'wasted', reason, next: 'again', cutAt: lowerLimit, ...closing };
  }
  const answer = toAnswer(result.message, state, attempt.limits.reply);
  if (answer.type !== 'reply') return { ...judgeFailed(answer, state, heard), ...closing };
  const isOutdated = (quote && state.inbox.length > heard) || undefined;
  return finishReply(
    { ...answer, ...closing, maxTokens: lowerLimit, isOutdated },
    { at, heard, marks, isBatched: true },
    state,
    agent,
  );
}

/** Notes what a failed request held. If it is refused although its newest part was set aside, its whole turn is. */
function judgeFailed(outcome: ModelOutcome, { mayBeRefused }: RunState, heard: number): ModelOutcome {
  if (outcome.type !== 'discarded' && outcome.type !== 'overflow') return outcome;
  if (!mayBeRefused || !isRefusal(outcome.error)) return { ...outcome, heard };
  const { error, spend } = outcome;
  return { type: 'setAside', cause: 'refused', reason: brief(error.message, 300), messages: 0, wholeTurn: true, spend };
}

/** Checks a typed answer, and notes what the request has shown. */
async function finishReply(
  { usage, sentAt: _sentAt, ...reply }: Judged & { type: 'reply' },
  { heard, ...made }: Pick<Queued, 'at' | 'heard' | 'marks'> & { isBatched: boolean; limits?: PerMinute },
  state: RunState,
  agent: Agent,
): Promise<Reply & { seen: Tally }> {
  const isTyped = reply.stop === 'answer' && getSpec(state).typed;
  const checked = { ...reply, ...(isTyped && (await checkOutput(joinText(reply.content), agent, getSpec(state)))) };
  const observed = observe(state, { ...made, endedAt: Date.now(), usage, stop: checked.stop });
  const digest = reply.stop === 'calls' ? digestCalls(reply.content) : undefined;
  return { ...checked, heard: heard || undefined, digest, ...observed };
}

/** Asks the model for a summary of the context. */
export async function summarise(transcript: Transcript, agent: Agent, attempt: ModelAttempt): Promise<ModelOutcome> {
  const { marks } = planRequest(transcript.state, { purpose: 'summary', canBatch: false, now: Date.now() });
  // A context that is past the window has to be cut down before it can be summarised.
  for (let room = 32_000, spent: Spend | undefined; ; room /= 2) {
    const answer = await sendLive(markCache(summaryRequest(transcript), marks), transcript, agent, attempt, { spent });
    if (answer.type === 'reply') return toSummary(answer, transcript);
    if (answer.type !== 'overflow') return judgeFailed(answer, transcript.state, 0);
    spent = answer.spend;
    if (room < SMALLEST_RESULT_IN_A_SUMMARY) return { ...fatal(answer.error.type, answer.error.message), spend: spent };
    transcript = shortenResults(transcript, room);
  }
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
  return { state, items: withoutThinking(items.map(short)) };
}
