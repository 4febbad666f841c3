import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { AGENTS, COMMAND } from '../harness/command.js';

/** `longhaul worker`, in a process of its own. */
export function startLonghaul(lab, { client, env }, config = AGENTS) {
  const { pid } = lab.spawnNode('longhaul', [COMMAND, 'worker', '--config', config], { env });
  const start = (agent, { id, prompt }) => client.start(agent, prompt, { id });
  // The wait that the other contenders on Temporal get, which reads no history.
  const awaitAnswer = async ({ id }) => (await client.temporal.workflow.getHandle(id).result()).text;

  async function follow(job, run) {
    for await (const event of run.events()) if (event.type === 'end') return awaitAnswer(job);
  }
  const contender = (agent, finish) => ({
    run: (jobs) => Promise.all(jobs.map(async (job) => finish(job, await start(agent, job)))),
  });
  const inBatch = (concurrency, { deadline } = {}) => ({
    async run(jobs) {
      const prompts = jobs.map(({ prompt }) => prompt);
      const batch = await client.startBatch('fenced', prompts, { concurrency, deadline, budget: { usd: 1e9 } });
      await client.temporal.workflow.getHandle(batch.id).result();
      return batch;
    },
    async readAnswers(batch) {
      const answers = [];
      for await (const { text } of batch.results()) answers.push(text);
      return answers;
    },
  });

  return {
    pid,
    start,
    awaitAnswer,
    idempotent: contender('idempotent', awaitAnswer),
    fenced: contender('fenced', awaitAnswer),
    followed: contender('idempotent', follow),
    awaited: contender('idempotent', async (_, run) => (await run.wait()).text),
    inBatch,
    /** The job's history, and whatever this server's runs have stored beside theirs. */
    storedBytes: async ({ id }) => (await client.get(id).report()).historyBytes + bytesIn(env.LONGHAUL_PAYLOAD_DIR),
  };
}

function bytesIn(directory) {
  const names = existsSync(directory) ? readdirSync(directory, { recursive: true }) : [];
  const entries = names.map((name) => statSync(join(directory, name)));
  return entries.reduce((sum, entry) => sum + (entry.isFile() ? entry.size : 0), 0);
}
