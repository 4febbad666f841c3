import { relative, resolve } from 'node:path';
import pLimit from 'p-limit';
import { messageOf, UsageError } from '../core/errors.js';
import { missingCredentials } from '../settings/credentials.js';
import { differences } from './freshness.js';
import { remembered } from './home.js';
import type { LogFile } from './log-file.js';
import type { ServedConfig, Shell, WorkerAnswer, WorkerRequest } from './protocol.js';
import type { ServerKeeper } from './server-keeper.js';
import { Backoff } from './waiting.js';
import { type Launch, WorkerProcess } from './worker-process.js';

interface Serving extends WorkerAnswer {
  process: WorkerProcess;
  needsCredentials: boolean;
  since: number;
}

/** Keeps one worker taking work, and lets those that it replaced finish theirs. */
export class WorkerKeeper {
  /** What the latest worker was started with, and the next will be if that one dies. */
  launch?: Launch;
  #serving?: Serving;
  #stopping = false;
  readonly #alive = new Set<WorkerProcess>();
  /** The identities of dead workers whose activities nobody has released yet. */
  readonly #dead: string[] = [];
  readonly #inTurn = pLimit(1);
  readonly #backoff = new Backoff();

  constructor(
    private readonly home: string,
    private readonly server: ServerKeeper,
    private readonly log: LogFile,
  ) {}

  get status(): { pid: number } | null {
    return this.#serving ? { pid: this.#serving.process.pid } : null;
  }

  ensure(request: WorkerRequest): Promise<WorkerAnswer> {
    return this.#inTurn(() => (request.mode === 'keep' ? this.#keep(request) : this.#refresh(request)));
  }

  async stop(graceMs: number): Promise<void> {
    this.#stopping = true;
    await Promise.all([...this.#alive].map((worker) => worker.stop(graceMs)));
  }

  async #keep(request: WorkerRequest): Promise<WorkerAnswer> {
    if (this.launch) checkUnderstands(this.launch.shell, request.shell);
    const launch = this.launch ?? { ...request, config: request.config ?? this.#configs()[0]?.path };
    const { agents } = this.#serving ?? (await this.#start(launch));
    return { agents, notices: [] };
  }

  async #refresh(request: WorkerRequest): Promise<WorkerAnswer> {
    const held = await this.#heldShell(request);
    const launch = { ...request, shell: held ?? request.shell };
    const fresh = this.#serving?.process.isWhatWouldStart(launch) ? this.#serving : undefined;
    if (fresh?.needsCredentials && !request.hasCredentials) throw missingCredentials();
    if (held) checkUnderstands(held, request.shell);
    const { agents, notices } = fresh ?? (await this.#start(launch, request.hasCredentials));
    return { agents, notices: [...(fresh ? [] : notices), ...(held ? [heldNotice(held, request.shell)] : [])] };
  }

  /** The environment that open runs rely on, if this command would change it unasked. */
  async #heldShell({ mode, shell }: WorkerRequest): Promise<Shell | undefined> {
    const current = this.launch?.shell;
    if (mode === 'up' || !current || differences(current, shell).length === 0) return undefined;
    return (await (await this.server.running()).api.hasOpenRuns()) ? current : undefined;
  }

  /** The worker before it goes on serving until this one does, and for good if this one fails. */
  async #start(launch: Launch, callerHasCredentials = true): Promise<Serving> {
    const earlier = this.#configs();
    const worker = this.#spawn(launch);
    try {
      const { needsCredentials } = await worker.load(earlier);
      if (needsCredentials && !callerHasCredentials) throw missingCredentials();
      const { agents, notices, configs } = await worker.serve((await this.server.running()).address);
      await this.#remember(configs);
      const serving = { process: worker, agents, notices, needsCredentials, since: performance.now() };
      await this.#promote(serving);
      return serving;
    } catch (error) {
      await worker.stop(0);
      throw error;
    }
  }

  #spawn(launch: Launch): WorkerProcess {
    if (this.#stopping) throw new Error('The embedded service is stopping.');
    const worker = new WorkerProcess(this.home, launch, this.log.linesOf('worker'));
    this.#alive.add(worker);
    void worker.exited.then((how) => this.#ended(worker, how));
    return worker;
  }

  async #promote(serving: Serving): Promise<void> {
    if (!this.#alive.has(serving.process)) throw new UsageError('The worker ended as it started. See: longhaul logs');
    const previous = this.#serving;
    this.#serving = serving;
    this.launch = serving.process.launch;
    this.log.write('supervisor', 'info', 'A worker is up', { pid: serving.process.pid, agents: serving.agents });
    this.#releaseDead();
    await previous?.process.drain();
  }

  #ended(worker: WorkerProcess, how: string): void {
    this.#alive.delete(worker);
    if (this.#stopping) return;
    const serving = this.#serving;
    if (serving?.process === worker) {
      this.#serving = undefined;
      this.#restart(`The worker ended (${how})`, this.#backoff.afterExit(performance.now() - serving.since));
    }
    if (worker.hasServed && worker.process.exitCode !== 0) this.#dead.push(worker.identity);
    this.#releaseDead();
  }

  #releaseDead(): void {
    if (this.#serving) for (const identity of this.#dead.splice(0)) this.#serving.process.recover(identity);
  }

  #restart(reason: string, restartInMs: number): void {
    if (this.#stopping) return;
    this.log.write('supervisor', 'warn', reason, { restartInMs });
    const attempt = () =>
      this.#inTurn(async () => this.#serving ?? (this.launch && this.#start(this.launch))).catch((error: unknown) =>
        this.#restart(messageOf(error), this.#backoff.afterFailedStart()),
      );
    setTimeout(() => void attempt(), restartInMs);
  }

  /** On disk the paths are relative, so that a project can be moved or copied. */
  #configs(): ServedConfig[] {
    const configs = remembered<ServedConfig[]>(this.home, 'configs').read() ?? [];
    return configs.map(({ path, agents }) => ({ path: resolve(this.home, path), agents }));
  }

  #remember(configs: ServedConfig[]): Promise<void> {
    const portable = configs.map(({ path, agents }) => ({ path: relative(this.home, path), agents }));
    return remembered<ServedConfig[]>(this.home, 'configs').write(portable);
  }
}

/** With another queue or key, the command would write what the worker never gets or cannot read, and wait for ever. */
function checkUnderstands(worker: Shell, command: Shell): void {
  const name = differences(worker, command).find((name) => /^LONGHAUL_(TASK_QUEUE|ENCRYPTION_KEY)$/.test(name));
  if (!name) return;
  throw new UsageError(
    `${name} is not what the running worker has. Set it to match, or change the worker's: longhaul up`,
  );
}

function heldNotice(worker: Shell, command: Shell): string {
  const names = differences(worker, command);
  const listed = names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
  return `Runs are open, so the worker keeps its environment, which differs in ${listed}. To change it: longhaul up`;
}
