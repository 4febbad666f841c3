import type { Approval, AwaitedCall, RunEvent, RunHandle, RunReport } from '../client/index.js';
import { errorMessage, UsageError } from '../common/errors.js';
import { askForAnswer, askForDecision } from './ask.js';
import { detach, leaveOnInterrupt } from './detach.js';
import { EventView } from './event-view.js';
import { hasTerminal, Keyboard } from './keyboard.js';
import type { LaunchOptions } from './options.js';
import { note, outputsAreOne, print, printJson } from './output.js';
import { waitOutOutages } from './service-watch.js';
import { findWaitReasons } from './session.js';
import {
  command,
  describeApproval,
  describeAwaited,
  describeError,
  describeInterrupted,
  describeUsage,
  describeWait,
  howToAnswer,
  howToApply,
  howToDecide,
  howToGoOn,
} from './words.js';

/** Someone who joins a run sees this many of its steps. */
const RECAP_STEPS = 5;
/** A run recovers from a crash within this time, so a longer silence is worth explaining. */
const SILENCE_MS = 8000;

export interface FollowOptions extends LaunchOptions {
  /** Messages are read from this keyboard whenever the run waits for one. */
  chat?: Keyboard;
  /** The command asks nothing, and exits with 0 however the run ends. */
  readOnly?: boolean;
  /** Earlier steps are not shown. */
  fromStep?: number;
}

/** Shows a run until it ends, and then prints its result. */
export async function follow(run: RunHandle, options: FollowOptions): Promise<void> {
  const followCommand = options.chat ? command('run', '--chat', '--id', run.id) : command('show', run.id, '--follow');
  if (options.detach) return detach(run, followCommand, options);
  waitOutOutages();
  using _interrupt = leaveOnInterrupt(followCommand);
  using keyboard = options.chat ?? new Keyboard();
  const follower = new Follower(run, keyboard, options);
  await follower.follow(options.fromStep ?? (await latestStep(run)) - RECAP_STEPS + 1);
  const report = await run.report(options.json ? {} : { lastSteps: 0 });
  if (report.status === 'completed') follower.printAnswer(report);
  if (options.json) printJson(report);
  const hasFailed = report.status === 'failed' || report.status === 'cancelled';
  if (report.error) note(describeError(report.error), 'red');
  if (report.interrupted) note(describeInterrupted(report.interrupted), 'yellow');
  note([`${run.id}: ${report.status}; ${describeUsage(report.usage)}`, run.url].filter(Boolean).join('\n'), 'dim');
  if (report.workspace?.isChanged) note(howToApply(run.id));
  if (report.status !== 'completed')
    note(hasFailed ? howToGoOn(run.id, report.error) : `To come back: ${followCommand}`);
  if (hasFailed && !options.readOnly) process.exitCode = 1;
}

export async function latestStep(run: RunHandle): Promise<number> {
  return (await run.report({ lastSteps: 1 })).steps[0]?.step ?? 0;
}

class Follower {
  readonly #view = new EventView();
  /** The terminal shows what was typed, so the run's record of it is not shown again. */
  #typed: string | undefined;

  constructor(
    private readonly run: RunHandle,
    private readonly keyboard: Keyboard,
    private readonly options: FollowOptions,
  ) {}

  /** Returns when the run ends, or when the user leaves its chat. */
  async follow(fromStep: number): Promise<void> {
    const silence = setTimeout(() => void this.#explainSilence(), SILENCE_MS);
    try {
      if (this.options.readOnly) await this.#explainSilence();
      for await (const event of this.run.events({ fromStep })) {
        silence.refresh();
        if (event.type === 'approval') await this.#handleApproval(event);
        else if (event.type === 'awaiting') await this.#handleAwaited(event);
        else if (event.type === 'waiting' && !(await this.#promptForMessage(event))) return;
        else if (event.type !== 'message' || event.text !== this.#typed) this.#view.show(event);
      }
    } finally {
      clearTimeout(silence);
    }
  }

  printAnswer({ text }: Pick<RunReport, 'text'>): void {
    if (text !== undefined && !this.options.json && !(text === this.#view.answer && outputsAreOne())) print(text);
  }

  async #explainSilence(): Promise<void> {
    const reasons = await findWaitReasons(this.run).catch(() => []);
    const trouble = reasons.find(({ type }) => type === 'noWorker' || type === 'workerFails');
    if (trouble) note(describeWait(this.run.id, trouble), 'yellow');
  }

  async #handleApproval(approval: Approval & { step: number }): Promise<void> {
    const { run, keyboard } = this;
    const { callId, step } = approval;
    const isOpen = async () => (await run.report({ lastSteps: 0 })).approvals.some((open) => open.callId === callId);
    if (!(await isOpen())) return;
    if (hasTerminal() && !this.options.readOnly) {
      using decided = this.#abortAt(step, (event) => event.type === 'decision' && event.callId === callId);
      await askForDecision(keyboard, run, approval, decided.signal).catch(noteRefusal);
    } else note(describeApproval(approval), 'yellow');
    if (await isOpen()) note(howToDecide(run.id, callId));
  }

  async #handleAwaited(call: AwaitedCall & { step: number }): Promise<void> {
    const { run, keyboard } = this;
    const { callId, step, tool } = call;
    const isOpen = async () => (await run.report({ lastSteps: 0 })).awaiting.some((open) => open.callId === callId);
    if (!(await isOpen())) return;
    if (tool === 'ask_user' && hasTerminal() && !this.options.readOnly) {
      using answered = this.#abortAt(step, (event) => event.type === 'answered' && event.callId === callId);
      await askForAnswer(keyboard, run, call, answered.signal).catch(noteRefusal);
    } else note(describeAwaited(call), 'yellow');
    if (await isOpen()) note(howToAnswer(run.id, callId));
  }

  /** Prints the answer and, in a chat, sends the user's next message. Returns false if the user has left. */
  async #promptForMessage({ step }: RunEvent): Promise<boolean> {
    this.printAnswer(await this.run.report({ lastSteps: 0 }));
    if (!this.options.chat) note(describeWait(this.run.id, { type: 'message' }));
    using answeredElsewhere = this.#abortAt(step + 1, (event) => event.type === 'message');
    while (this.options.chat) {
      const text = await this.keyboard.message(answeredElsewhere.signal);
      if (text === undefined) return answeredElsewhere.signal.aborted;
      this.#typed = hasTerminal() ? text : undefined;
      if (await this.run.send(text).then(() => true, noteRefusal)) break;
    }
    return true;
  }

  /** Withdraws a question once the run has had its answer from elsewhere, or has ended. */
  #abortAt(fromStep: number, isAnswer: (event: RunEvent) => boolean): Disposable & { signal: AbortSignal } {
    const controller = new AbortController();
    const { signal } = controller;
    const watch = async () => {
      for await (const event of this.run.events({ fromStep, signal })) if (isAnswer(event)) return;
    };
    watch().then(
      () => controller.abort(),
      () => 'the follower meets the same error',
    );
    return { signal, [Symbol.dispose]: () => controller.abort() };
  }
}

function noteRefusal(error: unknown): false {
  if (!(error instanceof UsageError)) throw error;
  note(errorMessage(error), 'yellow');
  return false;
}
