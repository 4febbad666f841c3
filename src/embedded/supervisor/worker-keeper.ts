import { relative, resolve } from 'node:path';
import pLimit from 'p-limit';
import { errorMessage, UsageError } from '../../common/errors.js';
import { missingCredentials } from '../../settings/credentials.js';
import { listDifferences } from './freshness.js';
import { jsonFile } from '../home.js';
import type { LogFile } from '../log-file.js';
import type { ServedConfig, Shell, WorkerAnswer, WorkerRequest, WorkerStatus } from '../protocol.js';
import { Restarter } from './restarter.js';
import type { ServerKeeper } from './server-keeper.js';
import { type Launch, WorkerProcess } from './worker-process.js';

/** A stand-in is an extra worker that serves while the others are blocked. This limit counts both kinds. */
const MAX_WORKERS = 4;
/** A worker that was blocked must poll until it gets the retries of its calls, since only it has their results. */
const KEEP_STAND_INS_MS = 15_000;

interface Serving extends WorkerAnswer {
  process: WorkerProcess;
  needsCredentials: boolean;
  since: number;
}

/** Keeps one worker taking work, and lets those that it replaced finish theirs. */
export class WorkerKeeper {
  /** The latest worker was started with this. If it dies, the next one is too. */
  launch?: Launch;
  /** The main worker comes first, and its stand-ins follow. */
  #serving: Serving[] = [];
  #standInTimer?: NodeJS.Timeout;
  #stopping = false;
  readonly #alive = new Set<WorkerProcess>();
  /** These are the identities of dead workers whose activities have not been released for a retry yet. */
  readonly #dead: string[] = [];
  readonly #oneAtATime = pLimit(1);
  readonly #restarter: Restarter;

  constructor(
    private readonly home: string,
    private readonly server: ServerKeeper,
    private readonly log: LogFile,
  ) {
    this.#restarter = new Restarter(log, () => this.#review());
  }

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
    return this.#oneAtATime(() => (request.mode === 'keep' ? this.#keep(request) : this.#refresh(request)));
  }

  async stop(graceMs: number): Promise<void> {
    this.#stopping = true;
    await Promise.all([...this.#alive].map((worker) => worker.stop(graceMs)));
  }

  async #keep(request: WorkerRequest): Promise<WorkerAnswer> {
    if (this.launch) checkCompatible(this.launch.shell, request.shell);
    const launch = this.launch ?? { ...request, config: request.config ?? this.#configs()[0]?.path };
    try {
      const { agents } = this.#serving[0] ?? (await this.#start(launch));
      return { agents, notices: [] };
    } catch (error) {
      // These commands only need their request recorded, and a broken config is a reason to cancel.
      return {
        agents: [],
        notices: [`${errorMessage(error)}\nNo worker runs until that is fixed. Then: longhaul up`],
      };
    }
  }

  async #refresh(request: WorkerRequest): Promise<WorkerAnswer> {
    const keptShell = await this.#shellToKeep(request);
    const launch = { ...request, shell: keptShell ?? request.shell };
    const fresh = this.#serving[0]?.process.isUpToDate(launch) ? this.#serving[0] : undefined;
    if (fresh?.needsCredentials && !request.hasCredentials) throw missingCredentials();
    if (keptShell) checkCompatible(keptShell, request.shell);
    const { agents, notices } = fresh ?? (await this.#replace(launch, request.hasCredentials));
    return {
      agents,
      notices: [...(fresh ? [] : notices), ...(keptShell ? [keptShellNotice(keptShell, request.shell)] : [])],
    };
  }

  /** Returns the worker's environment if the command's differs and open runs rely on it. Only `up` overrides that. */
  async #shellToKeep({ mode, shell }: WorkerRequest): Promise<Shell | undefined> {
    const current = this.launch?.shell;
    if (mode === 'up' || !current || listDifferences(current, shell).length === 0) return undefined;
    return (await (await this.server.running()).api.hasOpenRuns()) ? current : undefined;
  }

  /** The old workers serve until the new one does, and they stay if it fails to start. */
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
    const worker = new WorkerProcess(this.home, launch, this.log.captureOutput('worker'), () => this.#review());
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
      this.#restarter.afterExit(`The worker ended (${how})`, serving.since);
    }
    if (worker.hasServed && worker.process.exitCode !== 0) this.#dead.push(worker.identity);
    this.#releaseDead();
  }

  #releaseDead(): void {
    if (this.#ready) for (const identity of this.#dead.splice(0)) this.#ready.recover(identity);
  }

  /** Starts a worker if none can take work, and lets stand-ins go once no worker has been blocked for a while. */
  #review(): void {
    clearTimeout(this.#standInTimer);
    this.#standInTimer = setTimeout(() => void this.#oneAtATime(() => this.#drainStandIns()), KEEP_STAND_INS_MS);
    this.#oneAtATime(async () => {
      if (this.launch && !this.#ready && this.#serving.length < MAX_WORKERS) await this.#start(this.launch);
    }).catch((error: unknown) => this.#stopping || this.#restarter.afterFailedStart(error));
  }

  async #drainStandIns(): Promise<void> {
    const [first] = this.#serving;
    if (first && !this.#serving.some(({ process }) => process.blocker)) await this.#drainAllBut(first);
  }

  /** On disk the paths are relative, so that a project can be moved or copied. */
  #configs(): ServedConfig[] {
    const configs = jsonFile<ServedConfig[]>(this.home, 'configs').read() ?? [];
    return configs.map(({ path, agents }) => ({ path: resolve(this.home, path), agents }));
  }

  #remember(configs: ServedConfig[]): Promise<void> {
    const portable = configs.map(({ path, agents }) => ({ path: relative(this.home, path), agents }));
    return jsonFile<ServedConfig[]>(this.home, 'configs').write(portable);
  }
}

/** With another queue or key, the command would write what the worker never gets or cannot read, and wait for ever. */
function checkCompatible(worker: Shell, command: Shell): void {
  const name = listDifferences(worker, command).find((name) => /^LONGHAUL_(TASK_QUEUE|ENCRYPTION_KEY)$/.test(name));
  if (!name) return;
  throw new UsageError(
    `${name} is not what the running worker has. Set it to match, or change the worker's: longhaul up`,
  );
}

function keptShellNotice(worker: Shell, command: Shell): string {
  const names = listDifferences(worker, command);
  const listed = names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
  return `Runs are open, so the worker keeps its environment, which differs in ${listed}. To change it: longhaul up`;
}
