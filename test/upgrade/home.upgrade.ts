// The embedded service's folder, as a release left it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sequence, startScriptedModel } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import { BUILD_MS, buildRelease, install, TODAY, VERSIONS } from './releases.js';

test.each(VERSIONS)(
  "a home of %s opens with its runs, and has today's search attributes",
  async (version) => {
    const release = await buildRelease(version);
    const directory = mkdtempSync(join(tmpdir(), 'longhaul-upgrade-'));
    const model = await startScriptedModel(sequence());
    const { PATH, HOME, XDG_CACHE_HOME, TEMPORAL_CLI_PATH } = process.env;
    const env = { PATH, HOME, XDG_CACHE_HOME, TEMPORAL_CLI_PATH, LONGHAUL_HOME: join(directory, 'home') };
    Object.assign(env, { ANTHROPIC_API_KEY: 'scripted', ANTHROPIC_BASE_URL: model.url, ENDS: join(directory, 'ends') });
    const released = install(join(directory, 'released'), release, env);
    const today = install(join(directory, 'today'), TODAY, env);
    const listed = async (...filter) => JSON.parse(await today.run('list', '--json', ...filter)).map(({ id }) => id);
    try {
      await released.run('run', 'hello', '--id', 'old', '--detach');
      await released.run('down');
      await today.run('run', 'hello', '--id', 'new', '--label', 'user=u1');
      await until(async () => (await listed('--status', 'completed')).length === 2);
      expect(await listed('--label', 'user=u1')).toEqual(['new']);
    } finally {
      await Promise.all([today.run('down'), model.close()]);
      rmSync(directory, { recursive: true });
    }
  },
  BUILD_MS,
);
