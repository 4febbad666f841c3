/**
 * Keeps a workspace's files in step with its run's log. Before any use they are restored to the snapshot that the log
 * names, unless a mark says that they are there already. That one rule serves crashes, cancels, errors and resets.
 */
import { existsSync, readFileSync } from 'node:fs';
import { chmod, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { OpenFiles } from '../../agent/workspace.js';
import { UsageError } from '../../common/errors.js';
import { whileLocked } from '../../common/lock.js';
import { stopBackground } from './background.js';
import { DiskFullError, isDiskFull, removeWrittenSince, requireRoom } from './disk.js';
import { Snapshots } from './snapshots.js';

const STALE_LOCK_MS = 5000;

export interface Places extends Pick<Snapshots, 'files' | 'repository' | 'gitDir'> {
  scratch: string;
}

export function findFolder({ directory, id, base, snapshot }: Omit<OpenFiles, 'hidden'>): string {
  const folder = join(directory, id);
  // A run's input can be written by hand, and these become paths and arguments.
  const isWellFormed = [id, base, snapshot].every((name) => /^[0-9a-f]{32,64}$/.test(name));
  if (isWellFormed && existsSync(folder)) return folder;
  throw new UsageError(
    `The run's workspace is not in ${directory}. It was deleted, or this is not the LONGHAUL_WORKSPACE_DIR that every worker shares.`,
    { code: 'NotFound' },
  );
}

export class Store {
  readonly #snapshots: Snapshots;
  readonly places: Places;
  readonly #folder: string;
  readonly #mark: string;

  constructor(
    private readonly files: OpenFiles,
    private readonly signal: AbortSignal,
  ) {
    this.#folder = findFolder(files);
    this.#mark = join(this.#folder, 'current');
    const { files: copy, repository, gitDir } = (this.#snapshots = new Snapshots(this.#folder, signal));
    this.places = { files: copy, repository, gitDir, scratch: join(this.#folder, 'scratch') };
  }

  async read<T>(work: (places: Places) => T | Promise<T>): Promise<T> {
    if (!(await this.#isCurrent())) await this.#locked(() => this.#restore());
    return work(this.places);
  }

  /** If `work` throws, or the new snapshot never reaches the log, the next use undoes what it did. */
  change<T>(work: (places: Places) => T | Promise<T>, onlyFile?: string): Promise<{ value: T; snapshot?: string }> {
    return this.#use(async () => {
      const value = await this.#needingRoom(work);
      const snapshot = await this.#needingRoom(() =>
        onlyFile ? this.#snapshots.takeFile(onlyFile, this.files.base) : this.#snapshots.take(this.files.base),
      );
      await this.#setMark(snapshot ?? this.files.snapshot);
      return { value, snapshot: snapshot === this.files.snapshot ? undefined : snapshot };
    });
  }

  /** The next use undoes whatever `work` does. */
  try<T>(work: (places: Places) => Promise<T>): Promise<T> {
    return this.#use(() => this.#needingRoom(work));
  }

  #use<T>(work: () => Promise<T>): Promise<T> {
    return this.#locked(async () => {
      await this.#restore();
      const { files, repository, scratch } = this.places;
      await Promise.all([this.#clearMark(), mkdir(scratch, { recursive: true })]);
      // No command could start in a folder that an earlier one has closed.
      await Promise.all([files, repository, scratch].map((folder) => chmod(folder, 0o755)));
      return work();
    });
  }

  /** A command that meets a full disk may end in any way, so the disk itself is asked. */
  async #needingRoom<T>(work: (places: Places) => T | Promise<T>): Promise<T> {
    try {
      return await Promise.resolve(this.places)
        .then(work)
        .finally(() => requireRoom(this.#folder));
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      await removeWrittenSince(this.#mark, this.#folder);
      throw new DiskFullError();
    }
  }

  async #restore(): Promise<void> {
    if (await this.#isCurrent()) return;
    // What they hold in memory belongs to the files that are about to go.
    await stopBackground(this.files.id);
    if ((await this.#readMark()) !== '') await this.#clearMark();
    const restore = () => this.#snapshots.restore(this.files.snapshot).then(() => requireRoom(this.#folder));
    await restore().catch(async (error: unknown) => {
      if (!isDiskFull(error)) throw error;
      // The call that filled the disk did not live to empty it.
      await removeWrittenSince(this.#mark, this.#folder);
      await this.#snapshots.clean();
      await this.#snapshots.restore(this.files.snapshot);
    });
    await this.#setMark(this.files.snapshot);
  }

  async #isCurrent(): Promise<boolean> {
    return (await this.#readMark()) === toMark(this.files.snapshot);
  }

  #readMark(): Promise<string | undefined> {
    return readFile(this.#mark, 'utf8').catch(() => undefined);
  }

  /** An empty mark's time tells since when the files have been changing. */
  #clearMark(): Promise<void> {
    return writeFile(this.#mark, '');
  }

  #setMark(snapshot: string): Promise<void> {
    return writeFile(this.#mark, toMark(snapshot));
  }

  /** An attempt that Temporal has given up may still be at work, also in another worker. */
  #locked<T>(work: () => Promise<T>): Promise<T> {
    return whileLocked(join(this.#folder, 'lock'), work, { staleMs: STALE_LOCK_MS, signal: this.signal });
  }
}

/** A power cut may lose files that were written before the mark, so a mark holds only until the machine restarts. */
const toMark = (snapshot: string) => `${snapshot} ${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8')}`;
