// A server and a scripted model that a release and today's build share, and what must hold of any upgrade on them.
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from '@temporalio/worker';
import { connect } from '../../src/client/index.js';
import { connectService } from '../../src/client/service/connection.js';
import { prebuiltBundle } from '../../src/common/dist.js';
import { startServer } from '../../src/embedded/index.js';
import { settingsFrom } from '../../src/settings/settings.js';
import { apiError, startScriptedModel, text, textOf, thinking, toolCall } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import { buildRelease, install, TODAY } from './releases.js';

const DOLLAR = { input_tokens: 0, output_tokens: 100_000 };

/**
 * A prompt is a verb and a name, such as "charge ada". These are the model's replies to each verb, before "done".
 * A tool notes its `tag` as a side effect.
 */
const PLANS = {
  charge: (tag) => [toolCall('charge', { tag })],
  refund: (tag) => [toolCall('charge', { tag: `before ${tag}` }), toolCall('refund', { tag }, 'refund')],
  hang: (tag) => [toolCall('charge', { tag, ms: 600_000 }, 'hang')],
  retry: (tag) => [toolCall('charge', { tag, busyUntil: 2 })],
  sleep: (tag) => [toolCall('sleep', { seconds: 15 }), toolCall('charge', { tag })],
  broke: (tag) => [toolCall('charge', { tag })],
  delegate: (prompt) => [toolCall('helper', { prompt })],
};

export async function startUpgrade(version) {
  const release = await buildRelease(version);
  const directory = fs.mkdtempSync(join(tmpdir(), 'longhaul-upgrade-'));
  const answered = [];
  let markUpgraded;
  let isUpgraded = false;
  const upgraded = new Promise((resolve) => (markUpgraded = resolve));

  async function script({ messages }) {
    const [prompt, step] = [textOf(messages[0].content), (messages.length - 1) / 2];
    const [verb, ...rest] = prompt.split(' ');
    if (verb === 'broke' && step > 0 && !isUpgraded) return apiError(402, 'billing_error', 'No credit.');
    // However slow the test is, what follows a sleep is left to today's worker.
    if (verb === 'sleep' && step > 0 && !isUpgraded)
      return upgraded.then(() => apiError(529, 'overloaded_error', 'Late.'));
    answered.push(`${prompt}, step ${step + 1}: ${textOf(messages.at(-1).content)}`);
    return { content: [thinking(), PLANS[verb]?.(rest.join(' '))[step] ?? text('done')], usage: DOLLAR };
  }

  const [server, model] = await Promise.all([startServer({ directory }), startScriptedModel(script)]);
  const write = (name, content) => (fs.writeFileSync(join(directory, name), content), join(directory, name));
  const readLines = (file) => fs.readFileSync(file, 'utf8').split('\n').filter(Boolean).sort();
  const env = {
    ANTHROPIC_API_KEY: 'scripted',
    ANTHROPIC_BASE_URL: model.url,
    TEMPORAL_ADDRESS: server.address,
    LONGHAUL_PAYLOAD_DIR: join(directory, 'payloads'),
    EFFECTS: write('effects', ''),
    ENDS: write('ends', ''),
  };
  const released = install(join(directory, 'released'), release, { ...env, SLOW_HOOK: 'slow-hook' });
  const today = install(join(directory, 'today'), TODAY, env);
  const service = await connectService(settingsFrom(env));
  const { temporal } = service;
  const client = await connect({ client: temporal });
  await released.startWorker();

  const u = {
    model,
    temporal,
    client,
    released,
    today,
    write,
    /** Starts a run or a batch with the release's command. */
    start: (id, ...args) => released.run('run', ...args, '--id', id, '--detach'),
    /** Kills the release's worker, and starts today's. */
    async upgrade() {
      await released.killWorkers();
      markUpgraded((isUpgraded = true));
      await today.startWorker();
    },
    effects: (part = '') => readLines(env.EFFECTS).filter((effect) => effect.includes(part)),
    /** What `onEnd` has been told of this run or batch. */
    ends: (id) => readLines(env.ENDS).filter((end) => end.startsWith(`${id} `)),
    /** Gives the run's report, or the batch's progress, once it has this status. */
    async reaches(id, status) {
      const isBatch = await client.isBatch(id);
      let last;
      const hasReached = async () => {
        last = await (isBatch ? client.getBatch(id).progress() : client.get(id).report());
        return last.status === status && last;
      };
      return until(hasReached).catch((cause) => {
        throw new Error(`${id} is ${last?.status}, not ${status}. ${last?.error?.message ?? ''}`, { cause });
      });
    },
    /** Waits for the run's one request, and approves it. */
    async approve(id) {
      const { callId } = await until(async () => (await client.get(id).report()).approvals[0]);
      await client.get(id).approve(callId);
    },
    /** Nothing was done or paid for twice, the API refused nothing, and each workflow's history replays. */
    async check() {
      const repeats = (list) => list.filter((each, index) => list.indexOf(each) < index);
      expect([repeats(u.effects()), repeats(answered), model.refusals]).toEqual([[], [], []]);
      // It quiets the replayer's log. Loaded by a file whose tests are all skipped, it would keep Jest from exiting.
      await import('../support/stack.js');
      const { payloadCodecs } = temporal.options.loadedDataConverter;
      const options = { workflowBundle: prebuiltBundle(), dataConverter: { payloadCodecs } };
      const results = [];
      for await (const each of Worker.runReplayHistories(options, temporal.workflow.list().intoHistories()))
        results.push(each);
      expect(results).not.toEqual([]);
      expect(results.filter(({ error }) => error)).toEqual([]);
    },
    async close() {
      await Promise.all([released.killWorkers(), today.killWorkers(), client.close()]);
      await Promise.all([service.close(), model.close(), server.stop()]);
      fs.rmSync(directory, { recursive: true });
    },
  };
  return u;
}
