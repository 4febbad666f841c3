import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { startLonghaul } from '../contenders/longhaul.js';
import { runCommand } from '../harness/command.js';
import { newJob } from '../harness/job.js';
import { interleave, median, timed, readUsage } from '../harness/sampling.js';
import { atMost, beside, count, figure, takeMedian, plainRow, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';

const SAMPLE_MS = 500;
const STALLED_MS = 120_000;
const SHOWS = 3;

/** Whether a run is as quick and as small at its end as it was a tenth of the way in. */
export async function length(lab) {
  const job = newJob(lab.steps);
  const temporal = await startTemporal(lab);
  const longhaul = startLonghaul(lab, temporal);
  await longhaul.start('compacting', job);
  const answer = longhaul.awaitAnswer(job);
  const [text, samples] = await Promise.all([answer, sampleUntil(answer, lab, job, longhaul.pid)]);
  await lab.model.verify(job, text);

  const requests = await lab.model.listRequests(job);
  const starts = await executionStarts(temporal.client, job);
  const [early, late] = chooseWindows(requests, job.steps).map(([from, to]) => {
    const isInside = (at) => from.at < at && at <= to.at;
    return {
      name: `steps ${count(from.page)} to ${count(to.page)}`,
      time: figure((to.at - from.at) / (to.page - from.page), 'ms'),
      memory: figure(median(samples.filter(({ at }) => isInside(at)).map(({ megabytes }) => megabytes)), 'MB'),
      continued: figure(starts.filter(isInside).length, 'new'),
    };
  });
  const show = await timeShow(lab, temporal, job);
  return [
    plainRow(`${count(job.steps)} × 4 KB, start to answer`, figure((requests.at(-1).at - requests[0].at) / 1000, 's')),
    ratioRow(`time for a step, ${late.name}`, late.time, early.name, early.time, atMost(1.5)),
    ratioRow("the same: the worker's memory", late.memory, early.name, early.memory, atMost(1.5)),
    beside(plainRow('the same: executions begun', late.continued), early.name, early.continued),
    plainRow('`longhaul show`', takeMedian(show.text, 's')),
    plainRow('`longhaul show --json`', takeMedian(show.json, 's')),
  ];
}

async function sampleUntil(answer, lab, job, pid) {
  const samples = [];
  const began = Date.now();
  let tenths = 0;
  while (!(await Promise.race([answer.then(() => true), sleep(SAMPLE_MS)]))) {
    const { page = 0, at = began } = (await lab.model.findLatest(job)) ?? {};
    assert(Date.now() - at < STALLED_MS, `The run has stalled at step ${page}.`);
    const { megabytes } = await readUsage(pid);
    samples.push({ at: Date.now(), megabytes });
    if (page < ((tenths + 1) * job.steps) / 10) continue;
    tenths = Math.floor((10 * page) / job.steps);
    console.error(`Step ${count(page)}, ${Math.round((Date.now() - began) / 1000)} s, ${Math.round(megabytes)} MB`);
  }
  return samples;
}

/**
 * A step's cost climbs with the context and falls at each summary. So both windows reach from one summary to another,
 * over equally many cycles: those around a tenth of the run, and the last.
 */
function chooseWindows(requests, steps) {
  const summaries = requests.filter(({ isSummary }) => isSummary);
  const cycles = Math.max(1, Math.round(summaries.length / 10));
  const nearest = Math.round(steps / 10 / (summaries[0]?.page ?? 1) - cycles / 2) - 1;
  const first = Math.max(0, nearest);
  const last = summaries.length - 1 - cycles;
  assert(first + cycles <= last, `The run had ${summaries.length} summaries, too few for two windows. Raise --steps.`);
  return [first, last].map((start) => [summaries[start], summaries[start + cycles]]);
}

async function executionStarts({ temporal }, { id }) {
  const starts = [];
  for await (const { startTime } of temporal.workflow.list({ query: `WorkflowId = "${id}"` })) starts.push(+startTime);
  return starts;
}

function timeShow(lab, { env }, job) {
  const trial = (flags, isRight) => async () => {
    const { value: output, ms } = await timed(() => runCommand(lab, ['show', job.id, ...flags], { env }));
    assert(isRight(output), `\`longhaul show ${flags.join(' ')}\` did not print the run.`);
    return ms / 1000;
  };
  return interleave(SHOWS, {
    text: trial([], (output) => output.includes(job.answer)),
    json: trial(['--json'], (output) => JSON.parse(output).steps.length === job.steps + 1),
  });
}
