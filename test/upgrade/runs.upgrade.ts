// Single runs that a release left behind, finished by today's build.
import { until } from '../support/until.js';
import { BUILD_MS, VERSIONS } from './releases.js';
import { startUpgrade } from './upgrade.js';

/** By its id, each run's status in the release, and what follows `longhaul run`. */
const RUNS = {
  done: ['completed', 'charge done'],
  approval: ['waiting', 'refund approval'],
  parent: ['waiting', 'delegate refund child'],
  chat: ['waiting', 'hello', '--chat'],
  failed: ['failed', 'broke failed'],
  'failed-parent': ['failed', 'delegate broke helper'],
  terminated: ['waiting', 'refund terminated'],
  cancelled: ['waiting', 'delegate refund cancelled'],
  long: ['waiting', 'refund long'],
};

describe.each(VERSIONS)('the runs of %s', (version) => {
  const reports = {};
  let u, exported;

  beforeAll(async () => {
    u = await startUpgrade(version);
    for (const [id, [, ...args]] of Object.entries(RUNS)) await u.start(id, ...args);
    for (const [id, [status]] of Object.entries(RUNS)) await u.reaches(id, status);
    await u.temporal.workflow.getHandle('terminated').terminate();
    await u.released.run('cancel', 'cancelled');
    for (const id of Object.keys(RUNS)) {
      const { historyBytes: _grows, ...report } = JSON.parse(await u.released.run('show', id, '--json'));
      reports[id] = report;
    }
    exported = u.write('export.json', await u.released.run('export', 'parent'));
    await Promise.all([u.start('cut', 'hang cut'), u.start('asleep', 'sleep awake')]);
    await until(async () => u.effects('cut').length > 0 && (await u.client.get('asleep').report()).steps.length > 0);
    await u.upgrade();
  }, BUILD_MS);
  afterAll(() => u?.close());

  test('read the same, and an export replays', async () => {
    for (const [id, report] of Object.entries(reports)) expect(await u.client.get(id).report()).toMatchObject(report);
    await expect(u.today.run('replay', exported)).resolves.toBeDefined();
  });

  test('an approval lets its call run', async () => {
    await u.approve('approval');
    expect((await u.reaches('approval', 'completed')).usage.usd).toBe(3);
    expect(u.effects('approval')).toEqual(['approval', 'before approval']);
  });

  if (version === '0.1.0') {
    test('the release refuses a run that has gone on, which it would misread', async () => {
      await expect(u.released.run('show', 'approval')).rejects.toThrow(/newer longhaul/);
    });
  }

  test("a sub-agent's approval is decided on its parent", async () => {
    await u.approve('parent');
    expect((await u.reaches('parent', 'completed')).usage.usd).toBe(5);
    expect(u.effects('child')).toEqual(['before child', 'child']);
  });

  test('a chat takes more turns', async () => {
    const chat = u.client.get('chat');
    for (const message of ['Still there?', 'Good.']) await chat.send(message).then(() => chat.wait());
    expect((await chat.wait()).steps.map(({ messages }) => messages)).toEqual([['hello'], ['Still there?'], ['Good.']]);
  });

  test('a run that has ended takes another turn', async () => {
    await u.client.get('done').send('One more thing.');
    expect((await u.reaches('done', 'completed')).steps).toMatchObject([{}, {}, { messages: ['One more thing.'] }]);
  });

  test('a fork keeps the first steps', async () => {
    const fork = await u.client.get('done').fork({ step: 1, prompt: 'Stop there.' });
    const { status, steps } = await fork.wait();
    expect([status, steps]).toMatchObject([
      'completed',
      [{ calls: [{ result: 'done ok' }] }, { messages: ['Stop there.'] }],
    ]);
  });

  test.each([
    ['failed', 2],
    ['failed-parent', 4],
  ])('a resume goes on where %s stopped', async (id, usd) => {
    await u.client.get(id).resume();
    expect((await u.reaches(id, 'completed')).usage.usd).toBe(usd);
  });

  test.each(['terminated', 'cancelled'])('a run that was %s is resumed with its approval open', async (id) => {
    await u.client.get(id).resume();
    await u.reaches(id, 'waiting');
    expect(u.effects(id)).toEqual([`before ${id}`]);
    await u.approve(id);
    await u.reaches(id, 'completed');
    expect(u.effects(id)).toEqual([`before ${id}`, id]);
  });

  test('a long history continues as new', async () => {
    const handle = u.temporal.workflow.getHandle('long');
    const before = await handle.describe();
    for (let n = 0; n < 42; n++) await handle.signal('padding', '.'.repeat(1e5));
    await u.approve('long');
    expect((await u.reaches('long', 'completed')).steps).toHaveLength(3);
    expect((await handle.describe()).runId).not.toBe(before.runId);
  });

  test('a call that the upgrade cut off is reported, and not made again', async () => {
    expect((await u.reaches('cut', 'completed')).interrupted).toEqual(['1:hang']);
  });

  test('a sleep ends', async () => {
    await u.reaches('asleep', 'completed');
    expect(u.effects('awake')).toEqual(['awake']);
  });

  test('nothing is repeated, and every history replays', () => u.check());
});
