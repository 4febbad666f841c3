import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { replay } from '../../../src/history/replay/index.js';
import { Recording } from '../../../src/history/replay/recording.js';
import '../../support/stack.js'; // Quiets the replayer's log.

const saved = (name) => readFileSync(`test/histories/${name}.json`, 'utf8');
const budget = saved('budget');
const toStream = (content) => Readable.from([Buffer.from(content)]);
const replayFrom = (content) => replay(toStream(content), { dataConverter: {} });
const historiesIn = async (content) => (await Recording.read(toStream(content), { dataConverter: {} })).histories;

function edited(name, edit) {
  const exported = JSON.parse(saved(name));
  const result = edit(exported.executions.at(-1), exported);
  return [JSON.stringify(exported), result];
}

const renameActivity = ({ events }) => {
  const event = events.findLast((each) => each.activityTaskScheduledEventAttributes);
  event.activityTaskScheduledEventAttributes.activityType.name = 'other';
  return Number(event.eventId);
};

test.each([
  ['a BOM and CRLF', `\uFEFF${budget.replaceAll('\n', '\r\n')}\r\n`],
  ['UTF-16, as PowerShell redirects', Buffer.from(`\uFEFF${budget}`, 'utf16le')],
])('a file with %s reads like a clean one', async (_, content) => {
  expect(await historiesIn(content)).toEqual(await historiesIn(budget));
});

test.each([
  ['empty', '', /empty or cut short/],
  ['cut short', budget.slice(0, -10), /empty or cut short/],
  ['not JSON', 'Step 1', /Cannot read/],
  ['other JSON', '{"steps":[]}', /holds no history/],
  ['from a newer release', budget.replace('"longhaulExport":1', '"longhaulExport":2'), /Upgrade/],
  ['missing an event', edited('budget', ({ events }) => events.splice(6, 1))[0], /lacks its event 7/],
  ['of another workflow', budget.replace('"agentRun"', '"payroll"'), /type payroll/],
])('a file that is %s is refused', async (_, content, message) => {
  await expect(replayFrom(content)).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringMatching(message),
  });
});

test('an event that the code would not produce is named, in a sub-agent too', async () => {
  const [content, eventId] = edited('sub-agent', renameActivity);
  expect((await replayFrom(content)).divergence).toMatchObject({
    id: expect.stringMatching(/^sub-agent\/1\.1/),
    eventId,
    eventType: 'EVENT_TYPE_ACTIVITY_TASK_SCHEDULED',
    reason: expect.stringContaining("'other'"),
  });
});

test('an event of the wrong type is named, without the dump around the reason', async () => {
  const [content] = edited('budget', ({ events }) => (events[8].eventType = 'EVENT_TYPE_TIMER_FIRED'));
  expect((await replayFrom(content)).divergence).toMatchObject({
    eventId: 9,
    reason: expect.stringMatching(/^\[TMPRL/),
  });
});

test('a run that no worker has touched replays', async () => {
  const [content] = edited('budget', ({ events }) => events.splice(1));
  expect((await replayFrom(content)).reports).toMatchObject([{ status: 'running', steps: [] }]);
});

describe('the command', () => {
  const dir = mkdtempSync(join(tmpdir(), 'longhaul-'));
  afterAll(() => rmSync(dir, { recursive: true }));
  const cli = (file) =>
    spawnSync(process.execPath, [resolve('dist/cli/main.js'), 'replay', file], { cwd: dir, env: {}, encoding: 'utf8' });

  test('names resume and fork after a failed run, and starts no server', () => {
    const { status, stdout } = cli(resolve('test/histories/budget.json'));
    expect([status, readdirSync(dir)]).toEqual([0, []]);
    expect(stdout).toMatch(/Step 1[^]*BudgetExceeded[^]*longhaul resume budget[^]*longhaul fork budget --step 1/);
  });

  test('exits with 1 for a divergence, and with 2 for a missing file', () => {
    const [content, eventId] = edited('budget', renameActivity);
    writeFileSync(join(dir, 'edited.json'), content);
    expect(cli('edited.json')).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(`^The workflow code would not produce event ${eventId} `),
    });
    expect(cli('missing.json')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('Cannot read missing.json'),
    });
  });
});
