import type { LeftOut, Omissions } from '../agent/workspace.js';

const MAX_NAMED = 20;
const REASONS: Record<LeftOut['reason'], string> = {
  ignored: 'git ignores it',
  unseen: 'you have a file there that the run was not given',
  blocked: 'something of yours that stays is in its way',
  refused: 'git would refuse its name or its encoding',
};

/** A notice for a person. It is empty if the patch has every change. */
export function describeLeftOut({ leftOut, folder }: Omissions, what = 'patch'): string {
  if (leftOut.length === 0) return '';
  const lines = leftOut.slice(0, MAX_NAMED).map(({ path, reason, files }) => {
    const name = /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
    return `  ${name}${files > 1 ? ` (${files} files)` : ''}: ${REASONS[reason]}`;
  });
  if (leftOut.length > MAX_NAMED) lines.push(`  and ${leftOut.length - MAX_NAMED} more, which "changes --json" lists`);
  return [`The ${what} leaves out the changes to:`, ...lines, `The run's own files are in ${folder}`].join('\n');
}
