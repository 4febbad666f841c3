import type { ChildProcess } from 'node:child_process';
import { createInterface } from 'node:readline';
import pTimeout from 'p-timeout';

/** Wraps a child process, and passes its output on line by line. */
export class Child {
  /** Resolves to the signal or the exit code that ended the process. */
  readonly exited: Promise<string>;
  lastLine = '';

  constructor(
    readonly process: ChildProcess,
    onLine: (line: string) => void,
  ) {
    this.exited = new Promise((resolve) => {
      process.on('exit', (code, signal) => resolve(signal ?? `exit code ${code}`));
      process.on('error', (error) => process.pid ?? resolve(error.message));
    });
    for (const input of [process.stdout, process.stderr]) {
      if (!input) continue;
      createInterface({ input }).on('line', (line) => line.trim() && onLine((this.lastLine = line)));
    }
  }

  get pid(): number {
    return this.process.pid ?? 0;
  }

  /** Asks the process to end, and kills it after `graceMs`. */
  async stop(graceMs: number): Promise<void> {
    this.process.kill('SIGTERM');
    if (graceMs > 0) await pTimeout(this.exited, { milliseconds: graceMs, message: false });
    this.process.kill('SIGKILL');
    await this.exited;
  }
}
