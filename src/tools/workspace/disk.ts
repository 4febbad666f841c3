/** A full disk would fail every later call, and the rollback too. So what filled it goes at once. */
import { randomBytes } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { join } from 'node:path';
import { ToolError } from '../../agent/errors.js';
import { causeChain, errorMessage } from '../../common/errors.js';
import { run } from './programs.js';

/** A file system cannot compress these away. */
const PROBE = randomBytes(128 * 1024);
const NO_ROOM = [-constants.errno.ENOSPC, -constants.errno.EDQUOT];
const GIT_HAS_NO_ROOM = /^git failed: [^]*(no space left|quota exceeded|out of diskspace|unable to write new.index)/i;

export class DiskFullError extends ToolError {
  constructor() {
    super(
      "The workspace's disk is full. This call's changes to files were undone, and what it wrote in /tmp and in folders that git ignores was removed. Write less, or delete something first.",
    );
  }
}

export const isDiskFull = (error: unknown): boolean =>
  causeChain(error).some((each) => NO_ROOM.includes(Object(each).errno) || GIT_HAS_NO_ROOM.test(errorMessage(each)));

/** A write finds a quota and a lack of inodes too, which the count of free blocks does not show. */
export async function requireRoom(folder: string): Promise<void> {
  const probe = join(folder, 'probe');
  await writeFile(probe, PROBE).finally(() => rm(probe, { force: true }));
}

/** Removes what was written in a workspace's folder since `mark` was. This needs no room itself. */
export async function removeWrittenSince(mark: string, folder: string): Promise<void> {
  const find = (...args: string[]) => run('find', [...args, '-delete'], { cwd: folder, tolerate: 1 });
  // Git touches an old object in place of writing it again, so among objects only the unfinished ones may go.
  await find('snapshots/objects', 'work/repository/objects', '-path', '*/tmp_*');
  const written = ['-cnewer', mark, '(', '!', '-type', 'd', '-o', '-empty', ')'];
  await find('work', 'scratch', '-mindepth', '1', '!', '-path', 'work/repository/objects*', ...written);
}
