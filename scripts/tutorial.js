// Follows the tutorial as its reader does: saves its files, runs its commands, and looks for the output that it shows.
import assert from 'node:assert/strict';
import { exec } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { fileOf, findTokens } from './manual.js';

/** A reader comes to this command only after the run in the background has got there. */
const MAY_COME_EARLY = /^npx longhaul approvals$/;
const TRIES = 60;

/** Makes the project `shop` in `folder`, with longhaul installed from `source`. */
export async function followTutorial(page, { folder, source, env }) {
  const project = join(folder, 'shop');
  const blocks = findTokens(page, 'code');
  for (const [index, block] of blocks.entries()) {
    if (block.lang === 'ts') writeFileSync(join(project, fileOf(block)), block.text);
    if (block.lang !== 'sh') continue;
    const script = `set -e\nexec 2>&1\n${block.text.replace('git+file:///path/to/longhaul', source)}`;
    const expected = blocks[index + 1]?.lang === 'text' ? blocks[index + 1].text.split('\n') : [];
    for (let tries = MAY_COME_EARLY.test(block.text) ? TRIES : 1; ;) {
      const { stdout } = await promisify(exec)(script, { cwd: index === 0 ? folder : project, env });
      if (expected.every((line) => stdout.includes(line))) break;
      assert(--tries > 0, `${block.text}\nshould print:\n${expected.join('\n')}\nand printed:\n${stdout}`);
    }
  }
}
