// Jobs that together use every workflow, activity and signal. Each plays on a server of its own, which is saved whole.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, subagent } from '../../src/index.js';
import { ledgerOf } from '../../src/jobs/protocol.js';
import { apiError, text, textOf, toolCall } from '../../src/testing/index.js';
import { codeMode, sleep } from '../../src/tools/index.js';
import { DOLLAR, puppet } from '../support/tools.js';
import { until } from '../support/until.js';
import { buildRelease, install, TODAY, VERSIONS } from '../upgrade/releases.js';
import { scenarios } from './scenarios.js';

const tools = [puppet('charge'), puppet('refund', { needsApproval: true }), sleep()];
const clerk = defineAgent({ name: 'clerk', tools });
const office = defineAgent({ name: 'office', tools: [...tools, subagent(clerk)], onEnd() {} });

const watched = { tools: office.tools, onAlert() {} };
export const agents = [
  office,
  defineAgent({
    name: 'programmer',
    tools: [codeMode({ tools: [...office.tools, puppet('rare', { deferred: true })] })],
  }),
  defineAgent({ name: 'capped', ...watched, dailyBudget: { usd: 2.5, per: 'tenant' } }),
  defineAgent({ name: 'tight', dailyBudget: { usd: 0.1 } }),
  defineAgent({ name: 'watched', ...watched }),
  defineAgent({
    name: 'guarded',
    tools: [
      puppet('charge', { rateLimit: { perSecond: 0.4 } }),
      puppet('browse', { idempotent: true, untrusted: true, outbound: true }),
    ],
    beforeCall: ({ input }) => ({ deny: { deny: 'No.' }, change: { input: { tag: 'changed' } } })[input.tag],
    afterCall: ({ text }) => text.toUpperCase(),
  }),
  defineAgent({
    name: 'thrifty',
    model: 'claude-haiku-5-5',
    escalate: [{ model: 'claude-sonnet-5-6' }],
    verify: (answer) => answer.text === 'done',
  }),
];

const charge = toolCall('charge', { tag: 'x' }, 'charge');
const refund = toolCall('refund', { tag: 'x' }, 'refund');
const delegate = (prompt, to = 'clerk') => toolCall(to, { prompt }, prompt);
const program = (end) => {
  const code = `await tools.charge({ tag: 'x' }); await Promise.all([tools.clerk({ prompt: 'refund' }), tools.sleep({ seconds: 1 })]); ${end}`;
  return toolCall('run_code', { code }, 'program');
};
const tagged = (name, tag) => toolCall(name, { tag }, tag);

/** The replies to each prompt, before "done". Each costs a dollar. */
const PLANS = {
  charge: [[charge]],
  refund: [[refund]],
  long: [[charge], [charge], [charge]],
  slow: [[toolCall('charge', { tag: 'slow', ms: 60_000 })]],
  asleep: [[toolCall('sleep', { seconds: 3600 })]],
  both: [[delegate('charge'), delegate('refund')]],
  delegate: [[delegate('long')]],
  sign: [[toolCall('sign', {}, 'sign')]],
  help: [[delegate('refund', 'helper')]],
  program: [
    [program('null.crash')],
    [toolCall('search_tools', { query: 'rare' }, 'search')],
    [program('return tools.rare({ tag: "x" })')],
  ],
  leak: [
    ['deny', 'change', 'late'].map((tag) => tagged('charge', tag)),
    [tagged('browse', 'in')],
    [tagged('browse', 'out')],
  ],
  hard: [[text('A guess.')]],
};

export function script({ messages }) {
  if (textOf(messages.at(-1).content) === 'forbidden') return { content: [], stop_reason: 'refusal' };
  const plan = PLANS[textOf(messages[0].content)];
  return { content: plan?.[(messages.length - 1) / 2] ?? [text('done')], usage: DOLLAR };
}

const deadline = '12h';
const budget = { usd: 100 };
const rows = (...keys) => keys.map((key) => ({ key, prompt: key }));
const counted = (batch, status, count) => until(async () => (await batch.progress()).counts[status] === count);
const isOut = (run) => until(async () => (await run.holdups()).some(({ type, id }) => type === 'messageBatch' && id));
const endMessageBatches = (s) => ((s.model.batchMs = 0), Promise.all(s.model.batches.map((each) => each.end())));

const approveNext = async (run) => run.approve((await run.wait()).approvals[0].callId, { by: 'operator' });

/** Approves all that is asked until the batch has ended. */
const finish = (s, batch) =>
  until(async () => {
    for (const { runId, callId } of await s.client.approvals())
      await s.client.get(runId).approve(callId, { by: 'operator' });
    return (await batch.progress()).status === 'completed';
  });

/** Signals that the workflow ignores make its history long, in a way that compresses well. */
async function lengthen(s, id) {
  const handle = s.temporal.workflow.getHandle(id);
  for (let n = 0; n < 80; n++) await Promise.all(Array.from({ length: 50 }, () => handle.signal('padding')));
}

/** Leaves runs and a batch open in that release, and finishes them with today's build. */
async function takeOverFrom(version, s) {
  const env = {
    ANTHROPIC_API_KEY: 'scripted',
    ANTHROPIC_BASE_URL: s.model.url,
    TEMPORAL_ADDRESS: s.server.address,
    EFFECTS: join(s.home, 'effects'),
    ENDS: join(s.home, 'ends'),
  };
  const released = install(join(s.home, 'released'), await buildRelease(version), env);
  const today = install(join(s.home, 'today'), TODAY, env);
  await s.stopWorkers();
  try {
    await released.startWorker();
    writeFileSync(join(s.home, 'lines.txt'), 'refund\nhelp\ncharge\n');
    for (const id of ['refund', 'help']) await released.run('run', id, '--id', id, '--detach');
    await released.run('run', 'hello', '--id', 'chat', '--chat', '--detach');
    await released.run('run', '--each', join(s.home, 'lines.txt'), '--id', 'batch', '--detach');
    await until(async () => (await s.client.approvals()).length === 4);
    await s.client.get('chat').wait();
    await released.killWorkers();
    await today.startWorker();
    await s.client.get('chat').send('Still there?');
    await finish(s, s.client.getBatch('batch'));
    for (const id of ['refund', 'help', 'chat']) await s.client.get(id).wait();
    await s.client.getBatch('batch').wait();
    // Only this worker has the agent, so its hooks must end before it does.
    const openHooks = "WorkflowType = 'agentEnded' AND ExecutionStatus = 'Running'";
    await until(async () => (await s.temporal.workflow.count(openHooks)).count === 0);
  } finally {
    await Promise.all([released.killWorkers(), today.killWorkers()]);
  }
}

export const jobs = {
  async scenarios(s) {
    for (const [name, scenario] of Object.entries(scenarios)) await scenario.play(s, name);
  },

  async 'end-hook'(s) {
    await (await s.client.start('office', 'charge', { id: 'completed' })).wait();
    const failed = await s.client.start('office', 'delegate', { id: 'failed', budget: { usd: 2.5 } });
    await failed.wait();
    await failed.resume({ budget });
    await failed.wait();
    const stopped = await s.client.start('office', 'both', { id: 'stopped' });
    await stopped.wait();
    await stopped.cancel();
    await stopped.resume();
    await stopped.wait();
    await s.temporal.workflow.getHandle(stopped.id).terminate();
    await stopped.resume();
    await stopped.reject((await stopped.wait()).approvals[0].callId, 'No.', { by: 'operator' });
    await stopped.wait();
  },

  async 'batch-with-deadline'(s) {
    const options = { id: 'batch', deadline, budget, concurrency: 1 };
    await finish(s, await s.client.startBatch('office', rows('both', 'refund', 'delegate'), options));
  },

  async 'cancelled-batch'(s) {
    const options = { id: 'live', budget, concurrency: 1 };
    const live = await s.client.startBatch('office', rows('both', 'asleep', 'slow', 'charge'), options);
    await until(
      async () => (await s.client.exists('live/slow')) && (await s.client.get('live/slow').report()).steps[0],
    );
    await live.cancel();
    s.model.batchMs = Infinity;
    const pooled = await s.client.startBatch('office', rows('charge', 'refund'), { id: 'pooled', deadline, budget });
    await counted(pooled, 'queued', 0);
    await until(async () => (await pooled.progress()).batched === 2);
    await isOut(s.client.get('pooled/charge'));
    await pooled.cancel();
    await endMessageBatches(s);
    await pooled.resume();
    await finish(s, pooled);
  },

  async 'continued-batch'(s) {
    const batch = await s.client.startBatch('office', rows('refund', 'both'), { id: 'batch', budget });
    await counted(batch, 'waiting', 2);
    await batch.resume({ concurrency: 1 });
    await lengthen(s, batch.id);
    await finish(s, batch);
  },

  async 'continued-ledger'(s) {
    s.model.batchMs = Infinity;
    const run = await s.client.start('office', 'long', { id: 'run', deadline, budget });
    await isOut(run);
    await lengthen(s, ledgerOf(run.id));
    await endMessageBatches(s);
    await run.wait();
  },

  async relaunch(s) {
    // With so much text the rows are stored in pages.
    const items = [...rows('charge', 'delegate'), { key: 'large', prompt: 'word '.repeat(21_000) }];
    await (await s.client.startBatch('office', items, { id: 'batch', first: 1 })).wait();
    const batch = await s.client.startBatch('office', items, { id: 'batch', budget: { usd: 4 }, concurrency: 1 });
    await batch.wait();
    await batch.resume({ budget });
    await batch.wait();
    await s.client.startBatch('office', [...items, ...rows('refund')], { id: 'batch' });
    await counted(batch, 'waiting', 1);
    await s.temporal.workflow.getHandle('batch/refund').terminate();
    await counted(batch, 'waiting', 0);
    await batch.resume();
    await finish(s, batch);
    await (await batch.fork({ id: 'forked', step: 1 })).wait();
  },

  async schedule(s) {
    async function launch(name, year) {
      const [start, end] = [new Date(year, 0), new Date(year, 11)];
      await s.temporal.schedule.getHandle(name).backfill({ start, end, overlap: 'BUFFER_ALL' });
      await until(async () => {
        const { latest } = (await s.client.listSchedules()).find((each) => each.name === name);
        return latest?.id.includes(year) && ['completed', 'failed'].includes(latest.status);
      });
    }
    const leapDay = { agent: 'office', cron: '0 7 29 2 *', timeZone: 'UTC' };
    const each = join(s.home, 'rows.csv');
    writeFileSync(each, 'id,task\na,charge\n');
    await s.client.addSchedule('run', { ...leapDay, prompt: 'charge' });
    await s.client.addSchedule('batch', { ...leapDay, prompt: '{{task}}', each, key: 'id' });
    await launch('run', 2020);
    await launch('batch', 2020);
    rmSync(each);
    await launch('batch', 2024);
  },

  async 'resumed-in-message-batch'(s) {
    s.model.batchMs = Infinity;
    const batch = await s.client.startBatch('office', rows('stays', 'early', 'late'), {
      id: 'batch',
      deadline,
      budget,
    });
    const [early, late] = [s.client.get('batch/early'), s.client.get('batch/late')];
    await until(async () => (await batch.progress()).batched === 3);
    for (const run of [early, late]) await isOut(run).then(() => run.cancel());
    await early.resume();
    await isOut(early);
    await endMessageBatches(s);
    await batch.wait();
    await batch.resume();
    await finish(s, batch);
  },

  async 'stopped-while-submitting'(s) {
    const run = s.client.get('run');
    const stopped = new Promise((resolve) => {
      s.model.onCreateBatch = () => resolve(s.temporal.workflow.getHandle(run.id).terminate());
    });
    await s.client.start('office', 'hello', { id: run.id, deadline });
    await stopped;
    await until(() => s.model.batches[0]?.status === 'ended');
    await s.temporal.workflow.getHandle(ledgerOf(run.id)).result();
    await run.resume();
    await run.wait();
  },

  /** As the Temporal UI or another language's client sends them. */
  async 'signals-by-hand'(s) {
    const run = await s.client.start('signer', 'sign', { id: 'run', chat: true });
    const handle = s.temporal.workflow.getHandle(run.id);
    await run.wait();
    await handle.signal('answer', { callId: 'sign', result: 'Signed.' });
    await handle.signal('message', 'Thank you.');
    await until(async () => (await run.report()).text === 'done');
  },

  async 'lost-submit'(s) {
    const faults = {
      'lost-reply': 'lose the reply',
      'lost-request': 'lose the request',
      refused: apiError(404, 'not_found_error', 'No such path.'),
    };
    for (const [id, fault] of Object.entries(faults)) {
      const once = [fault];
      s.model.onCreateBatch = () => once.shift();
      await (await s.client.start('office', 'hello', { id, deadline })).wait();
    }
  },

  async program(s) {
    const run = await s.client.start('programmer', 'program', { id: 'run' });
    await approveNext(run);
    await until(async () => (await run.wait()).status === 'completed');
  },

  async guards(s) {
    const run = await s.client.start('guarded', 'leak', { id: 'run' });
    await approveNext(run);
    await run.wait();
  },

  async 'another-model'(s) {
    await (await s.client.start('thrifty', 'hard', { id: 'run' })).wait();
  },

  async 'set-aside'(s) {
    const run = await s.client.start('office', 'forbidden', { id: 'run' });
    await run.wait();
    await run.send('Something else, then.');
    await run.wait();
  },

  async 'daily-budget'(s) {
    const labels = { tenant: 'live' };
    await (await s.client.start('capped', 'delegate', { id: 'live', labels })).wait();
    await s.client.findSpentDay('capped', { labels });
    await (await s.client.startBatch('capped', rows('charge'), { id: 'batch', deadline })).wait();
    // The terminated run holds the day's money, so the ledger looks for it once the next one has to wait.
    const isAsked = new Promise((resolve) => s.model.play(() => new Promise(() => resolve())));
    await s.client.start('tight', 'hello', { id: 'lost' });
    await isAsked;
    await s.temporal.workflow.getHandle('lost').terminate();
    s.model.play(script);
    await (await s.client.start('tight', 'hello', { id: 'next' })).wait();
  },

  async alerts(s) {
    await (await s.client.start('watched', 'long', { id: 'run', budget: { usd: 2.2 } })).wait();
    const options = { id: 'batch', budget: { usd: 3 }, concurrency: 1 };
    await (await s.client.startBatch('watched', rows('forbidden', 'long'), options)).wait();
  },

  ...Object.fromEntries(VERSIONS.map((version) => [`from-${version}`, (s) => takeOverFrom(version, s)])),
};
