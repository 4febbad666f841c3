/** A run's changes follow from two snapshots. The files on disk may be those of another step, or of a command cut off. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Omissions, OpenFiles } from '../../../agent/workspace.js';
import { listEntries } from '../listing.js';
import { loadOriginal, type Original } from '../original.js';
import { Snapshots } from '../snapshots.js';
import { findFolder } from '../store.js';
import { listLeftOut } from './left-out.js';
import { findReasons, type Reasons } from './select.js';
import { type Change, prepareScratch, Tree } from './trees.js';

export type StoredFiles = Omit<OpenFiles, 'hidden'>;

export interface Comparison {
  original: Original;
  snapshots: Snapshots;
  /** A folder that is removed afterwards. */
  scratch: string;
  base: Tree;
  last: Tree;
  /** The changes that may reach the user, and why the others may not. */
  allowed: Change[];
  reasons: Reasons;
}

export async function withComparison<T>(files: StoredFiles, use: (comparison: Comparison) => Promise<T>): Promise<T> {
  const snapshots = new Snapshots(findFolder(files));
  const original = await loadOriginal(snapshots.gitDir, files.source, files.directory);
  const scratch = await mkdtemp(join(tmpdir(), 'longhaul-patch-'));
  try {
    await prepareScratch(scratch, snapshots.gitDir);
    const [base, last] = [await Tree.open(scratch, files.base), await Tree.open(scratch, files.snapshot)];
    const changes = await base.listChanges(last);
    const reasons = await findReasons(changes, original, base, last);
    const allowed = changes.filter(({ path }) => !reasons.has(path));
    return await use({ original, snapshots, scratch, base, last, allowed, reasons });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

export async function listOmissions({ original, snapshots, base, last, reasons }: Comparison): Promise<Omissions> {
  // A command may have closed the copy. Then all of its ignored folders count as changed.
  const entries = { original: original.entries, copy: await listEntries(snapshots.files).catch(() => []) };
  return { leftOut: await listLeftOut(reasons, entries, [base, last]), folder: snapshots.files };
}
