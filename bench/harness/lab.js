import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connectToChild } from './rpc.js';

const KILL_AFTER_MS = 10_000;

/** A directory and the processes of one measure, all of which end with it. */
export class Lab {
  directory = mkdtempSync(join(tmpdir(), 'longhaul-bench-'));
  #cleanUps = [() => rmSync(this.directory, { recursive: true, force: true })];
  #fail;
  #failed = new Promise((_, reject) => (this.#fail = reject));
  #closed;

  /** `options` are `model`, `scale`, `repeats`, `peers` and `profile`. */
  constructor(options = {}) {
    Object.assign(this, options);
  }

  /** Settles as `work` does, unless one of the lab's processes ends first. Then closes the lab. */
  async run(work) {
    try {
      return await Promise.race([work(this), this.#failed]);
    } finally {
      await this.close();
    }
  }

  /** Runs `work` in a lab of its own, whose processes end with that work. */
  runApart(work) {
    const { model, scale, repeats, peers, profile } = this;
    const inner = new Lab({ model, scale, repeats, peers, profile });
    this.defer(() => inner.close());
    return inner.run(work);
  }

  close() {
    const step = (earlier, cleanUp) => earlier.then(cleanUp).catch(console.error);
    return (this.#closed ??= this.#cleanUps.reduceRight(step, Promise.resolve()));
  }

  defer(cleanUp) {
    if (this.#closed) void cleanUp();
    else this.#cleanUps.push(cleanUp);
  }

  /** A full size at this lab's scale. */
  size(full, least = 2) {
    return Math.max(least, Math.round(full * this.scale));
  }

  /** Nothing else of the caller's environment goes along, so that no contender can reach a real service. */
  get env() {
    const { PATH, HOME, TMPDIR, XDG_CACHE_HOME, TEMPORAL_CLI_PATH } = process.env;
    const model = { ANTHROPIC_API_KEY: 'mock', ANTHROPIC_BASE_URL: this.model?.url };
    return { PATH, HOME, TMPDIR, XDG_CACHE_HOME, TEMPORAL_CLI_PATH, ...model };
  }

  /** Starts a process that is meant to last as long as the lab. */
  spawn(name, program, args, { env, ...options } = {}) {
    const stdio = ['ignore', 'ignore', 'pipe'];
    const child = spawn(program, args, { cwd: this.directory, env: { ...this.env, ...env }, stdio, ...options });
    let lastWords = '';
    child.stderr.on('data', (chunk) => (lastWords = (lastWords + chunk).slice(-2000)));
    const ended = once(child, 'exit').catch((error) => [error.message]);
    void ended.then(([code, signal]) => {
      if (!this.#closed) this.#fail(new Error(`${name} ended (${signal ?? code}).\n${lastWords}`));
    });
    this.defer(async () => {
      const timer = setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS);
      child.kill();
      await ended;
      clearTimeout(timer);
    });
    return child;
  }

  /** Like `spawn`, for a module. With `profile`, it leaves a CPU profile of each thread under its name. */
  spawnNode(name, args, { node = process.execPath, ...options } = {}) {
    const flags = this.profile ? ['--cpu-prof', `--cpu-prof-dir=${join(this.profile, name)}`] : [];
    return this.spawn(name, node, [...flags, ...args], options);
  }

  /** Starts a module that calls `serve`, and resolves to its caller. */
  fork(url, options) {
    const [, name] = /([^/]+)-main\.js$/.exec(url.pathname);
    const stdio = ['ignore', 'ignore', 'pipe', 'ipc'];
    return connectToChild(this.spawnNode(name, [fileURLToPath(url)], { stdio, ...options }));
  }
}
