import { relative, resolve } from 'node:path';
import pLimit from 'p-limit';
import { errorMessage, UsageError } from '../common/errors.js';
import { missingCredentials } from '../settings/credentials.js';
import { differences } from './freshness.js';
import { remembered } from './home.js';
import type { LogFile } from './log-file.js';
import type { ServedConfig, Shell, WorkerAnswer, WorkerRequest, WorkerStatus } from './protocol.js';
import type { ServerKeeper } from './server-keeper.js';
import { Backoff } from './waiting.js';
import { type Launch, WorkerProcess } from './worker-process.js';

/** Blocked workers and their stand-ins, together. */
const MOST_SERVING = 4;
/** A worker that comes back must poll until it has met the retries of its calls, since only it has their results. */
const CALM_MS = 15_000;

interface Serving extends WorkerAnswer {
  process: WorkerProcess;
  needsCredentials: boolean;
  since: number;
}

/** Keeps one worker taking work, and lets those that it replaced finish theirs. */
export class WorkerKeeper {
  /** What the latest worker was started with, and the next will be if that one dies. */
  launch?: Launch;
  /** The worker in charge, and then those that were started because all before them were blocked. */
  #serving: Serving[] = [];
  #calm?: NodeJS.Timeout;
  #retry?: NodeJS.Timeout;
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

  get status(): WorkerStatus | null {
    const [first] = this.#serving;
    if (!first) return null;
    const blocked = [...this.#alive].flatMap(({ pid, blocker }) => (blocker ? [{ pid, ...blocker }] : []));
    const standIn = first.process.blocker && this.#ready && { pid: this.#ready.pid };
    return { pid: first.process.pid, ...(blocked.length > 0 && { blocked, standIn }) };
  }

  get #ready(): WorkerProcess | undefined {
    return this.#serving.find(({ process }) => !process.blocker)?.process;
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
    try {
      const { agents } = this.#serving[0] ?? (await this.#start(launch));
      return { agents, notices: [] };
    } catch (error) {
      // These commands only need their request recorded, and a broken config is a reason to cancel.
      return {
        agents: [],
        notices: [`${errorMessage(error)}\nNo worker runs until that is mended. Then: longhaul up`],
      };
    }
  }

  async #refresh(request: WorkerRequest): Promise<WorkerAnswer> {
    const held = await this.#heldShell(request);
    const launch = { ...request, shell: held ?? request.shell };
    const fresh = this.#serving[0]?.process.isWhatWouldStart(launch) ? this.#serving[0] : undefined;
    if (fresh?.needsCredentials && !request.hasCredentials) throw missingCredentials();
    if (held) checkUnderstands(held, request.shell);
    const { agents, notices } = fresh ?? (await this.#replace(launch, request.hasCredentials));
    return { agents, notices: [...(fresh ? [] : notices), ...(held ? [heldNotice(held, request.shell)] : [])] };
  }

  /** The environment that open runs rely on, if this command would change it unasked. */
  async #heldShell({ mode, shell }: WorkerRequest): Promise<Shell | undefined> {
    const current = this.launch?.shell;
    if (mode === 'up' || !current || differences(current, shell).length === 0) return undefined;
    return (await (await this.server.running()).api.hasOpenRuns()) ? current : undefined;
  }

  /** The workers before it go on serving until this one does, and for good if this one fails. */
  async #replace(launch: Launch, callerHasCredentials: boolean): Promise<Serving> {
    const serving = await this.#start(launch, callerHasCredentials);
    await this.#drainAllBut(serving);
    return serving;
  }

  async #drainAllBut(kept: Serving): Promise<void> {
    const others = this.#serving.filter((serving) => serving !== kept);
    this.#serving = this.#serving.filter((serving) => serving === kept);
    await Promise.all(others.map(({ process }) => process.drain()));
  }

  async #start(launch: Launch, callerHasCredentials = true): Promise<Serving> {
    const earlier = this.#configs();
    const worker = this.#spawn(launch);
    try {
      const { needsCredentials } = await worker.load(earlier);
      if (needsCredentials && !callerHasCredentials) throw missingCredentials();
      const { agents, notices, configs } = await worker.serve((await this.server.running()).address);
      await this.#remember(configs);
      const serving = { process: worker, agents, notices, needsCredentials, since: performance.now() };
      this.#promote(serving);
      return serving;
    } catch (error) {
      await worker.stop(0);
      throw error;
    }
  }

  #spawn(launch: Launch): WorkerProcess {
    if (this.#stopping) throw new Error('The embedded service is stopping.');
    const worker = new WorkerProcess(this.home, launch, this.log.linesOf('worker'), () => this.#review());
    this.#alive.add(worker);
    void worker.exited.then((how) => this.#ended(worker, how));
    return worker;
  }

  #promote(serving: Serving): void {
    if (!this.#alive.has(serving.process)) throw new UsageError('The worker ended as it started. See: longhaul logs');
    this.#serving.push(serving);
    this.launch = serving.process.launch;
    this.log.write('supervisor', 'info', 'A worker is up', { pid: serving.process.pid, agents: serving.agents });
    this.#releaseDead();
  }

  #ended(worker: WorkerProcess, how: string): void {
    this.#alive.delete(worker);
    if (this.#stopping) return;
    const serving = this.#serving.find(({ process }) => process === worker);
    if (serving) {
      this.#serving = this.#serving.filter((other) => other !== serving);
      this.#restart(`The worker ended (${how})`, this.#backoff.afterExit(performance.now() - serving.since));
    }
    if (worker.hasServed && worker.process.exitCode !== 0) this.#dead.push(worker.identity);
    this.#releaseDead();
  }

  #releaseDead(): void {
    if (this.#ready) for (const identity of this.#dead.splice(0)) this.#ready.recover(identity);
  }

  #restart(reason: string, restartInMs: number): void {
    if (this.#stopping) return;
    this.log.write('supervisor', 'warn', reason, { restartInMs });
    clearTimeout(this.#retry);
    this.#retry = setTimeout(() => this.#review(), restartInMs);
  }

  /** Starts a worker if none can take work, and lets stand-ins go once no worker has been blocked for a while. */
  #review(): void {
    clearTimeout(this.#calm);
    this.#calm = setTimeout(() => void this.#inTurn(() => this.#drainStandIns()), CALM_MS);
    this.#inTurn(async () => {
      if (this.launch && !this.#ready && this.#serving.length < MOST_SERVING) await this.#start(this.launch);
    }).catch((error: unknown) => this.#restart(errorMessage(error), this.#backoff.afterFailedStart()));
  }

  async #drainStandIns(): Promise<void> {
    const [first] = this.#serving;
    if (first && !this.#serving.some(({ process }) => process.blocker)) await this.#drainAllBut(first);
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
