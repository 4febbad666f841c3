/** Decides which of a run's changes may reach the user's folder. */
import type { LeftOut } from '../../../agent/workspace.js';
import type { Entry } from '../listing.js';
import type { Original } from '../original.js';
import { foldersAbove } from '../programs.js';
import type { Change, Tree } from './trees.js';

export type Reasons = Map<string, LeftOut['reason']>;

/** Windows would take these names for `.git`, so git refuses them everywhere. */
export const LIKE_GIT = /(^|[/\\])(\.git|git~1)[. ]*([/\\:]|$)/i;

/** Why each change that must stay out of the patch does so. */
export async function findReasons(changes: Change[], original: Original, base: Tree, last: Tree): Promise<Reasons> {
  const paths = changes.map(({ path }) => path);
  const [wasIgnored, isIgnored] = [await base.findIgnored(paths), await last.findIgnored(paths)];
  const wasTracked = new Set([...original.tracked, ...(await base.listTracked())]);
  const isTracked = new Set(await last.listTracked());
  const usersIgnored = new Set(original.ignored);
  const entries = new Map(original.entries.map((entry) => [entry.path, entry]));

  function judge({ path, before }: Change): LeftOut['reason'] | undefined {
    const { kind } = entries.get(path) ?? {};
    if (LIKE_GIT.test(path)) return 'refused';
    // The user has a file there that the first snapshot lacks.
    if (!before && kind && kind !== 'folder') return kind !== 'withheld' && wasIgnored.has(path) ? 'ignored' : 'unseen';
    if (!before) return isIgnored.has(path) && !isTracked.has(path) ? 'ignored' : undefined;
    // Git could not bring back a file that it ignores, so nothing that the run does to the rules opens one.
    if ([path, ...foldersAbove(path)].some((each) => usersIgnored.has(each))) return 'ignored';
    if (wasTracked.has(path)) return undefined;
    return wasIgnored.has(path) || (isIgnored.has(path) && !isTracked.has(path)) ? 'ignored' : undefined;
  }

  const reasons: Reasons = new Map();
  for (const change of changes) {
    const reason = judge(change);
    if (reason) reasons.set(change.path, reason);
  }
  const kept = changes.filter(({ path }) => !reasons.has(path));
  for (const { path } of findBlocked(kept, original.entries)) reasons.set(path, 'blocked');
  return reasons;
}

/** The new files whose place is taken by something that the patch does not remove, as a folder's may be by a file. */
function findBlocked(changes: Change[], entries: Entry[]): Change[] {
  const removed = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
  const parents = new Set(entries.flatMap(({ path }) => foldersAbove(path).slice(-1)));
  // Git removes a folder with its last file, but not one that was empty before.
  const staying = entries.filter(({ path }) => !removed.has(path) && !parents.has(`${path}/`));
  const files = new Set(staying.filter(({ kind }) => kind !== 'folder').map(({ path }) => `${path}/`));
  const folders = new Set(staying.flatMap(({ path }) => foldersAbove(path)));
  return changes.filter(
    ({ path, before }) => !before && (folders.has(`${path}/`) || foldersAbove(path).some((above) => files.has(above))),
  );
}
