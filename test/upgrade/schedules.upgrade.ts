// Schedules that a release made, and the ends that it had yet to tell. 0.1.0 had neither.
import { until } from '../support/until.js';
import { BUILD_MS, VERSIONS } from './releases.js';
import { startUpgrade } from './upgrade.js';

const LEAP_DAY = ['--cron', '0 7 29 2 *', '--time-zone', 'UTC'];

describe.each(VERSIONS.slice(1))('the schedules and end hooks of %s', (version) => {
  let u, listed;

  const writeRows = (task) => u.write('rows.csv', `id,task\na,${task}\n`);

  /** Makes a past leap day fall due, and gives the id of its job. */
  async function fallDue(name, year) {
    const [start, end] = [new Date(year, 0), new Date(year, 11)];
    await u.temporal.schedule.getHandle(name).backfill({ start, end, overlap: 'BUFFER_ALL' });
    return `${name}-${year}-02-29T07:00:00Z`;
  }

  async function toldOf(id) {
    await until(() => u.ends(id).length > 0);
    return u.ends(id);
  }

  beforeAll(async () => {
    u = await startUpgrade(version);
    const add = (...args) => u.released.run('schedule', 'add', ...args, ...LEAP_DAY);
    await add('daily', 'charge daily', '--label', 'team=shop');
    await add('table', '{{task}}', '--each', writeRows('charge early'), '--key', 'id');
    await toldOf(await fallDue('table', 2020));
    listed = JSON.parse(await u.released.run('schedule', 'list', '--json'));
    await Promise.all([u.start('slow-hook', 'hello'), u.start('open', 'refund open')]);
    await until(() => u.effects('hook begun').length > 0);
    await u.reaches('open', 'waiting');
    await u.upgrade();
  }, BUILD_MS);
  afterAll(() => u?.close());

  test('the schedules read the same', async () => {
    expect(listed).toHaveLength(2);
    expect(JSON.parse(await u.today.run('schedule', 'list', '--json'))).toMatchObject(listed);
  });

  test('a schedule starts its run', async () => {
    const id = await fallDue('daily', 2020);
    expect(await toldOf(id)).toEqual([`${id} completed`]);
    expect([(await u.client.get(id).report()).labels, u.effects('daily')]).toEqual([{ team: 'shop' }, ['daily']]);
  });

  test('a schedule starts its batch, from the file as it is now', async () => {
    writeRows('delegate charge late');
    const id = await fallDue('table', 2024);
    expect([await toldOf(id), u.effects('late')]).toEqual([[`${id} completed`], ['late']]);
  });

  test('a hook that the upgrade cut off is called again', async () => {
    expect(await toldOf('slow-hook')).toEqual(['slow-hook completed']);
  });

  test('the end of a run that was open is told', async () => {
    await u.approve('open');
    expect(await toldOf('open')).toEqual(['open completed']);
  });

  test('nothing is repeated, and every history replays', () => u.check());
});
