// What one stream costs when nobody follows it, and how soon a follower sees its text.
import assert from 'node:assert/strict';
import { startLonghaul } from '../contenders/longhaul.js';
import { startCallRelay } from '../harness/call-relay.js';
import { narrate, newJob } from '../harness/job.js';
import { median, takeTurns } from '../harness/sampling.js';
import { atMost, figure, plainRow, takeMedian } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';
import { timeJobs } from '../harness/trial.js';

const STEP_MS = 10_000;

/** Cloud bills these once each. Activity tries, heartbeats and queries are counted in other ways. */
const BILLED_EVENTS = [
  'timerStarted',
  'workflowExecutionSignaled',
  'signalExternalWorkflowExecutionInitiated',
  'workflowExecutionUpdateAccepted',
  'upsertWorkflowSearchAttributes',
];

export async function liveText(lab) {
  const temporal = await startTemporal(lab);
  const { client } = temporal;
  const relay = await startCallRelay(lab, temporal);
  const longhaul = startLonghaul(lab, { client, env: relay.env });
  await timeJobs(lab, longhaul.fenced, [newJob(1, { replyMs: 300 })]);

  async function countActions(pages) {
    const job = newJob(pages, { replyMs: STEP_MS });
    relay.calls.length = 0;
    await timeJobs(lab, longhaul.fenced, [job]);
    const countCalls = (prefix) => relay.calls.filter((name) => name.startsWith(prefix)).length;
    const heartbeats = countCalls('RecordActivityTaskHeartbeat');
    const { events } = await client.temporal.workflow.getHandle(job.id).fetchHistory();
    assert(countCalls('RespondActivityTaskCompleted') > 0, 'The worker did not go through the relay.');
    return { heartbeats, actions: heartbeats + countCalls('QueryWorkflow') + countActionsInHistory(events) };
  }
  // The difference between two runs leaves out what a run costs once.
  const [answer, stepAndAnswer] = [await countActions(0), await countActions(1)];
  const { delays } = await takeTurns(lab.repeats, { delays: () => timeDeltas(lab, longhaul) });

  const rate = figure((1000 * answer.heartbeats) / STEP_MS, 'a second');
  const actions = figure(stepAndAnswer.actions - answer.actions, 'actions');
  return [
    plainRow('heartbeats of a stream that nobody follows', rate, atMost(0.4)),
    plainRow(`Temporal Cloud's count for such a step of ${STEP_MS / 1000} s`, actions, atMost(8)),
    plainRow('a text delta, from the model to a follower', takeMedian(delays, 'ms'), atMost(200)),
  ];
}

function countActionsInHistory(events) {
  const billed = events.filter((event) => BILLED_EVENTS.some((name) => event[`${name}EventAttributes`]));
  // History holds only an activity's last try, which has the number of them all.
  const tries = events.reduce((sum, event) => sum + (event.activityTaskStartedEventAttributes?.attempt ?? 0), 0);
  return billed.length + tries;
}

/** The median milliseconds that the deltas of one reply take to come out of `events()`. */
async function timeDeltas(lab, longhaul) {
  const replyMs = lab.size(STEP_MS, 2000);
  const job = newJob(0, { replyMs });
  const sightings = [];
  let shown = '';
  for await (const event of (await longhaul.start('fenced', job)).events()) {
    if (event.type === 'text') sightings.push({ length: (shown += event.text).length, at: Date.now() });
  }
  await lab.model.verify(job, shown);

  const { deltasAt } = await lab.model.findLatest(job);
  let written = 0;
  const delays = narrate(replyMs).map((delta, n) => {
    written += delta.length;
    return sightings.find(({ length }) => length >= written).at - deltasAt[n];
  });
  return median(delays);
}
