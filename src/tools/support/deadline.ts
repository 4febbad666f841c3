import { type Duration, msToNumber } from '@temporalio/common/time';

/** For a tool that keeps its own time, so that it can tell the model what a timeout left behind. */
export class Deadline {
  private readonly ms: number;

  constructor(timeout: Duration) {
    this.ms = msToNumber(timeout);
  }

  /** The attempt's own timeout, which comes later. */
  get backstop(): number {
    return this.ms + 10_000;
  }

  get text(): string {
    return `${this.ms / 1000} s`;
  }

  /** The action's signal aborts with `outer`, or when the time is up. */
  async run<T>(outer: AbortSignal, action: (signal: AbortSignal) => Promise<T>): Promise<T> {
    // Node 20 can collect an `AbortSignal.timeout` that only `AbortSignal.any` holds, and then it never fires.
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), this.ms);
    try {
      return await action(AbortSignal.any([outer, late.signal]));
    } finally {
      clearTimeout(timer);
    }
  }
}
