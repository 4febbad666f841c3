// The config that every release and today's build run. It notes side effects and ends in files.
import { appendFileSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';
import { defineAgent, defineTool, RetryableError, subagent } from 'longhaul';
import { sleep } from 'longhaul/tools';

const note = (line, file = process.env.EFFECTS) => appendFileSync(file, `${line}\n`);

const tool = (name, options) =>
  defineTool({
    name,
    description: name,
    inputSchema: { type: 'object' },
    ...options,
    async run({ tag, ms = 0, busyUntil = 0 }, { attempt }) {
      if (attempt < busyUntil) throw new RetryableError('Busy.');
      note(tag);
      return pause(ms, `${tag} ok`);
    },
  });

const tools = [tool('charge', { retry: { initialInterval: '3s' } }), tool('refund', { needsApproval: true }), sleep()];

export default defineAgent({
  name: 'shop',
  tools: [...tools, subagent(defineAgent({ name: 'helper', tools }))],
  async onEnd({ runId, status }) {
    // The release's worker is killed in this hook.
    if (runId === process.env.SLOW_HOOK) {
      note('hook begun');
      await pause(600_000);
    }
    note(`${runId} ${status}`, process.env.ENDS);
  },
});
