import { spawn } from 'node:child_process';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import pTimeout from 'p-timeout';
import { UsageError } from '../../common/errors.js';
import { Child } from '../child.js';
import { anyChanged, listDifferences } from './freshness.js';
import { parseEntry } from '../log-file.js';
import { WORKER_MAIN } from './orphans.js';
import type { Blocker, FromWorker, ServedConfig, ToWorker, WorkerRequest } from '../protocol.js';
import { BLOCKED, fromSent, UNBLOCKED } from '../protocol.js';

const START_TIMEOUT_MS = 60_000;
const DRAIN_ANSWER_MS = 3000;
/** Without this limit, glibc would keep freed memory for each of the SDK's threads. */
export const FEW_ARENAS = { MALLOC_ARENA_MAX: '2' };

export type Launch = Pick<WorkerRequest, 'config' | 'shell' | 'program'>;
type Report<Type> = Extract<FromWorker, { type: Type }>;

/** The supervisor's handle on one worker. */
export class WorkerProcess extends Child {
  readonly identity = `${this.pid}@${hostname()}`;
  hasServed = false;
  /** This is set while the worker's main thread is blocked. */
  blocker?: Blocker;
  readonly #stamps: Record<string, number> = {};

  constructor(
    home: string,
    readonly launch: Launch,
    onLine: (line: string) => void,
    private readonly onBlockChange: () => void,
  ) {
    const { program, shell } = launch;
    const args = [join(program.dist, WORKER_MAIN), home, '--'];
    const env = { ...FEW_ARENAS, ...shell.env };
    super(spawn(program.node, args, { cwd: shell.cwd, env, stdio: ['ignore', 'pipe', 'pipe', 'ipc'] }), (line) => {
      onLine(line);
      this.#readWatchdogLine(line);
    });
    this.process.on('message', (report: FromWorker) => {
      if (report.type === 'files') Object.assign(this.#stamps, report.stamps);
    });
  }

  isUpToDate({ config, shell, program }: Launch): boolean {
    return (
      config === this.launch.config &&
      isDeepStrictEqual(program, this.launch.program) &&
      listDifferences(shell, this.launch.shell).length === 0 &&
      !anyChanged(this.#stamps)
    );
  }

  load(earlier: ServedConfig[]): Promise<Report<'loaded'>> {
    return this.#ask({ type: 'load', config: this.launch.config, earlier }, 'loaded', START_TIMEOUT_MS);
  }

  async serve(address: string): Promise<Report<'serving'>> {
    const report = await this.#ask({ type: 'serve', address, identity: this.identity }, 'serving', START_TIMEOUT_MS);
    this.hasServed = true;
    return report;
  }

  recover(identity: string): void {
    this.process.send({ type: 'recover', identity } satisfies ToWorker);
  }

  /** Resolves once the worker takes no more work. A tool may block its event loop, so the wait is bounded. */
  async drain(): Promise<void> {
    await this.#ask({ type: 'drain' }, 'draining', DRAIN_ANSWER_MS).catch(() => {});
  }

  /** Only the main thread can send messages, so the watchdog uses the log. A tool's output may precede its entry. */
  #readWatchdogLine(line: string): void {
    const { msg, runId, tool } = parseEntry(line.slice(line.lastIndexOf('{"level":'))) as Blocker & { msg?: string };
    if (msg !== BLOCKED && msg !== UNBLOCKED) return;
    this.blocker = msg === BLOCKED ? { runId, tool } : undefined;
    this.onBlockChange();
  }

  async #ask<Type extends FromWorker['type']>(request: ToWorker, type: Type, timeoutMs: number): Promise<Report<Type>> {
    const answer = new Promise<Report<Type>>((resolve, reject) => {
      this.process.on('message', (report: FromWorker) => {
        if (report.type === type) resolve(report as Report<Type>);
        if (report.type === 'failed') reject(fromSent(report.error));
      });
      void this.exited.then((how) => reject(this.#failure(`ended (${how})`)));
    });
    if (this.process.connected) this.process.send(request);
    const message = this.#failure(`did not answer in ${timeoutMs / 1000} s`);
    return pTimeout(answer, { milliseconds: timeoutMs, message });
  }

  #failure(what: string): UsageError {
    const config = this.launch.config ?? 'the built-in agent';
    return new UsageError(`The worker ${what} while it was starting with ${config}. See: longhaul logs`);
  }
}
