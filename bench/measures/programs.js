import assert from 'node:assert/strict';
import { startLonghaul } from '../contenders/longhaul.js';
import { PROGRAMS } from '../harness/command.js';
import { PAGE_BYTES } from '../harness/job.js';
import { TOOL } from '../harness/request.js';
import { interleave, timed } from '../harness/sampling.js';
import { atMost, count, figure, ratioRow, takeMedian } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { stepTrial } from '../harness/trial.js';
import { programKills } from './program-kills.js';

/** With whole pages, 10,000 calls would pass the limit on a program's log. */
const LONG_BYTES = 1024;

export async function programs(lab) {
  const rows = [];
  for (const part of [programCall, programLength, programKills]) rows.push(...(await lab.runApart(part)));
  return rows;
}

/** Runs a program that reads so many pages, one after another. Gives the meter at its start and after each part. */
async function loop(longhaul, { calls, bytes, parts = 0 }) {
  const prompt = `const meters = ${parts} ? [await tools.read_meter()] : [];
    let read = 0;
    for (let page = 1; page <= ${calls}; page++) {
      const text = await tools.${TOOL.name}({ page, bytes: ${bytes} });
      if (text.startsWith('[page ' + page + ']')) read += text.length;
      if (page % ${calls / parts} === 0) meters.push(await tools.read_meter());
    }
    return { read, meters };`;
  const answer = await longhaul.awaitAnswer(await longhaul.start('looping', { prompt }));
  assert(answer.startsWith(`{"read":${calls * bytes},`), `A program did not read all its pages: ${answer}`);
  return JSON.parse(answer).meters;
}

export async function programCall(lab) {
  const calls = lab.size(200);
  const longhaul = startLonghaul(lab, await startTemporal(lab), PROGRAMS);
  const { inner, direct } = await interleave(lab.repeats, {
    inner: async () => (await timed(() => loop(longhaul, { calls, bytes: PAGE_BYTES }))).ms / calls,
    direct: stepTrial(lab, longhaul.idempotent, calls),
  });
  const measure = `a call in a program, ${calls} × 4 KB`;
  return [ratioRow(measure, takeMedian(inner, 'ms'), 'a direct step', takeMedian(direct, 'ms'), atMost(1.25))];
}

export async function programLength(lab) {
  const part = lab.size(1000);
  const longhaul = startLonghaul(lab, await startTemporal(lab), PROGRAMS);
  const meters = await loop(longhaul, { calls: 10 * part, bytes: LONG_BYTES, parts: 10 });
  const eachCall = (field, n) => figure((meters[n][field] - meters[n - 1][field]) / part, 'ms');
  // The first part warms the worker up.
  const row = (measure, field) =>
    ratioRow(measure, eachCall(field, 10), 'its second tenth', eachCall(field, 2), atMost(1.25));
  return [
    row(`a call in the last tenth of a program, ${count(10 * part)} × 1 KB`, 'ms'),
    row("the same: the worker's processor time", 'cpuMs'),
  ];
}
