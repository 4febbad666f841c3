/** Tells why a command did not find a file that the user knows to be there. */
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { isPrivatePath } from '../support/private-files.js';
import { realPath } from './paths.js';

const NOT_FOUND =
  /no such file|not found|ENOENT|n[o']t (exist|find|open|read|load|resolve|access)|failed to (read|load)/i;
const PATH = /[\w.@+-]*(\/[\w.@+-]*[\w@+-]|\/\.\.)+/g;
const MAX = { lineLength: 2000, looks: 100, named: 3 };

export function describeMissed(output: string, cwd: string, canOpen: (path: string) => boolean): string {
  const lines = output.split('\n').filter((line) => line.length < MAX.lineLength && NOT_FOUND.test(line));
  const named = new Set(lines.flatMap((line) => line.match(PATH) ?? []).slice(0, MAX.looks));
  const missed = [...named].flatMap((path) => {
    // A command's home is /tmp, so it may have looked there for something in the user's.
    const places = [resolve(cwd, path), ...(path.startsWith('/tmp/') ? [join(homedir(), path.slice(5))] : [])];
    const real = places.map(realPath).find(Boolean);
    return real && canOpen(real) && !/^\/(proc|sys|dev)\//.test(real) && !isPrivatePath(real) ? real : [];
  });
  return [...new Set(missed)]
    .slice(0, MAX.named)
    .map(
      (path) => `\n[${path} is outside the sandbox. The user can open it, by adding it to the workspace's readOnly.]`,
    )
    .join('');
}
