import { execFile, spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { findTemporalBinary } from '../../src/embedded/index.js';
import { sequence, startScriptedModel } from '../../src/testing/index.js';

export { until } from '../support/until.js';

export const API_KEY = 'sk-ant-scripted-0123456789';
const BIN = resolve('dist/cli/main.js');

/** An agent whose tool `hold` notes its start, and returns `word` once the file `go` exists. */
export const config = (name = 'main', word = "'first'") => `
  import { appendFileSync, existsSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { defineAgent, defineTool } from 'longhaul';
  const tool = (name, run) => defineTool({ name, description: name, inputSchema: { type: 'object' }, run });
  export default defineAgent({ name: '${name}', tools: [
    tool('say', () => ${word}),
    tool('env', () => process.env.FLAVOUR ?? 'none'),
    tool('large', () => 'confidential '.repeat(20_000)),
    tool('fail', () => { throw new Error('confidential failure'); }),
    tool('stray', async () => {
      Promise.reject(new Error('confidential rejection'));
      setTimeout(() => { throw new Error('confidential exception'); });
      return sleep(50, 'survived');
    }),
    tool('hold', async () => {
      appendFileSync('starts', 'x');
      while (!existsSync('go')) await sleep(20);
      return ${word};
    }),
  ] });`;

/** A process that has ended, but that nothing has reaped, counts as gone. */
export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || fs.readFileSync(`/proc/${pid}/cmdline`).length > 0;
  } catch {
    return false;
  }
}

/** Every file under a directory, as one text. */
export const filesIn = (directory, names = /./) =>
  fs
    .readdirSync(directory, { recursive: true, encoding: 'utf8' })
    .filter((name) => names.test(name))
    .map((name) => join(directory, name))
    .filter((path) => fs.statSync(path).isFile())
    .map((path) => fs.readFileSync(path, 'latin1'))
    .join('\n');

/** A user's folder with longhaul installed, driven through the command. */
export async function openProject(settings = {}) {
  const dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'longhaul-')));
  fs.mkdirSync(join(dir, 'node_modules'));
  fs.symlinkSync(resolve('.'), join(dir, 'node_modules/longhaul'));
  const model = await startScriptedModel(sequence());
  const env = {
    PATH: process.env.PATH,
    HOME: dir,
    TEMPORAL_CLI_PATH: await findTemporalBinary(),
    ANTHROPIC_API_KEY: API_KEY,
    ANTHROPIC_BASE_URL: model.url,
    ...settings,
  };
  const project = {
    dir,
    model,
    write: (name, body = '') => fs.writeFileSync(join(dir, name), body),
    read: (name) => (fs.existsSync(join(dir, name)) ? fs.readFileSync(join(dir, name), 'utf8') : ''),
    env,
    spawn: (args, nodeArgs = [], more = {}) =>
      spawn(process.execPath, [...nodeArgs, BIN, ...args], { cwd: dir, env: { ...env, ...more } }),
    cli: (args, more = {}) =>
      new Promise<{ code; stdout; stderr }>((done) => {
        const options = { cwd: dir, env: { ...env, ...more }, maxBuffer: 1 << 26 };
        execFile(process.execPath, [BIN, ...args], options, (error, stdout, stderr) =>
          done({ code: error?.code ?? 0, stdout, stderr }),
        ).stdin?.end();
      }),
    async json(args, more = {}) {
      const { stdout, stderr } = await project.cli([...args, '--json'], more);
      if (!stdout) throw new Error(stderr);
      return JSON.parse(stdout);
    },
    /** Follows a run to its end, and gives the results of its calls. */
    async results(id) {
      const { steps } = await project.json(['show', id, '--follow']);
      return steps.flatMap(({ calls }) => calls.map(({ result }) => result));
    },
    stored: () => filesIn(join(dir, '.longhaul')),
    async close() {
      project.write('go');
      await project.cli(['down']);
      await model.close();
      fs.rmSync(dir, { recursive: true, force: true });
    },
  };
  project.write('longhaul.config.mjs', config());
  return project;
}

/** Gives a test a project to itself, so that it can run at the same time as others. */
export const inOwnProject = (check) => async () => {
  const project = await openProject();
  await check(project).finally(() => project.close());
};
