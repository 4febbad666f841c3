import type { Patch } from '../../../agent/workspace.js';
import { listOmissions, type StoredFiles, withComparison } from './comparison.js';
import { convertChanges } from './convert.js';

/** The changes since the copy was made that git would track, for `git apply`. */
export function makePatch(files: StoredFiles): Promise<Patch> {
  return withComparison(files, async (comparison) => {
    const { original, base, allowed, reasons } = comparison;
    const kept = await convertChanges(allowed, base, new Set(original.work?.filtered.lfs));
    const converted = new Set(kept.map(({ path }) => path));
    for (const { path } of allowed) if (!converted.has(path)) reasons.set(path, 'refused');

    const prefixes = [`--src-prefix=a/${files.prefix}`, `--dst-prefix=b/${files.prefix}`];
    const patch = await base.diff(kept, ['--patch', '--binary', ...prefixes]);
    const { leftOut, folder } = await listOmissions(comparison);
    // These are not enumerable, so that the patch equals any buffer with the same bytes.
    return Object.defineProperties(patch, { leftOut: { value: leftOut }, folder: { value: folder } }) as Patch;
  });
}
