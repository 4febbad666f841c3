import { once } from 'node:events';
import { openProject } from '../embedded/project.js';
import { until } from '../support/until.js';

const CONFIG = `
  import { setTimeout as sleep } from 'node:timers/promises';
  import { defineAgent, defineTool } from 'longhaul';
  const tool = (name, more) => defineTool({ name, description: name, inputSchema: { type: 'object' }, ...more });
  export default defineAgent({ name: 'office', tools: [
    tool('echo', { idempotent: true, run: ({ text, times = 1 }) => text.repeat(times) }),
    tool('pay', { needsApproval: true, run: ({ usd }) => 'paid ' + usd }),
    tool('wait', { idempotent: true, run: (_, { signal }) => sleep(100_000, 'waited', { signal }) }),
  ] });`;

const PRETEND_TERMINAL = 'process.stdin.isTTY = process.stderr.isTTY = true; process.stderr.hasColors = () => false;';

/** A project with an agent that echoes, pays and waits, and a way to type into a running command. */
export async function openOffice() {
  const project = await openProject();
  project.write('longhaul.config.mjs', CONFIG);
  await project.json(['up']);
  return Object.assign(project, {
    open(args, { terminal = false } = {}) {
      const child = project.spawn(args, terminal ? ['--import', `data:text/javascript,${PRETEND_TERMINAL}`] : []);
      const seen = { stdout: '', stderr: '' };
      child.stdout.setEncoding('utf8').on('data', (chunk) => (seen.stdout += chunk));
      child.stderr.setEncoding('utf8').on('data', (chunk) => (seen.stderr += chunk));
      const ended = once(child, 'close').then(([code]) => ({ code, ...seen }));
      const shows = (words, times = 1) => until(() => seen.stderr.split(words).length > times);
      return { child, ended, shows, type: (words) => child.stdin.write(words) };
    },
    pipe(args, input) {
      const { child, ended } = this.open(args);
      child.stdin.end(input);
      return ended;
    },
  });
}
