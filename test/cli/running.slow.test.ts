import { apiError, sequence, text, textOf, toolCall } from '../../src/testing/index.js';
import { until } from '../support/until.js';
import { openOffice } from './office.js';

let p;
beforeAll(async () => {
  p = await openOffice();
  p.write('latin1.txt', Buffer.from('tea\ncafé\n', 'latin1'));
});
afterAll(() => p.close());

const parrot = ({ messages }) => [text(`heard ${textOf(messages.at(-1).content)}`)];

/** The first result of `read` that `isReady` accepts, since the server's lists lag behind the runs. */
const readWhen = (read, isReady) => until(() => read().then((result) => isReady(result) && result));

test('run takes its prompt from standard input, and keeps progress off standard output', async () => {
  p.model.play(sequence([text('Looking.'), toolCall('echo', { text: 'ping' })], [text('Pong.')]));
  const { code, stdout, stderr } = await p.pipe(['run', '--id', 'piped'], '\ufeffline one\r\nline two\r\n');
  expect([code, stdout]).toEqual([0, 'Pong.\n']);
  expect(stderr).toMatch(/Looking\.[^]*→ echo \{"text":"ping"\}[^]*← echo: ping[^]*\/workflows\/piped/);
  expect(textOf(p.model.requests[0].messages[0].content)).toBe('line one\nline two');

  const again = await p.cli(['run', 'Another prompt', '--id', 'piped']);
  expect([again.stdout, p.model.requestCount]).toEqual(['Pong.\n', 2]);
  expect(again.stderr).toContain('nothing was started');
});

test('control and bidi characters are shown as escapes, and survive in JSON', async () => {
  const hostile = 'a\x1b]0;title\x07b\u202ec\x9bd\re';
  p.model.play(sequence([text(hostile), toolCall('echo', { text: hostile }, 'toolu_h')], [text(hostile)]));
  const outputs = [
    await p.cli(['run', hostile, '--id', 'hostile']),
    ...(await Promise.all([
      p.cli(['show', 'hostile']),
      p.cli(['show', 'hostile', '--call', 'toolu_h']),
      readWhen(
        () => p.cli(['list']),
        ({ stdout }) => stdout.includes('hostile'),
      ),
    ])),
  ];
  for (const { stdout, stderr } of outputs) {
    expect(stdout).toContain('a\\u001b]0;title\\u0007b\\u202ec\\u009bd');
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
  }
  expect((await p.json(['show', 'hostile'])).text).toBe(hostile);
});

test('a failed run exits with 1, is explained by show, and goes on with resume', async () => {
  const long = toolCall('echo', { text: 'x', times: 150_000 }, 'toolu_long');
  p.model.play(sequence([long], apiError(401, 'authentication_error', 'Bad key.'), [text('Done.')]));
  const failed = await p.cli(['run', 'go', '--id', 'my run']);
  expect([failed.code, failed.stdout]).toEqual([1, '']);
  expect(failed.stderr).toMatch(/Authentication: Bad key\.[^]*longhaul resume 'my run'/);

  const [shown, call, request, list] = await Promise.all([
    p.cli(['show', 'my run']),
    p.cli(['show', 'my run', '--call', 'toolu_long']),
    p.json(['show', 'my run', '--step', '2', '--request']),
    readWhen(
      () => p.json(['list', '--status', 'failed']),
      (runs) => runs.length > 0,
    ),
  ]);
  expect(shown.stdout).toMatch(/Step 1[^]*toolu_long[^]*failed after 1 step[^]*Bad key\.[^]*resume 'my run'/);
  expect(call.stdout).toHaveLength(150_001);
  expect(p.model.requests[1]).toMatchObject(request);
  expect(list.map(({ id }) => id)).toEqual(['my run']);
  expect(await p.cli(['resume', 'my run'])).toMatchObject({ code: 0, stdout: 'Done.\n' });
});

test('Ctrl-C leaves the run going, and cancel stops it', async () => {
  p.model.play(sequence([toolCall('wait')]));
  const run = p.open(['run', 'go', '--id', 'left']);
  await run.shows('→ wait');
  run.child.kill('SIGINT');
  expect(await run.ended).toMatchObject({ code: 130, stderr: expect.stringContaining('longhaul show left --follow') });
  // The call is shown with the reply, before the worker has begun it.
  await until(async () => (await p.cli(['show', 'left'])).stdout.includes('Waiting for the call'));
  expect(await p.json(['cancel', 'left'])).toEqual({ id: 'left', status: 'cancelled' });
});

test('on a terminal, an approval shows its whole input and ignores what was typed before it', async () => {
  const memo = 'word '.repeat(200);
  p.model.play(sequence([toolCall('pay', { usd: 5, memo }), toolCall('pay', { usd: 6 })]));
  const run = p.open(['run', 'go', '--json'], { terminal: true });
  run.type('y\n');
  await run.shows('Approve?');
  run.type('n\n');
  await run.shows('Why?');
  run.type('too much\n');
  await run.shows('"usd": 6');
  await run.shows('Approve?', 2);
  run.type('y\n');
  const { stdout, stderr } = await run.ended;
  expect(stderr).toContain(memo);
  expect(JSON.parse(stdout).steps[0].calls).toMatchObject([
    { result: expect.stringContaining('too much') },
    { result: 'paid 6' },
  ]);
});

test('without a terminal, run prints the command that decides and keeps following', async () => {
  p.model.play(sequence([toolCall('pay', { usd: 7 }, 'toolu_p')]));
  const run = p.open(['run', 'go', '--id', 'asks']);
  await run.shows('longhaul approve asks toolu_p');
  expect((await p.cli(['approve', 'asks', 'toolu_p'])).code).toBe(0);
  expect(await run.ended).toMatchObject({ code: 0, stdout: 'done\n' });
  expect(await p.cli(['approve', 'asks', 'toolu_p'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already'),
  });
});

test('a chat can be left and rejoined', async () => {
  p.model.play(parrot);
  const first = await p.pipe(['run', '--chat', '--id', 'talk'], 'one\r\n\r\ntwo\r\n');
  expect([first.code, first.stdout]).toEqual([0, 'heard one\nheard two\n']);
  const second = await p.pipe(['run', '--chat', '--id', 'talk'], 'three');
  expect(second.stdout).toBe('heard two\nheard three\n');
});

test('a batch waits for its approvals, which can be decided together', async () => {
  p.model.play((request) =>
    request.messages.length === 1 && textOf(request.messages[0].content) !== 'free'
      ? [toolCall('pay', { usd: Number(textOf(request.messages[0].content)) })]
      : [text(JSON.stringify(request.messages.at(-1).content).includes('rejected') ? 'no' : 'yes')],
  );
  p.write('lines.txt', Buffer.from('\ufeff1\r\n\r\n 200 \r\nfree\r\n3\r\n', 'utf16le'));
  const batch = p.open(['run', '--each', 'lines.txt', '--id', 'night', '--concurrency', '1', '--json']);
  await batch.shows('3 waiting, 1 completed');
  const waiting = await readWhen(
    () => p.json(['approvals', '--batch', 'night']),
    (requests) => requests.length >= 3,
  );
  await p.pipe(['approve', '-'], JSON.stringify(waiting.filter(({ input }) => input.usd < 100)));
  expect(await p.json(['reject', 'night', '--all'])).toMatchObject([{ approved: false }]);
  const { code, stdout } = await batch.ended;
  const lines = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect([code, ...lines.map(({ prompt, text }) => `${prompt} ${text}`)]).toEqual([
    0,
    '1 yes',
    '200 no',
    'free yes',
    '3 yes',
  ]);
});

test.concurrent.each([
  [['run', ' '], 'The prompt is empty'],
  [['run', 'two', 'words'], 'too many arguments'],
  [['run', 'hi', '--max-usd', '1,50'], 'such as 2.50'],
  [['run', 'hi', '--agent', 'nobody'], 'one of: office'],
  [['run', '--each', 'missing.txt'], 'Cannot read missing.txt'],
  [['run', '--each', 'latin1.txt'], 'Line 2 of latin1.txt is not text in UTF-8'],
  [['show', 'nothing'], 'There is no run with the id "nothing"'],
  [['fork', 'piped', '--step', '1', '--result', 'oops'], 'CALL=TEXT'],
  [['approve', 'piped'], 'Name the run and the call'],
])('%j is refused with one message', async (args, message) => {
  const { code, stdout, stderr } = await p.cli(args);
  expect([code, stdout, stderr.trim().split('\n')]).toEqual([2, '', [expect.stringContaining(message)]]);
});
