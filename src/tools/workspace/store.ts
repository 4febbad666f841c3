/**
 * Keeps a workspace's files in step with its run's log. Before any use they are restored to the snapshot that the log
 * names, unless a mark says that they are there already. That one rule serves crashes, cancels, errors and resets.
 */
import { existsSync, readFileSync } from 'node:fs';
import { chmod, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { OpenFiles } from '../../agent/workspace.js';
import { UsageError } from '../../common/errors.js';
import { whileLocked } from '../../common/lock.js';
import { Snapshots } from './snapshots.js';

const STALE_LOCK_MS = 5000;

export interface Places extends Pick<Snapshots, 'files' | 'repository'> {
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
  readonly #places: Places;
  readonly #folder: string;
  readonly #mark: string;

  constructor(
    private readonly files: OpenFiles,
    private readonly signal: AbortSignal,
  ) {
    this.#folder = findFolder(files);
    this.#mark = join(this.#folder, 'current');
    const { files: copy, repository } = (this.#snapshots = new Snapshots(this.#folder, signal));
    this.#places = { files: copy, repository, scratch: join(this.#folder, 'scratch') };
  }

  async read<T>(work: (places: Places) => T | Promise<T>): Promise<T> {
    if (!(await this.#isCurrent())) await this.#locked(() => this.#restore());
    return work(this.#places);
  }

  /** If `work` throws, or the new snapshot never reaches the log, the next use undoes what it did. */
  change<T>(work: (places: Places) => T | Promise<T>, onlyFile?: string): Promise<{ value: T; snapshot?: string }> {
    return this.try(async (places) => {
      const value = await work(places);
      const snapshot = await (onlyFile ? this.#snapshots.takeFile(onlyFile) : this.#snapshots.take());
      await this.#setMark(snapshot ?? this.files.snapshot);
      return { value, snapshot: snapshot === this.files.snapshot ? undefined : snapshot };
    });
  }

  /** The next use undoes whatever `work` does. */
  try<T>(work: (places: Places) => Promise<T>): Promise<T> {
    return this.#locked(async () => {
      await this.#restore();
      await Promise.all([rm(this.#mark), mkdir(this.#places.scratch, { recursive: true })]);
      // No command could start in a folder that an earlier one has closed.
      await Promise.all(Object.values<string>({ ...this.#places }).map((folder) => chmod(folder, 0o755)));
      return work(this.#places);
    });
  }

  async #restore(): Promise<void> {
    if (await this.#isCurrent()) return;
    await rm(this.#mark, { force: true });
    await this.#snapshots.restore(this.files.snapshot);
    await this.#setMark(this.files.snapshot);
  }

  async #isCurrent(): Promise<boolean> {
    return (await readFile(this.#mark, 'utf8').catch(() => '')) === toMark(this.files.snapshot);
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
