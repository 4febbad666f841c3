/** A step of a program's run. The program takes the model's place: its next calls are the reply. */
import { createHash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import { head } from '../common/text.js';
import type { Attempt } from '../log/attempt.js';
import { promptToText, type ResultContent, toolUses } from '../log/content.js';
import type { Discarded, Reply } from '../log/entries.js';
import type { Item, ReplyItem, ResultItem } from '../log/log.js';
import { NO_SPEND } from '../log/prices.js';
import type { RunState } from '../log/state.js';
import type { Transcript } from '../log/transcript.js';
import { sanitise } from '../settings/sanitise.js';
import { describeFailure } from './failure.js';
import type { Thread, Threads } from './threads.js';
import type { Delivery, ProgramCall, TurnEnd } from './turn.js';

export interface ProgramAttempt extends Pick<Attempt, 'signal' | 'limits'> {
  threads: Threads;
  readWhole: (result: ResultItem) => Promise<ResultContent>;
}

const STOPPED = 'It was stopped, because the user has sent a message. Read that first.';
const DIVERGED = 'It could not go on after a restart, because it no longer made the calls that its log has.';
const TOO_LARGE = 'This call has run, and its result was too large to keep.';
const NOTHING = '(The program has ended. It returned nothing and logged nothing.)';

export async function runProgram(transcript: Transcript, attempt: ProgramAttempt): Promise<Reply | Discarded> {
  const { state } = transcript;
  const at = Math.max(Date.now(), findLatest(transcript.items).reply?.at ?? 0);
  // The first message is the code.
  const heard = state.step === 0 ? 1 : undefined;
  const isStopped = state.inbox.length > (heard ?? 0);
  const end = isStopped ? fail(STOPPED) : await advance(transcript, at, attempt);
  if (end.type === 'failed') {
    const message = sanitise(describeFailure(end, transcript));
    return { type: 'discarded', final: true, error: { type: 'ProgramFailed', message } };
  }
  const reply = { type: 'reply', step: state.step + 1, heard, at, spend: NO_SPEND, tokens: 0 } as const;
  if (end.type === 'calls') return { ...reply, stop: 'calls', ...toCalls(end.calls, state) };
  const whole = `${end.log}${end.text}`.trimEnd() || NOTHING;
  // A character may take several bytes of the payload.
  const room = Math.floor(attempt.limits.reply / 6);
  const text =
    whole.length > room ? `${head(whole, room)}\n[Cut off after ${room} of ${whole.length} characters.]` : whole;
  return { ...reply, stop: 'answer', content: [{ type: 'text', text: sanitise(text) }] };
}

const fail = (reason: string): TurnEnd => ({ type: 'failed', reason, log: '' });

/** Usually a thread still has the program, and it takes one turn. Otherwise it takes all of its log's again. */
async function advance({ state, items }: Transcript, at: number, attempt: ProgramAttempt): Promise<TurnEnd> {
  const { signal, threads } = attempt;
  // A reply that was lost, or that a Reset has dropped, had another time.
  const name = (reply: Pick<ReplyItem, 'step' | 'at'>) => `${state.key} ${reply.step} ${reply.at}`;
  const source = {
    code: state.program?.code ?? '',
    seed: createHash('sha256').update(state.key).digest().readUInt32BE(),
  };
  const { reply: latest, results } = findLatest(items);
  const turn = { at, results: await deliver(results, attempt) };
  const request = { from: latest ? name(latest) : source, to: name({ step: state.step + 1, at }), turn };

  async function replay(thread: Thread): Promise<boolean> {
    let [from, ended]: [typeof request.from, ResultItem[]] = [source, []];
    for (const item of items) {
      if (item.type === 'result') ended.push(item);
      if (item.type !== 'reply') continue;
      const turn = { at: item.at ?? 0, results: await deliver(ended, attempt) };
      if (!matches(await thread.take({ from, to: name(item), turn }, signal), item)) return false;
      [from, ended] = [name(item), []];
    }
    return true;
  }

  return threads.lend(state.key, signal, async (thread) => {
    const end = await thread.take(request, signal);
    return end ?? ((await replay(thread)) ? await thread.take(request, signal) : undefined) ?? fail(DIVERGED);
  });
}

function findLatest(items: Item[]): { reply?: ReplyItem; results: ResultItem[] } {
  const position = items.findLastIndex(({ type }) => type === 'reply');
  const results = items.slice(position + 1).filter((item) => item.type === 'result');
  return { reply: items[position] as ReplyItem | undefined, results };
}

async function deliver(results: ResultItem[], { readWhole }: ProgramAttempt): Promise<Delivery[]> {
  const deliveries: Delivery[] = [];
  for (const result of results) {
    const { index, isError, held, isCut, isJson, content } = result;
    if (isError ?? held) deliveries.push({ index, kind: 'error', text: promptToText(content).replace(/^Error: /, '') });
    else if (isCut) deliveries.push({ index, kind: 'error', text: TOO_LARGE });
    else deliveries.push({ index, kind: isJson ? 'json' : 'text', text: promptToText(await readWhole(result)) });
  }
  return deliveries;
}

function matches(end: TurnEnd | undefined, { content }: ReplyItem): boolean {
  const made = end?.type === 'calls' && end.calls.map(({ name, input }): unknown => [name, JSON.parse(input)]);
  return stringify(made) === stringify(toolUses(content).map(({ name, input }) => [name, input]));
}

/** An id has a part of the run's key, so that the requests of two programs differ in their parent. */
function toCalls(calls: ProgramCall[], { key, program }: RunState): Pick<Reply, 'content' | 'nth'> {
  const content = calls.map(({ name, input }, index) => {
    const id = `call_${key.slice(-6)}_${(program?.calls ?? 0) + index + 1}`;
    return { type: 'tool_use', id, name, input: JSON.parse(input) as unknown } as const;
  });
  return { content, ...(calls.some(({ nth }) => nth > 0) && { nth: calls.map(({ nth }) => nth) }) };
}
