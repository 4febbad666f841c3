/** One program in its engine. Given the same turns, it makes the same calls. */
import { Intrinsics, JSException, QuickJS, type JSValueHandle } from 'quickjs-wasi';
import { stringify } from 'safe-stable-stringify';
import { errorMessage } from '../common/errors.js';
import { head, tail } from '../common/text.js';
import { ALWAYS_WHOLE_BYTES } from '../log/size.js';
import { GUEST } from './guest.js';
import { LIMITS, TOO_SLOW } from './limits.js';
import type { ProgramCall, Source, Turn, TurnEnd } from './turn.js';

const FILE = 'program.js';
const MAX_LOG_CHARS = 50_000;
/** A step's calls are one payload. Any others wait for a later step. */
const MAX_STEP = { calls: 200, bytes: 500_000 };
const NEVER_ENDS = 'It waits for a promise that nothing will settle. There are no timers.';

type Numbered = ProgramCall & { number: number };

export class Program {
  #vm!: QuickJS;
  #guest!: JSValueHandle;
  #code: string | undefined;
  #now: number;
  #stopAt = Infinity;
  /** The calls that wait for a step, and those of the latest step. */
  readonly #queue: Numbered[] = [];
  #open: Numbered[] = [];
  readonly #equalCalls = new Map<string, number>();
  #calls = 0;
  #bytes = 0;
  #log = '';
  #returned: string | undefined;
  #failure: { reason: string; line?: number } | undefined;

  private constructor({ code, seed }: Source) {
    this.#code = code;
    // The engine seeds its dice from its clock, once.
    this.#now = seed;
  }

  static async create(wasm: object, source: Source): Promise<Program> {
    const program = new Program(source);
    await program.#load(wasm);
    return program;
  }

  get memoryBytes(): number {
    return this.#vm.getLinearMemorySize();
  }

  take({ at, results }: Turn): TurnEnd {
    this.#now = at;
    this.#stopAt = performance.now() + LIMITS.computeMs;
    try {
      if (this.#code !== undefined) this.#start(this.#code);
      for (const { index, kind, text } of results) {
        this.#count(Math.min(text.length, ALWAYS_WHOLE_BYTES));
        if (!this.#failure) this.#enter('deliver', this.#open[index]?.number, kind, text);
      }
      // Calls that nothing awaits are still made.
      if (this.#queue.length === 0 && this.#returned !== undefined) this.#enter('logUnhandled');
    } catch (error) {
      const reason = error instanceof JSException ? `${error.name}: ${error.message}` : errorMessage(error);
      this.#fail(reason, (error as Error).stack);
    }
    return this.#endTurn();
  }

  async #load(wasm: object): Promise<void> {
    const vm = (this.#vm = await QuickJS.create({
      wasm,
      memoryLimit: LIMITS.memoryBytes,
      timezoneOffset: 0,
      // These would show the program real time, or the garbage collector.
      intrinsics: Intrinsics.ALL & ~Intrinsics.PERFORMANCE & ~Intrinsics.WEAK_REF,
      interruptHandler: () => this.#mustStop(),
      onUnhandledRejection: (promise: JSValueHandle, error: JSValueHandle, isHandled: boolean) => {
        if (!this.#failure) this.#callGuest('track', promise, error, isHandled);
      },
      wasi: (memory: { buffer: ArrayBuffer }) => ({
        clock_time_get: (_clock: number, _precision: bigint, result: number) => {
          new DataView(memory.buffer).setBigUint64(result, BigInt(this.#now) * 1_000_000n, true);
          return 0;
        },
      }),
    }));
    const functions: Record<string, (first: string, second: string) => unknown> = {
      call: (name, input) => this.#call(name, input),
      log: (line) => void (this.#log = tail(`${this.#log}${line}\n`, MAX_LOG_CHARS + 1)),
      finish: (text) => void (this.#returned = text),
      fail: (reason, stack) => this.#fail(reason, stack),
    };
    const host = vm.newObject();
    for (const [name, work] of Object.entries(functions)) {
      const exposed = vm.newFunction(name, (...[first, second]) =>
        vm.hostToHandle(work(first?.toString() ?? '', second?.toString() ?? '')),
      );
      vm.setProp(host, name, exposed);
    }
    this.#guest = vm.callFunction(vm.evalCode(GUEST, 'longhaul'), vm.undefined, host);
  }

  #start(code: string): void {
    this.#code = undefined;
    // With no line break before the code, the engine's line numbers are the model's.
    this.#enter('start', this.#vm.evalCode(`(async () => {${code}\n})`, FILE));
  }

  /** Calls into the engine, and lets the program go as far as it can. */
  #enter(name: string, ...args: unknown[]): void {
    this.#callGuest(name, ...args);
    while (!this.#mustStop() && this.#vm.executePendingJob());
  }

  #callGuest(name: string, ...args: unknown[]): void {
    const vm = this.#vm;
    vm.withScope(() => {
      const handles = args.map((arg) => (typeof arg === 'object' ? (arg as JSValueHandle) : vm.hostToHandle(arg)));
      vm.callFunction(this.#guest.getProp(name), vm.undefined, ...handles);
    });
  }

  /** Gives the call's number, or why it is refused. */
  #call(name: string, input: string): number | string {
    const bytes = Buffer.byteLength(input);
    if (bytes > LIMITS.inputBytes) return `A call's input is at most ${LIMITS.inputBytes} bytes of JSON.`;
    if (++this.#calls > LIMITS.calls) this.#fail(`It has passed the limit of ${LIMITS.calls} calls.`);
    this.#count(bytes);
    if (this.#failure) return 0;
    const identity = stringify([name, JSON.parse(input)]);
    const nth = this.#equalCalls.get(identity) ?? 0;
    this.#equalCalls.set(identity, nth + 1);
    this.#queue.push({ number: this.#calls, name: head(name, 100).toWellFormed(), input, nth });
    return this.#calls;
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > LIMITS.logBytes) this.#fail(`Its calls and results have passed ${LIMITS.logBytes / 1e6} MB.`);
  }

  #mustStop(): boolean {
    if (performance.now() > this.#stopAt) this.#fail(TOO_SLOW);
    return !!this.#failure;
  }

  /** The first reason stands. A limit knows its line only from the interrupt that follows it. */
  #fail(reason: string, stack = ''): void {
    const line = Number(new RegExp(`${FILE}:(\\d+)`).exec(stack)?.[1]) || undefined;
    this.#failure = { reason: this.#failure?.reason ?? reason, line: this.#failure?.line ?? line };
  }

  #endTurn(): TurnEnd {
    const isCut = this.#log.length > MAX_LOG_CHARS;
    const log = `${isCut ? '[The start of the log is left out.]\n' : ''}${this.#log}`;
    if (this.#failure) return { type: 'failed', ...this.#failure, log };
    if (this.#queue.length === 0) {
      const text = this.#returned;
      return text === undefined ? { type: 'failed', reason: NEVER_ENDS, log } : { type: 'returned', text, log };
    }
    let room = MAX_STEP.bytes;
    const next = this.#queue.slice(0, MAX_STEP.calls).filter(({ input }) => (room -= Buffer.byteLength(input)) >= 0);
    this.#open = this.#queue.splice(0, next.length);
    return { type: 'calls', calls: this.#open };
  }
}
