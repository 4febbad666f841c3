// A release's worker and today's serve one queue, so either may get any task.
import { FORMAT } from '../../src/log/format.js';
import { BUILD_MS, RELEASES, VERSIONS } from './releases.js';
import { startUpgrade } from './upgrade.js';

const PROMPTS = ['charge 1', 'retry 2', 'delegate charge 3', 'charge 4', 'retry 5', 'delegate retry 6'];

describe.each(VERSIONS)('a rolling upgrade from %s', (version) => {
  let u;

  beforeAll(async () => {
    u = await startUpgrade(version);
    await u.start('old', 'refund old');
    await u.reaches('old', 'waiting');
    await u.today.startWorker();
  }, BUILD_MS);
  afterAll(() => u?.close());

  test('old and new runs end, and nothing is repeated', async () => {
    const runs = await Promise.all(PROMPTS.map((prompt) => u.client.start('shop', prompt)));
    await u.approve('old');
    for (const id of ['old', ...runs.map((run) => run.id)]) await u.reaches(id, 'completed');
    expect(u.effects()).toEqual(['1', '2', '3', '4', '5', '6', 'before old', 'old']);
    await u.check();
  });

  test('afterwards the release refuses a run in a newer format, and reads one in its own', async () => {
    await u.released.killWorkers();
    await u.client.get('old').send('One more thing.');
    await u.reaches('old', 'completed');
    const shown = await u.released.run('show', 'old').catch(({ stderr }) => stderr);
    expect(shown).toMatch(FORMAT > RELEASES[version].format ? /newer longhaul/ : /One more thing/);
  });
});
