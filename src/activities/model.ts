import type Anthropic from '@anthropic-ai/sdk';
import { Context } from '@temporalio/activity';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Agent } from '../agents/agent.js';
import { parserOf } from '../agents/schema.js';
import { messageOf } from '../core/errors.js';
import { type Discarded, type ModelOutcome, type Overflow, type Reply, type Retired, textOf } from '../core/log.js';
import { addSpend, NO_SPEND, type Spend, spendOf } from '../core/prices.js';
import type { ModelTask } from '../core/protocol.js';
import { compactionThreshold, deliverable, specOf } from '../core/queries.js';
import { type ModelRequest, stepRequest, summaryRequest } from '../core/request.js';
import { CHARS_PER_TOKEN } from '../core/size.js';
import { dropThinking, type Transcript, transcriptOf } from '../core/transcript.js';
import { verdictOnError } from './api-errors.js';
import type { Clients } from './clients.js';
import { type Job, lastBeat, type Retry } from './jobs.js';
import type { Logs } from './logs.js';
import { countSpend } from './metrics.js';
import { fatal, unknownAgent } from './open-run.js';
import { judge } from './replies.js';
import { currentLimits, shorten, toJson } from './results.js';
import { BrokenStream, streamReply } from './stream.js';

const MAX_OUTAGE_MS = 24 * 3_600_000;
const SMALLEST_RESULT_IN_A_SUMMARY = 200;

type Setback = Retry | Discarded | Overflow | Retired;
type Answered = Omit<Reply, 'step'> & { agent: Agent };

/** Asks the model for a run's next step, or for a summary of its context. */
export class Model {
  readonly #inTurn: LimitFunction;

  constructor(
    private readonly agents: Map<string, Agent>,
    private readonly clients: Clients,
    private readonly logs: Logs,
    maxRequests: number,
  ) {
    this.#inTurn = pLimit(maxRequests);
  }

  async ask(task: ModelTask, job: Job): Promise<ModelOutcome | Retry> {
    const transcript = transcriptOf(await this.logs.at(task.cursor));
    const answered = await this.#request(transcript, stepRequest(transcript), task, job, true);
    if (answered.type !== 'reply') return answered;
    const { agent, type, ...kept } = answered;
    const reply: Reply = { type, step: task.step, heard: deliverable(transcript.state).length || undefined, ...kept };
    const isTyped = reply.stop === 'answer' && specOf(transcript.state).typed;
    return isTyped ? { ...reply, ...(await checkOutput(agent, textOf(reply.content))) } : reply;
  }

  async summarise(task: ModelTask, job: Job): Promise<ModelOutcome | Retry> {
    let transcript = transcriptOf(await this.logs.at(task.cursor));
    const spec = specOf(transcript.state);
    // A context that is past the window has to be cut down before it can be summarised. Refused requests cost nothing.
    for (let room = 32_000; ; room /= 2) {
      const answered = await this.#request(transcript, summaryRequest(transcript), task, job, false);
      if (answered.type === 'reply') return summaryOf(answered, (compactionThreshold(spec) * CHARS_PER_TOKEN) / 4);
      if (answered.type !== 'overflow') return answered;
      if (answered.spend || room < SMALLEST_RESULT_IN_A_SUMMARY)
        return { ...fatal(answered.error.type, answered.error.message), spend: answered.spend };
      transcript = withShortResults(transcript, room);
    }
  }

  async #request(
    { state, items }: Transcript,
    request: ModelRequest,
    task: ModelTask,
    job: Job,
    isLive: boolean,
  ): Promise<Answered | Setback> {
    const spec = specOf(state);
    const agent = this.agents.get(spec.name);
    if (!agent) return unknownAgent(spec.name, this.agents);
    const client = this.clients.of(agent);
    const { failures, wasted = NO_SPEND } = lastBeat();
    const charge = (usage: Partial<Anthropic.Usage>) => addSpend(wasted, countSpend(spec, spendOf(usage, spec.prices)));
    try {
      const message = await this.#inTurn(() => streamReply(client, request, { job, failures, isLive }));
      const judged = judge(message, currentLimits().reply);
      const spend = charge(message.usage);
      if (judged.type !== 'reply') return { ...judged, spend };
      const tokens = spend.inputTokens + spend.outputTokens - wasted.inputTokens - wasted.outputTokens;
      return { ...judged, container: message.container?.id, spend, tokens, agent };
    } catch (error) {
      if (job.signal.aborted || !(error instanceof BrokenStream)) throw error;
      const usesTokens = 'apiKey' in client && !client.apiKey;
      const verdict = verdictOnError(error.cause, { items, failures, usesTokens });
      const spend = charge(error.usage);
      return verdict.type === 'retry'
        ? retryWithin(verdict, spend, task, job)
        : { ...verdict, spend: spend.usd > 0 ? spend : undefined };
    }
  }
}

/** Waiting is bounded by a day, and by the budget, since a broken stream is paid for. */
function retryWithin(retry: Retry, wasted: Spend, { usdLeft }: ModelTask, job: Job): Retry | Discarded {
  const { failingSince = Date.now() } = lastBeat();
  if (wasted.usd >= usdLeft)
    return { type: 'discarded', error: { type: 'Unavailable', message: retry.reason }, spend: wasted };
  if (Date.now() - failingSince > MAX_OUTAGE_MS) {
    return { ...fatal('Unavailable', `The API has failed for a day. Last: ${retry.reason}`), spend: wasted };
  }
  Context.current().log.info('The model request failed and will be retried', { delayMs: Math.round(retry.delayMs) });
  job.update({ failingSince, wasted, sample: undefined, text: undefined, thinking: undefined });
  return retry;
}

export async function checkOutput(agent: Agent, text: string): Promise<Partial<Reply>> {
  try {
    const data: unknown = JSON.parse(text);
    return { output: agent.output ? JSON.parse(toJson(await parserOf(agent.output)(data))) : data };
  } catch (error) {
    const problem = messageOf(error).slice(0, 2000).toWellFormed();
    return {
      stop: 'invalid',
      feedback: `The answer does not fit the output schema:\n${problem}\nAnswer again, with the JSON alone.`,
    };
  }
}

function summaryOf({ stop, content, spend }: Answered, room: number): ModelOutcome {
  const text = textOf(content).trim();
  if (stop === 'answer' && text) return { type: 'summary', text, room: Math.floor(room), spend };
  return {
    type: 'discarded',
    error: { type: 'InvalidReply', message: 'The model wrote no summary when asked for one.' },
    spend,
  };
}

function withShortResults({ state, items }: Transcript, room: number): Transcript {
  const short = (item: Transcript['items'][number]) =>
    item.type === 'result' ? { ...item, content: shorten(textOf(item.content), room, '') } : item;
  const transcript = { state, items: items.map(short) };
  dropThinking(transcript);
  return transcript;
}
