/** A patch follows from two snapshots. The files on disk may be those of another step, or of a command cut off. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { OpenFiles, Patch } from '../../../agent/workspace.js';
import { listEntries } from '../listing.js';
import { loadOriginal } from '../original.js';
import { Snapshots } from '../snapshots.js';
import { findFolder } from '../store.js';
import { convertChanges } from './convert.js';
import { listLeftOut } from './left-out.js';
import { findReasons } from './select.js';
import { prepareScratch, Tree } from './trees.js';

/** The changes since the copy was made that git would track, for `git apply`. */
export async function makePatch(files: Omit<OpenFiles, 'hidden'>): Promise<Patch> {
  const { source, directory, prefix } = files;
  const { gitDir, files: copy } = new Snapshots(findFolder(files));
  const original = await loadOriginal(gitDir, source, directory);
  const scratch = await mkdtemp(join(tmpdir(), 'longhaul-patch-'));
  try {
    await prepareScratch(scratch, gitDir);
    const [base, last] = [await Tree.open(scratch, files.base), await Tree.open(scratch, files.snapshot)];
    const changes = await base.listChanges(last);
    const reasons = await findReasons(changes, original, base, last);
    const allowed = changes.filter(({ path }) => !reasons.has(path));
    const kept = await convertChanges(allowed, base);
    const converted = new Set(kept.map(({ path }) => path));
    for (const { path } of allowed) if (!converted.has(path)) reasons.set(path, 'refused');

    const patch = await base.diff(kept, [
      '--patch',
      '--binary',
      `--src-prefix=a/${prefix}`,
      `--dst-prefix=b/${prefix}`,
    ]);
    // A command may have closed the copy. Then all of its ignored folders count as changed.
    const entries = { original: original.entries, copy: await listEntries(copy).catch(() => []) };
    const leftOut = await listLeftOut(reasons, entries, [base, last]);
    // These are not enumerable, so that the patch equals any buffer with the same bytes.
    return Object.defineProperties(patch, { leftOut: { value: leftOut }, folder: { value: copy } }) as Patch;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
