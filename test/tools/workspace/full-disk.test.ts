import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { describeWithSandbox } from '../../support/sandbox.js';
import { folderWith } from '../support.js';

const SCRIPT = fileURLToPath(new URL('full-disk.mjs', import.meta.url));

/** Bubblewrap can mount a small disk without root. */
function onSmallDisk(...commands) {
  const source = folderWith({ '.gitignore': 'out/', a: 'one\n', 'out/old': 'kept\n' });
  const disk = folderWith();
  const mount = ['--dev-bind', '/', '/', '--size', '20000000', '--tmpfs', disk];
  const args = [...mount, process.execPath, SCRIPT, source, disk, ...commands];
  return JSON.parse(execFileSync('bwrap', args, { stdio: 'pipe', encoding: 'utf8' }));
}

const EARLIER = 'echo two >> a; echo built > out/new';
/** It needs most of the disk to be free again. */
const LATER = 'head -c 15000000 /dev/zero > t && rm t && cat a out/* && ls';
const WHOLE = 'one\ntwo\nbuilt\nkept\na\nout\n';

describeWithSandbox('a full disk', () => {
  test.each([
    ['a new file', 'yes > log'],
    ['a known file', 'yes >> a'],
    ['a file in an ignored folder', 'yes > out/log'],
    ['a file with an old time', 'yes > out/log; touch -d 2001-01-01 out/log'],
    ['the scratch folder', 'yes > ../../scratch/log'],
    ['the snapshot of a large file', 'head -c 12000000 /dev/urandom > big'],
    ['the snapshot of several files', 'head -c 12000000 /dev/urandom | split -b 1000000'],
  ])('is undone, and the next command runs: %s', (_, fill) => {
    expect(onSmallDisk(EARLIER, fill, LATER)).toEqual(['', expect.stringMatching(/disk is full/), WHOLE]);
  });

  test.each(['yes > log', 'yes > out/log'])('is undone after a crash too: %s', (fill) => {
    expect(onSmallDisk(EARLIER, `${fill}; crash`, LATER)).toEqual(['', '', WHOLE]);
  });
});
