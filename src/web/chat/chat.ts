import { isNamed } from '../../agent/errors.js';
import type { RunHandle } from '../../client/index.js';
import type { UsageError } from '../../common/errors.js';
import { RunReader } from '../../history/reader.js';
import { isExternal, pendingRequests } from '../../log/approvals.js';
import { findRaise } from '../../log/budget.js';
import type { ResultBlock } from '../../log/content.js';
import type { Rejection } from '../../log/entries.js';
import { hasMessage, type OpenRequest } from '../../log/state.js';
import { type Caller, nameOf } from '../caller.js';
import { checkDailyBudget } from '../daily.js';
import { checkMayDecide, type Decidable, mayDecide } from '../rights.js';
import type { Services } from '../services.js';
import { findRunId, toLabels } from './ids.js';
import { lastStep, type Part } from './protocol.js';
import { toRedoPrefix, toRedoPrompt } from './redo.js';
import { SUBAGENT_SUFFIX } from './reply.js';

const MOVED_ON = 'The user sent a new message instead.';
/** A sub-agent never hears the message itself. */
const REPORT_BACK = `${MOVED_ON} Make no further call, and report what you have done.`;

/** The first decision stands, whoever made it, and the stream shows which that was. */
function ignoreIfLate(error: unknown): void {
  if (!isNamed(error, 'UsageError') || (error as UsageError).code === 'InvalidInput') throw error;
}

/** One caller's chat. It is a run that ends with each answer, and goes on with the next message. */
export class Chat {
  readonly run: RunHandle;
  readonly reader: RunReader;

  private constructor(
    readonly services: Services,
    private readonly caller: Caller,
    private readonly chatId: string,
    /** Of its run. */
    readonly id: string,
  ) {
    this.run = services.client.get(id);
    this.reader = new RunReader(services.client.temporal, id);
  }

  static async open(services: Services, caller: Caller, chatId: string): Promise<Chat> {
    return new Chat(services, caller, chatId, await findRunId(services, caller, chatId));
  }

  readonly mayDecide = (request: Decidable): boolean => mayDecide(this.caller, request);

  /** Adds the message unless the chat has it, and gives the id of its turn. */
  async send(id: string, prompt: ResultBlock[]): Promise<string> {
    const { client, agent, budget } = this.services;
    const [labels, { context }] = [toLabels(this.caller, this.chatId), this.caller];
    const by = nameOf(this.caller);
    await this.#checkBudget(id);
    if (!(await client.exists(this.id))) {
      if ((await client.start(agent, prompt, { id: this.id, messageId: id, labels, context, budget })).isNew) return id;
    }
    await this.run.send(prompt, { id, budget });
    // The model would not hear the message until these had ended. Those for somebody else go on waiting.
    const { state, requests } = await this.#read();
    const isHeldUp = state.inbox.length > 0 && state.messageIds?.at(-1) === id;
    for (const request of isHeldUp ? requests.filter(this.mayDecide) : []) {
      const reason = request.via ? REPORT_BACK : MOVED_ON;
      const ended = isExternal(request)
        ? this.run.answer(request.callId, reason, { isError: true, by })
        : this.run.reject(request.callId, reason, { by });
      await ended.catch(ignoreIfLate);
    }
    return id;
  }

  /** Asks for another reply to a message. One that is under way is not asked for twice, and one that failed goes on. */
  async redo(id: string, prompt: ResultBlock[], { isEdit = false } = {}): Promise<string> {
    if (!(await this.services.client.exists(this.id))) return this.send(id, prompt);
    const { state, ending } = await this.#read();
    if (!hasMessage(state, id)) return this.send(id, prompt);
    const latest = state.messageIds?.at(-1) ?? '';
    const prefix = toRedoPrefix(id, prompt);
    if (ending?.status !== 'completed' && (latest.startsWith(prefix) || (latest === id && !isEdit))) {
      if (ending) await this.#checkBudget();
      if (ending) await this.run.resume({ budget: findRaise(state, this.services.budget) });
      return latest;
    }
    return this.send(`${prefix}${state.step}`, toRedoPrompt(prompt));
  }

  /** A message that the chat has already costs nothing more, so its sender may still read the reply. */
  async #checkBudget(id?: string): Promise<void> {
    const { client, agent } = this.services;
    const run = { labels: toLabels(this.caller, this.chatId), context: this.caller.context };
    await checkDailyBudget(client, agent, run).catch(async (error: unknown) => {
      if (!(await client.exists(this.id)) || !hasMessage((await this.#read()).state, id)) throw error;
    });
  }

  /** Takes from a posted reply the decisions and answers that the run waits for, and nothing else. */
  async decide(parts: Part[]): Promise<void> {
    const { requests } = await this.#read();
    const decisions = requests.flatMap((request) => {
      const decision = this.#findDecision(request, parts);
      if (decision) checkMayDecide(this.caller, request);
      return decision ?? [];
    });
    await Promise.all(decisions.map((decision) => decision().catch(ignoreIfLate)));
  }

  #findDecision(request: OpenRequest, parts: Part[]): (() => Promise<void>) | undefined {
    const [{ callId }, { run }, by] = [request, this, nameOf(this.caller)];
    if (isExternal(request)) {
      const ids = [callId, callId + SUBAGENT_SUFFIX];
      const part = lastStep(parts).find((each) => ids.includes(each.toolCallId ?? '') && !each.providerExecuted);
      if (part?.state === 'output-available') return () => run.answer(callId, part.output ?? null, { by });
      if (part?.state === 'output-error') return () => run.answer(callId, part.errorText ?? '', { isError: true, by });
      return undefined;
    }
    const { approval } =
      parts.find((each) => each.state === 'approval-responded' && each.approval?.id === callId) ?? {};
    if (approval?.approved === undefined) return undefined;
    return () => (approval.approved ? run.approve(callId, { by }) : run.reject(callId, approval.reason, { by }));
  }

  /** A replay also shows requests that have been decided since, so only the run's state can tell that it waits. */
  async waitsOnlyFor(ids: string[]): Promise<boolean> {
    const { requests } = await this.#read();
    return requests.length === ids.length && requests.every(({ callId }) => ids.includes(callId));
  }

  /** Whether the model hears this message only after somebody else has decided. */
  async isHeldUpByOthers(id: string): Promise<boolean> {
    const { state, requests } = await this.#read();
    const isUnheard = state.inbox.length > 0 && !!state.messageIds?.slice(-state.inbox.length).includes(id);
    return isUnheard && requests.length > 0 && !requests.some(this.mayDecide);
  }

  async rejection(): Promise<Rejection | undefined> {
    return (await this.#read()).state.rejection;
  }

  async #read() {
    const snapshot = await this.reader.snapshot();
    const state = await this.reader.state(snapshot);
    return { state, ending: snapshot.ending, requests: snapshot.ending ? [] : pendingRequests(state) };
  }
}
