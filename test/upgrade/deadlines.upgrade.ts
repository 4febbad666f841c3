// Jobs whose requests were out in message batches at the upgrade. 0.1.0 had none.
import { until } from '../support/until.js';
import { BUILD_MS, VERSIONS } from './releases.js';
import { startUpgrade } from './upgrade.js';

const ROWS = ['id,task', 'a,charge night a', 'b,delegate charge night b', 'c,delegate refund night c'];
const BY = ['--by', '12h'];

describe.each(VERSIONS.slice(1))('the jobs of %s with a deadline', (version) => {
  let u;

  const launch = (rows) => ['{{task}}', '--each', u.write('rows.csv', rows.join('\n')), '--key', 'id', ...BY];
  const countSent = () => u.model.batches.flatMap(({ requests }) => requests).length;
  const endMessageBatches = () => Promise.all(u.model.batches.map((each) => each.end()));
  const isOut = (id) =>
    until(async () => (await u.client.get(id).holdups()).some((each) => each.type === 'messageBatch' && each.id));

  beforeAll(async () => {
    u = await startUpgrade(version);
    u.model.batchMs = Infinity;
    await u.start('night', ...launch(ROWS));
    await until(() => countSent() === 3);
    // In the second round, two of the requests are those of sub-agents.
    await endMessageBatches();
    await Promise.all([u.start('lone', 'delegate charge lone', ...BY), u.start('stopped', 'charge stopped', ...BY)]);
    await until(() => countSent() === 8);
    for (const id of ['night/a', 'lone', 'stopped']) await isOut(id);
    await u.temporal.workflow.getHandle('stopped').terminate();
    await u.upgrade();
    u.model.batchMs = 0;
    await u.client.get('stopped').resume();
    await isOut('stopped');
    await endMessageBatches();
  }, BUILD_MS);
  afterAll(() => u?.close());

  test('a run takes the reply that was out, and its sub-agent uses message batches too', async () => {
    expect((await u.reaches('lone', 'completed')).usage).toMatchObject({ usd: 2, savedUsd: 2 });
  });

  test('a run that is resumed takes the reply that was out', async () => {
    expect((await u.reaches('stopped', 'completed')).usage).toMatchObject({ usd: 1, savedUsd: 1 });
  });

  test('a batch whose rows delegate ends at half the price', async () => {
    await u.approve('night/c');
    expect(await u.reaches('night', 'completed')).toMatchObject({ counts: { completed: 3 }, usd: 5.5, savedUsd: 5.5 });
    await until(() => u.ends('night').length > 0);
    expect(u.ends('night')).toEqual(['night completed']);
  });

  test('a relaunch runs only the new rows', async () => {
    await u.today.run('run', ...launch([...ROWS, 'd,delegate charge night d']), '--id', 'night');
    expect(await u.reaches('night', 'completed')).toMatchObject({ counts: { completed: 4 }, usd: 7.5 });
    expect(u.effects('night')).toEqual(['before night c', 'night a', 'night b', 'night c', 'night d']);
  });

  test('no message batch stays at the API, nothing is repeated, and every history replays', async () => {
    await until(() => u.model.batches.every(({ isDeleted }) => isDeleted));
    await u.check();
  });
});
