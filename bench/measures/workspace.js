import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { readDirective } from '../../dist/agent/returns.js';
import * as tools from '../../dist/tools/index.js';
import { makePatch } from '../../dist/tools/workspace/patch/index.js';
import { interleave, takeTurns, timed } from '../harness/sampling.js';
import { atMost, count, figure, ratioRow, takeMedian } from '../harness/table.js';

const CALLS_PER_REPEAT = 10;
const STATUSES = 5;
const CHANGES = 100;
const WORKER_BYTES = 300e6;

const newSignal = () => new AbortController().signal;
const pathOf = (n) => `packages/${Math.floor(n / 500)}/${Math.floor(n / 20) % 25}/${n}.txt`;

export async function workspace(lab) {
  // A large process is slower to start a program, so this one takes on the size of a worker.
  const ballast = Buffer.alloc(Math.max(0, WORKER_BYTES - process.memoryUsage.rss()), 1);
  lab.defer(() => ballast.length);
  const size = lab.size(20_000, 10 * CHANGES);
  return [...(await measureAt(lab, size, atMost(2))), ...(await measureAt(lab, Math.round(size / 10)))];
}

async function measureAt(lab, size, target) {
  const from = join(lab.directory, `repository-${size}`);
  const env = { ...lab.env, GIT_CONFIG_GLOBAL: '/dev/null' };
  const sh = async (script) => (await promisify(execFile)('sh', ['-ec', script], { cwd: from, env })).stdout;
  for (let n = 0; n < size; n++) {
    mkdirSync(dirname(join(from, pathOf(n))), { recursive: true });
    writeFileSync(join(from, pathOf(n)), `edit 0;\n${randomBytes(1000).toString('hex')}\n`);
  }
  await sh(`git init -q; git -c core.bigFileThreshold=1 add .; git -c user.name=b -c user.email=b@b commit -qm one`);

  const source = tools.workspace({ from });
  await source.workspace.check();
  const host = { directory: join(lab.directory, 'workspaces'), hidden: [] };
  const create = () => source.workspace.create(randomBytes(16).toString('hex'), host, { signal: newSignal() });
  const copies = await takeTurns(lab.repeats, {
    ours: () => timed(create),
    cp: () => timed(() => sh(`cp -a . ../cp-${randomBytes(4).toString('hex')}`)),
  });
  const files = { ...copies.ours[0].value, ...host };
  async function call(name, input) {
    const tool = await source.find(name);
    const result = await tool.run(input, { files, signal: newSignal() });
    files.snapshot = readDirective(result)?.snapshot ?? files.snapshot;
  }
  // Git reads a file again until it is a second older than the index.
  await sleep(1100);
  await sh('git status; sync');

  const time = (work) => async () => (await timed(work)).ms;
  const append = `echo more >> ${pathOf(0)}`;
  const nextEdit = (folder, n) => {
    const [old] = readFileSync(join(folder, pathOf(n)), 'utf8').split('\n');
    return { path: pathOf(n), old, new: `edit ${randomBytes(4).toString('hex')};` };
  };
  const copy = join(host.directory, files.id, 'work/files');
  const editFile = tools.editFile({ root: from });
  const ms = await interleave(lab.repeats * CALLS_PER_REPEAT, {
    // One shell runs several, so that this process's slow start of a program is not counted as git's time.
    status: async () => (await timed(() => sh('git status;'.repeat(STATUSES)))).ms / STATUSES,
    idle: time(() => call('run_command', { command: 'true' })),
    bareIdle: time(() => sh('true')),
    change: time(() => call('run_command', { command: append })),
    bareChange: time(() => sh(append)),
    edit: time(() => call('edit_file', nextEdit(copy, 1))),
    bareEdit: time(() => editFile.run(nextEdit(from, 1), { signal: newSignal() })),
  });

  const kilobytes = async () => (Number.parseInt(await sh(`du -sk ../workspaces/${files.id}`)) * 1024) / 1000;
  const before = await kilobytes();
  for (let n = 0; n < CHANGES; n++) await call('edit_file', nextEdit(copy, Math.floor((n * size) / CHANGES)));
  const growth = figure((await kilobytes()) - before, 'KB');
  const changed = (await makePatch(files)).toString().match(/^diff /gm).length;
  assert(changed >= CHANGES, `The patch held ${changed} files.`);

  const status = takeMedian(ms.status, 'ms');
  function added(measure, ours, bare) {
    const differences = ours.map((time, round) => time - bare[round]);
    return ratioRow(measure, takeMedian(differences, 'ms'), '`git status`', status, target);
  }
  const seconds = (results) =>
    takeMedian(
      results.map((result) => result.ms / 1000),
      's',
    );
  return [
    added(`${count(size)} files: added to a command that changes nothing`, ms.idle, ms.bareIdle),
    added('the same: to one that changes a file', ms.change, ms.bareChange),
    added('the same: to `edit_file`', ms.edit, ms.bareEdit),
    ratioRow(`the same: disk for ${CHANGES} small changes`, growth, 'the workspace', figure(before, 'KB')),
    ratioRow('the same: the first copy', seconds(copies.ours), '`cp -a`', seconds(copies.cp)),
  ];
}
