import { createHash } from 'node:crypto';
import { isNamed } from '../../agent/errors.js';
import type { RunHandle } from '../../client/index.js';
import type { RunError, UsageError } from '../../common/errors.js';
import { RunReader } from '../../history/reader.js';
import { isExternal, pendingRequests } from '../../log/approvals.js';
import { findRaise } from '../../log/budget.js';
import type { ResultBlock } from '../../log/content.js';
import { hasMessage } from '../../log/state.js';
import { type Caller, nameOf } from '../caller.js';
import type { Services } from '../services.js';
import { lastStep, type Part } from './protocol.js';
import { SUBAGENT_SUFFIX } from './reply.js';

/** A run forgets nothing, since its calls have had their effects. So the model is told what the page has dropped. */
export const REDO_NOTE = '[The user has gone back to this message, which they may have edited. Answer it anew.]';

const MOVED_ON = 'The user sent a new message instead.';
/** A sub-agent never hears the message itself. */
const REPORT_BACK = `${MOVED_ON} Make no further call, and report what you have done.`;

const REJECTED = {
  refused: 'The model has refused this request.',
  tooLong: 'This message is too long for the model.',
  file: 'The model cannot read a file in this message.',
};

const digest = (value: unknown) => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 32);

/** The first decision stands, whoever made it, and the stream shows which that was. */
function ignoreIfLate(error: unknown): void {
  if (!isNamed(error, 'UsageError') || (error as UsageError).code === 'InvalidInput') throw error;
}

/** One caller's chat. It is a run that ends with each answer, and goes on with the next message. */
export class Chat {
  readonly id: string;
  readonly run: RunHandle;
  readonly reader: RunReader;

  constructor(
    readonly services: Services,
    private readonly caller: Caller,
    chatId: string,
  ) {
    const { client, agent } = services;
    const labels = Object.entries(caller.labels).toSorted(([a], [b]) => (a < b ? -1 : 1));
    this.id = `chat-${digest([typeof agent === 'object' ? agent.name : agent, labels, chatId])}`;
    this.run = client.get(this.id);
    this.reader = new RunReader(client.temporal, this.id);
  }

  /** Adds the message unless the chat has it, and gives the id of its turn. */
  async send(id: string, prompt: ResultBlock[]): Promise<string> {
    const { client, agent, budget } = this.services;
    const { labels, context } = this.caller;
    const by = nameOf(this.caller);
    if (!(await client.exists(this.id))) {
      if ((await client.start(agent, prompt, { id: this.id, messageId: id, labels, context, budget })).isNew) return id;
    }
    await this.run.send(prompt, { id, budget });
    // The model would not hear the message until these had ended.
    const { state, requests } = await this.#read();
    const isHeldUp = state.inbox.length > 0 && state.messageIds?.at(-1) === id;
    for (const request of isHeldUp ? requests : []) {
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
    const version = `${id}~${digest(prompt).slice(0, 8)}`;
    if (ending?.status !== 'completed' && (latest.startsWith(version) || (latest === id && !isEdit))) {
      if (ending) await this.run.resume({ budget: findRaise(state, this.services.budget) });
      return latest;
    }
    return this.send(`${version}~${state.step}`, [{ type: 'text', text: REDO_NOTE }, ...prompt]);
  }

  /** Takes from a posted reply the decisions and answers that the run waits for, and nothing else. */
  async decide(parts: Part[]): Promise<void> {
    const by = nameOf(this.caller);
    const { requests } = await this.#read();
    const decideOne = async (callId: string, needsAnswer: boolean) => {
      if (needsAnswer) {
        const ids = [callId, callId + SUBAGENT_SUFFIX];
        const part = lastStep(parts).find((each) => ids.includes(each.toolCallId ?? '') && !each.providerExecuted);
        if (part?.state === 'output-available') await this.run.answer(callId, part.output ?? null, { by });
        if (part?.state === 'output-error') await this.run.answer(callId, part.errorText ?? '', { isError: true, by });
        return;
      }
      const { approval } =
        parts.find((each) => each.state === 'approval-responded' && each.approval?.id === callId) ?? {};
      if (approval?.approved) await this.run.approve(callId, { by });
      if (approval?.approved === false) await this.run.reject(callId, approval.reason, { by });
    };
    await Promise.all(requests.map((request) => decideOne(request.callId, isExternal(request)).catch(ignoreIfLate)));
  }

  /** A replay also shows requests that have been decided since, so only the run's state can tell that it waits. */
  async waitsOnlyFor(ids: string[]): Promise<boolean> {
    const { requests } = await this.#read();
    return requests.length === ids.length && requests.every(({ callId }) => ids.includes(callId));
  }

  /** What the page is told of a failed reply. The error's own message may name hosts, paths or amounts. */
  async describeFailure(error: RunError | undefined): Promise<string> {
    const { rejection } = (await this.#read()).state;
    const failed = `The reply failed (${error?.type}).`;
    return rejection ? `${failed} ${REJECTED[rejection.cause]} Send another message, and it is set aside.` : failed;
  }

  async #read() {
    const snapshot = await this.reader.snapshot();
    const state = await this.reader.state(snapshot);
    return { state, ending: snapshot.ending, requests: snapshot.ending ? [] : pendingRequests(state) };
  }
}
