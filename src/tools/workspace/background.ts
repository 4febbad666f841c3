/**
 * A workspace's servers and watchers. They are paused whenever no call is under way, so all that they write is in some
 * call's snapshot. The log lists them, and this process only makes that list true.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { CommandResult, OpenFiles } from '../../agent/workspace.js';
import { MAX_TIMER_MS } from '../../common/deadline.js';
import { errorMessage } from '../../common/errors.js';
import { brief } from '../../common/text.js';
import type { BackgroundCommand } from '../../log/files.js';
import type { Running } from '../sandbox/bubblewrap.js';
import { runSandboxed, type Sandbox } from '../sandbox/index.js';
import { type Loopback, openLoopback } from '../sandbox/loopback.js';
import { isOnline } from '../sandbox/options.js';
import { countListeners, pause, wake } from '../sandbox/pause.js';
import { outputSections } from '../support/command.js';

/** A start waits this long for the command to listen on a port or to end. A watcher does neither. */
const START_MS = 3000;
const CHECK_EVERY_MS = 3000;
/** For a run that this worker cannot ask about, or that other workers have taken over. */
const MAX_IDLE_MS = 20 * 60_000;

interface Started extends BackgroundCommand {
  stop: AbortController;
  ended: Promise<unknown>;
  running?: Running;
  result?: Omit<CommandResult, 'timedOut'>;
}

/** By the workspace's id. */
const open = new Map<string, Background>();

export const stopBackground = async (workspace: string): Promise<void> => open.get(workspace)?.close();

export class Background {
  readonly #started = new Map<number, Started>();
  #idle = new AbortController();

  private constructor(
    private readonly workspace: string,
    readonly loopback: Loopback,
    public sandbox: Sandbox,
  ) {}

  /** Runs `work` beside the commands that the log lists. Gives those that are left, and what became of the others. */
  static async beside<T>(
    files: OpenFiles,
    sandbox: Sandbox,
    work: (background: Background) => Promise<T>,
  ): Promise<{ value: T; left: BackgroundCommand[]; news: string[] }> {
    const background = open.get(files.id) ?? new Background(files.id, await openLoopback(sandbox), sandbox);
    open.set(files.id, background);
    background.sandbox = sandbox;
    try {
      const news = await background.#wake(files.background ?? []);
      const value = await work(background);
      await background.#pause();
      news.push(...background.#takeEnded());
      const left = [...background.#started.values()].map(({ id, command }) => ({ id, command }));
      if (left.length > 0) void background.#closeWhenIdle(files.isAtWork);
      else await background.close();
      return { value, left, news };
    } catch (error) {
      await background.close();
      throw error;
    }
  }

  async #wake(listed: BackgroundCommand[]): Promise<string[]> {
    this.#idle.abort();
    for (const { id, command, running, result } of this.#started.values()) {
      if (!listed.some((each) => each.id === id && each.command === command)) await this.stop(id);
      else if (running && !result) wake(running.pid);
    }
    const missing = listed.filter(({ id }) => !this.#started.has(id));
    // With a network, its start may have had effects that no rollback has undone.
    if (isOnline(this.sandbox))
      return missing.map((each) => `${describe(each)} was stopped. Start it again if you need it.`);
    for (const each of missing) await this.start(each);
    return missing.map((each) => `${describe(each)} was stopped, and has been started again.`);
  }

  async start({ id, command }: BackgroundCommand): Promise<void> {
    const started: Started = { id, command, stop: new AbortController(), ended: Promise.resolve() };
    const listeners = countListeners(this.loopback.pid);
    this.#started.set(id, started);
    started.ended = runSandboxed(command, this.sandbox, {
      timeoutMs: MAX_TIMER_MS,
      signal: started.stop.signal,
      loopback: this.loopback,
      onStart: (running) => (started.running = running),
    })
      .catch((error: unknown) => ({ code: 1, stdout: '', stderr: errorMessage(error) }))
      .then((result) => (started.result = result));
    const until = performance.now() + START_MS;
    const isReady = () => countListeners(this.loopback.pid) > listeners || performance.now() > until;
    while (!started.result && !(started.running && isReady())) await sleep(25);
  }

  /** Lets it run for that long, unless it ends. Gives what it has printed since it was last read. */
  async read(id: number, ms = 0, signal?: AbortSignal): Promise<string | undefined> {
    const started = this.#started.get(id);
    if (!started) return undefined;
    const waiting = new AbortController();
    const time = sleep(ms, undefined, { signal: AbortSignal.any([waiting.signal, ...(signal ? [signal] : [])]) });
    await Promise.race([time, started.ended]).finally(() => waiting.abort());
    return started.running ? outputSections(started.running.takeOutput()) : '';
  }

  isRunning(id: number): boolean {
    return this.#started.has(id) && !this.#started.get(id)?.result;
  }

  async stop(id: number): Promise<void> {
    const started = this.#started.get(id);
    started?.stop.abort();
    await started?.ended;
    this.#started.delete(id);
  }

  async #pause(): Promise<void> {
    for (const { running, result } of this.#started.values()) if (running && !result) await pause(running.pid);
  }

  #takeEnded(): string[] {
    return [...this.#started.values()].flatMap((started) => {
      if (!started.result) return [];
      this.#started.delete(started.id);
      return `${describe(started)} has ended with exit code ${started.result.code}.${outputSections(started.result)}`;
    });
  }

  /** One look may fall between two steps, so it takes two in a row. */
  async #closeWhenIdle(isAtWork = async () => true): Promise<void> {
    const { signal } = (this.#idle = new AbortController());
    for (let [idle, waited] = [0, 0]; idle < 2 && waited < MAX_IDLE_MS && !signal.aborted; waited += CHECK_EVERY_MS) {
      await sleep(CHECK_EVERY_MS, undefined, { signal }).catch(() => 'a call has come');
      if (!signal.aborted) idle = (await isAtWork().catch(() => true)) ? 0 : idle + 1;
    }
    if (!signal.aborted) await this.close();
  }

  async close(): Promise<void> {
    if (open.get(this.workspace) === this) open.delete(this.workspace);
    this.#idle.abort();
    await Promise.all([...this.#started.keys()].map((id) => this.stop(id)));
    this.loopback[Symbol.dispose]();
  }
}

const describe = ({ id, command }: BackgroundCommand) => `Background command ${id} (${brief(command, 80)})`;
