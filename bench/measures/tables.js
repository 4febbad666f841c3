import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdir, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { startLonghaul } from '../contenders/longhaul.js';
import { watchCommand } from '../harness/command.js';
import { newJob } from '../harness/job.js';
import { takeTurns, timed, until, watchMemory } from '../harness/sampling.js';
import { FILE_BYTES, writeFolder, writeSheet } from '../harness/sheets.js';
import { atMost, count, medianOf, ratioRow } from '../harness/table.js';
import { awaitWorkers, startTemporal } from '../harness/temporal.js';

const FEW_ROWS = 100;
const CONCURRENCY = 10;
const WORKER_WATCHED_MS = 3000;

export async function tables(lab) {
  const rows = [];
  for (const part of [startRows, storeFiles]) rows.push(...(await lab.runApart(part)));
  return rows;
}

async function startService(lab) {
  const temporal = await startTemporal(lab);
  const { pid, awaitAnswer } = startLonghaul(lab, temporal);
  await awaitWorkers(temporal, 1);
  return { env: temporal.env, pid, awaitAnswer };
}

/** From the command's start to the first request, with many rows and with few. */
export async function startRows(outer) {
  const trial = (rows) => () =>
    outer.runApart(async (lab) => {
      const { jobs, args } = await writeSheet(lab, rows);
      const { env, pid, awaitAnswer } = await startService(lab);
      const findRequests = () => Promise.all(jobs.slice(0, CONCURRENCY).map((job) => lab.model.findLatest(job)));
      const readWorkerPeak = watchMemory(lab, pid);
      const began = Date.now();
      const { megabytes } = await watchCommand(lab, ['run', ...args, '--id', 'rows', '--detach'], { env });
      await until('the first requests', async () => (await findRequests()).every(Boolean));
      const first = Math.min(...(await findRequests()).map(({ at }) => at));
      await sleep(WORKER_WATCHED_MS);
      await lab.model.verify(jobs[0], await awaitAnswer({ id: `rows/${jobs[0].id}` }));
      return { seconds: (first - began) / 1000, megabytes, worker: readWorkerPeak() };
    });
  const rows = outer.size(100_000, FEW_ROWS);
  const { few, many } = await takeTurns(outer.repeats, { few: trial(FEW_ROWS), many: trial(rows) });

  const row = (measure, field, unit, target) =>
    ratioRow(measure, medianOf(many, field, unit), `${FEW_ROWS} rows`, medianOf(few, field, unit), target);
  return [
    row(`${count(rows)} rows of CSV, to the first request`, 'seconds', 's', atMost(5)),
    row("the same: the command's peak memory", 'megabytes', 'MB', atMost(3)),
    row("the same: the worker's", 'worker', 'MB', atMost(1.5)),
  ];
}

/** A pilot of one row stores the whole folder. */
export async function storeFiles(outer) {
  const files = outer.size(5000, 20);
  const { bavail, bsize } = await statfs(outer.directory);
  const needed = 3 * files * FILE_BYTES;
  assert(bavail * bsize > needed, `The files need ${needed / 1e9} GB in TMPDIR. Free that, or lower --scale.`);
  const [folder, tenth] = [await writeFolder(outer, files), await writeFolder(outer, Math.ceil(files / 10))];

  const store = (path) => () =>
    outer.runApart(async (lab) => {
      const [job, { env, awaitAnswer }] = [newJob(0), await startService(lab)];
      const args = ['run', job.prompt, '--each', path, '--id', 'files', '--first', '1', '--detach'];
      const usage = await watchCommand(lab, args, { env });
      await lab.model.reaches(job, 0);
      await lab.model.verify(job, await awaitAnswer({ id: 'files/0.pdf' }));
      assert((await lab.model.findLatest(job)).bytes > FILE_BYTES, 'The request lacked its file.');
      const [given, stored] = [await readdir(path), await readdir(env.LONGHAUL_PAYLOAD_DIR)];
      assert(stored.length >= given.length, `${stored.length} of ${given.length} files were stored.`);
      return usage;
    });
  async function copy() {
    const [target, run] = [join(outer.directory, 'copy'), promisify(execFile)];
    const { ms } = await timed(async () => {
      await run('cp', ['-r', '--reflink=never', folder, target]);
      await run('sync', ['--file-system', target]);
    });
    await rm(target, { recursive: true });
    return { seconds: ms / 1000 };
  }
  const results = await takeTurns(outer.repeats, { ours: store(folder), copy, tenth: store(tenth) });

  const seconds = (name) => medianOf(results[name], 'seconds', 's');
  const memory = (name) => medianOf(results[name], 'megabytes', 'MB');
  return [
    ratioRow(`storing ${count(files)} PDFs of 1 MB`, seconds('ours'), 'synced copy', seconds('copy'), atMost(2)),
    ratioRow("the same: the command's peak memory", memory('ours'), 'a tenth of them', memory('tenth'), atMost(1.5)),
  ];
}
