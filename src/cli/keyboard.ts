import { createInterface, type Interface } from 'node:readline/promises';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { endLine } from './output.js';

/** Lines that come faster than this were pasted, or typed before anyone asked. */
const QUIET_MS = 40;

/** After a stall a timer fires before any input is read, so one more turn of the event loop follows it. */
const drain = () => sleep(QUIET_MS).then(() => setImmediate());

export const hasTerminal = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

/** Reads standard input by lines. A question returns `undefined` at the end of input, or if its signal aborts. */
export class Keyboard implements Disposable {
  #opened: Interface | undefined;
  readonly #unread: string[] = [];
  readonly #ended = new AbortController();

  get hasEnded(): boolean {
    return this.#ended.signal.aborted;
  }

  /** Takes only a line that is typed after the question shows, so that nothing is approved unseen. */
  async ask(question: string, signal?: AbortSignal): Promise<string | undefined> {
    this.#open();
    await drain();
    return this.#question(question, signal);
  }

  /** Reads the next message. On a terminal that is all that was pasted or typed meanwhile, and otherwise one line. */
  async message(signal?: AbortSignal): Promise<string | undefined> {
    while (!this.#unread.some((line) => line.trim())) {
      const line = await this.#question(hasTerminal() ? '> ' : '', signal);
      if (line === undefined && !this.#unread.some((other) => other.trim())) return undefined;
      this.#unread.unshift(line ?? '');
    }
    if (!hasTerminal()) return this.#unread.splice(0, this.#unread.findIndex((line) => line.trim()) + 1).at(-1);
    await drain();
    return this.#unread.splice(0).join('\n').trim();
  }

  async #question(question: string, signal?: AbortSignal): Promise<string | undefined> {
    if (this.hasEnded) return undefined;
    endLine();
    const either = AbortSignal.any([this.#ended.signal, ...(signal ? [signal] : [])]);
    return this.#open()
      .question(question, { signal: either })
      .catch(() => undefined);
  }

  #open(): Interface {
    return (this.#opened ??= createInterface({ input: process.stdin, output: process.stderr, terminal: hasTerminal() })
      .on('line', (line) => this.#unread.push(line))
      .on('close', () => this.#ended.abort())
      .on('SIGINT', () => process.kill(process.pid, 'SIGINT')));
  }

  [Symbol.dispose](): void {
    this.#opened?.close();
  }
}
