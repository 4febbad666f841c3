// Batches that a release left behind, finished by today's build.
import { until } from '../support/until.js';
import { BUILD_MS, VERSIONS } from './releases.js';
import { startUpgrade } from './upgrade.js';

const BATCHES = {
  // The second row holds the only slot until the upgrade, so the last two have yet to start.
  busy: ['refund busy 1', 'hang busy 2', 'delegate refund busy 3', 'charge busy 4'],
  open: ['delegate refund open 1', 'charge open 2', 'hang open 3'],
  dropped: ['delegate refund dropped 1'],
  spent: ['charge spent 1', 'delegate charge spent 2', 'charge spent 3'],
  ended: ['charge ended 1'],
};

describe.each(VERSIONS)('the batches of %s', (version) => {
  let u;

  const writeLines = (id, more = []) => u.write(`${id}.txt`, [...BATCHES[id], ...more].join('\n'));
  const countsOf = async (id) => (await u.client.getBatch(id).progress()).counts;

  async function rowsOf(id) {
    const ids = [];
    for await (const row of u.client.getBatch(id).results()) ids.push(row.id);
    return ids;
  }

  beforeAll(async () => {
    u = await startUpgrade(version);
    for (const id of Object.keys(BATCHES))
      await u.start(id, '--each', writeLines(id), '--concurrency', '1', '--max-usd', id === 'spent' ? '3' : '50');
    await until(() => u.effects('busy 2').length > 0 && u.effects('open 3').length > 0);
    await u.released.run('cancel', (await rowsOf('open'))[2]);
    await Promise.all([u.reaches('open', 'waiting'), u.reaches('dropped', 'waiting')]);
    await Promise.all([u.reaches('spent', 'failed'), u.reaches('ended', 'completed')]);
    await until(() => countsOf('busy').then(({ waiting, queued }) => waiting === 1 && queued === 2));
    await u.upgrade();
  }, BUILD_MS);
  afterAll(() => u?.close());

  test('the rows that had yet to start run, and the one that waited goes on', async () => {
    const [first, , third] = await rowsOf('busy');
    await until(async () => (await countsOf('busy')).completed === 2);
    for (const id of [first, third]) await u.approve(id);
    expect(await u.reaches('busy', 'completed')).toMatchObject({ counts: { completed: 4 }, usd: 12 });
    expect(u.effects('busy')).toEqual(['before busy 1', 'before busy 3', 'busy 1', 'busy 2', 'busy 3', 'busy 4']);
  });

  test('an open batch lends to rows that are started again, and takes new limits', async () => {
    const [waiting, completed, cancelled] = await rowsOf('open');
    await u.client.get(completed).send('One more thing.');
    await u.client.get(cancelled).resume();
    for (const id of [completed, cancelled]) await u.reaches(id, 'completed');
    await u.client.getBatch('open').resume({ concurrency: 2 });
    await u.approve(waiting);
    expect(await u.reaches('open', 'completed')).toMatchObject({ counts: { completed: 3 }, usd: 10 });
  });

  test('an open batch is cancelled with its rows, and resumed', async () => {
    const [batch, [row]] = [u.client.getBatch('dropped'), await rowsOf('dropped')];
    expect([await batch.cancel(), (await u.client.get(row).report()).status]).toEqual(['cancelled', 'cancelled']);
    await batch.resume();
    await u.reaches(row, 'waiting');
    await u.approve(row);
    expect(await u.reaches('dropped', 'completed')).toMatchObject({ counts: { completed: 1 }, usd: 5 });
  });

  test('a batch that had spent its budget goes on with more', async () => {
    await u.client.getBatch('spent').resume({ budget: { usd: 50 } });
    expect(await u.reaches('spent', 'completed')).toMatchObject({ counts: { completed: 3 }, usd: 8 });
    expect(u.effects('spent')).toEqual(['spent 1', 'spent 2', 'spent 3']);
  });

  test('a batch that has ended lends to its row, and a relaunch runs only the new rows', async () => {
    const [row] = await rowsOf('ended');
    await u.client.get(row).send('One more thing.');
    await u.reaches(row, 'completed');
    await u.reaches('ended', 'completed');
    await u.today.run('run', '--each', writeLines('ended', ['delegate charge ended 2']), '--id', 'ended');
    expect(await u.reaches('ended', 'completed')).toMatchObject({ counts: { completed: 2 }, usd: 7 });
    expect(u.effects('ended')).toEqual(['ended 1', 'ended 2']);
  });

  test('nothing is repeated, and every history replays', () => u.check());
});
