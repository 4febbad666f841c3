import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readDirective } from '../../../src/agent/returns.js';
import { mcpServer } from '../../../src/index.js';
import { problemWith } from '../../../src/testing/rules.js';

const cleanUps = [];
export const cleanUp = () => Promise.all(cleanUps.splice(0).map((step) => step()));

export function open(options) {
  const source = mcpServer({ name: 's', ...options });
  cleanUps.push(() => source.close());
  return source;
}

/** Starts a server that listens on PORT, and returns the way to kill it. */
export async function listen(args, port) {
  const child = spawn(process.execPath, args, { env: { PORT: `${port}` }, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit');
  const kill = () => (child.kill('SIGKILL'), exited);
  cleanUps.push(kill);
  let output = '';
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (chunk) => /listening/.test((output += chunk)) && resolve(output));
    child.on('close', () => reject(new Error(`The server ended before it listened: ${output}`)));
  });
  return kill;
}

export async function call(source, name, input = {}, context = {}) {
  const tool = await source.find(name);
  const returned = await tool.run(await tool.parse(input), {
    signal: new AbortController().signal,
    progress() {},
    ...context,
  });
  return readDirective(returned)?.blocks ?? returned;
}

export const findRefusal = (tools) =>
  problemWith({ model: 'claude-sonnet-5-6', max_tokens: 1, messages: [{ role: 'user', content: 'Hi' }], tools });
