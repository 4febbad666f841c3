import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { defineAgent, defineTool } from '../../src/index.js';
import { text, toolCall } from '../../src/testing/index.js';
import { startStack, until } from '../support/stack.js';

const [ends, alerts] = [[], []];
const pay = defineTool({ name: 'pay', description: 'Pays.', inputSchema: z.object({}), needsApproval: true, run() {} });
const clerk = defineAgent({
  name: 'clerk',
  tools: [pay],
  onEnd: (end) => ends.push(end),
  onAlert: (alert) => alerts.push(alert),
});
const YEARLY = { cron: '0 7 29 2 *', agent: 'clerk' };

let s;
beforeAll(async () => {
  s = await startStack([clerk], { env: { LONGHAUL_ENCRYPTION_KEY: Buffer.alloc(32, 7).toString('base64') } });
});
afterAll(() => s.close());

const find = async (name) => (await s.client.listSchedules()).find((schedule) => schedule.name === name);

function write(name, content) {
  writeFileSync(join(s.home, name), content);
  return join(s.home, name);
}

/** Starts the job of a past leap year, and gives how it ended. */
async function runFor(name, year) {
  const [start, end] = [new Date(year, 0), new Date(year, 11)];
  await s.temporal.schedule.getHandle(name).backfill({ start, end, overlap: 'BUFFER_ALL' });
  return until(async () => {
    const { latest } = await find(name);
    return latest?.id.includes(year) && ['completed', 'failed'].includes(latest.status) && latest;
  });
}

test('a run that waits for a person holds up no later one', async () => {
  s.model.play(() => [toolCall('pay', {})]);
  const labels = { job: 'often' };
  await s.client.addSchedule('often', { cron: '@every 1s', prompt: 'go', labels });
  await until(async () => (await s.client.list({ status: 'waiting', labels })).length >= 2);
  await s.client.removeSchedule('often');
  expect(await find('often')).toBeUndefined();
  for (const { id } of await s.client.list()) expect(id).toMatch(/^often-\d{4}-.*Z$/);
});

test('a batch reads its file anew, and a launch that fails is listed and told', async () => {
  s.model.play(() => [text('done')]);
  const each = write('rows.csv', 'id,body\na,one\n');
  await s.client.addSchedule('night', { ...YEARLY, prompt: 'Sort {{body}}', each, key: 'id' });
  write('rows.csv', 'id,body\na,one\nb,two\n');
  const { id } = await runFor('night', 2020);
  expect((await s.client.get(`${id}/b`).report()).context).toEqual({ id: 'b', body: 'two' });
  rmSync(each);
  const failed = await runFor('night', 2024);
  expect(failed.error).toEqual({ type: 'InvalidInput', message: expect.stringContaining('rows.csv') });
  const end = await until(() => ends.find(({ runId }) => runId === failed.id));
  expect(end).toMatchObject({ kind: 'batch', status: 'failed', error: failed.error });
  const alert = await until(() => alerts.find(({ runId }) => runId === failed.id));
  expect(alert.message).toMatch(/The schedule night could not start its job: .*rows.csv/);
  const query = `WorkflowId STARTS_WITH 'schedule/${failed.id}'`;
  const countKept = async () => (await s.temporal.workflow.count(query)).count;
  await until(async () => (await countKept()) === 3);
  await s.client.removeSchedule('night');
  await until(async () => (await countKept()) === 0);
});

test('adding a batch says which row is taken for the header', async () => {
  const { notices } = await s.client.addSchedule('plain', {
    ...YEARLY,
    each: write('plain.csv', 'Ada,Rome\nBob,Oslo'),
  });
  expect(notices).toEqual([expect.stringMatching(/header: "Ada", "Rome"/)]);
});

test('a week of missed times starts one job', async () => {
  s.model.play(() => [text('done')]);
  const labels = { job: 'missed' };
  // The next time is half a day away, so none falls due during the test.
  const cron = `0 ${(new Date().getHours() + 12) % 24} * * *`;
  await s.client.addSchedule('missed', { cron, prompt: 'go', attach: [write('a.txt', 'a note')], labels });
  await s.stopWorkers();
  const handle = s.temporal.schedule.getHandle('missed');
  await handle.backfill({ start: new Date(Date.now() - 7 * 86_400_000), end: new Date(), overlap: 'SKIP' });
  await until(async () => (await find('missed')).latest?.status === 'starting');
  await s.addWorker();
  await until(async () => (await find('missed')).latest?.status === 'completed');
  expect((await handle.describe()).info.numActionsTaken).toBe(1);
  expect(JSON.stringify(s.model.requests.at(-1))).toContain('a note');
});

test("a time of day as the deadline is in the schedule's zone", async () => {
  const hour = (new Date().getUTCHours() + 12) % 24;
  const options = {
    timeZone: 'Asia/Kolkata',
    deadline: `${hour}:30`,
    prompt: '{{id}}',
    each: write('one.csv', 'id\na'),
  };
  await s.client.addSchedule('zoned', { ...YEARLY, ...options });
  s.model.play(() => [text('done')]);
  const { deadline } = await s.client.getBatch((await runFor('zoned', 2020)).id).progress();
  expect([new Date(deadline).getUTCHours(), new Date(deadline).getUTCMinutes()]).toEqual([(hour + 19) % 24, 0]);
});

test.each([
  ['08:00', '2020-02-29T08:00:00.000Z'],
  ['2h', '2020-02-29T09:00:00.000Z'],
])('the deadline %s counts from the due time, and a job that is past it goes live', async (deadline, expected) => {
  s.model.play(() => [text('done')]);
  const name = `late${deadline.length}`;
  await s.client.addSchedule(name, { ...YEARLY, timeZone: 'UTC', deadline, prompt: 'go' });
  const report = await s.client.get((await runFor(name, 2020)).id).report();
  expect(report).toMatchObject({ status: 'completed', deadline: expected, missedDeadline: true });
});

test.each([
  ['Europe/Berlin', '0 1 25 10 *', '2020-10-24T23:00:00Z'],
  ['America/New_York', '30 1 1 11 *', '2020-11-01T05:30:00Z'],
])('in %s, "%s" starts one run on the night that the clocks go back', async (timeZone, cron, due) => {
  s.model.play(() => [text('done')]);
  const name = timeZone.replace('/', '.');
  await s.client.addSchedule(name, { cron, timeZone, prompt: 'go' });
  await runFor(name, 2020);
  await until(async () => {
    const { info } = await s.temporal.schedule.getHandle(name).describe();
    return info.numActionsTaken === 2 && info.runningActions.length === 0;
  });
  expect((await find(name)).latest).toMatchObject({ id: `${name}-${due}`, status: 'completed' });
  expect(await s.client.exists(`${name}-${new Date(Date.parse(due) + 3_600_000).toISOString().slice(0, 19)}Z`)).toBe(
    false,
  );
});

test.each([
  ['sixFields', '0 7 29 2 * *', 'UTC'],
  ['noZone', '0 7 29 2 6', ''],
])('a schedule that was stored as the string %s: "%s" lists and fires', async (name, cron, timeZone) => {
  s.model.play(() => [text('done')]);
  const { taskQueue } = s.settings;
  const launcher = { workflowType: 'agentLaunch', workflowId: `schedule/${name}`, args: [{ schedule: name }] };
  await s.temporal.schedule.create({
    scheduleId: name,
    spec: { cronExpressions: [cron], timezone: timeZone },
    memo: { longhaulSchedule: { cron, timeZone, job: { agent: 'clerk', prompt: 'go' }, format: 2 } },
    action: { type: 'startWorkflow', taskQueue, ...launcher },
  });
  expect(await until(() => find(name))).toMatchObject({ cron, nextAt: expect.stringContaining('-02-29T07:00') });
  expect(await runFor(name, 2020)).toMatchObject({ id: `${name}-2020-02-29T07:00:00Z`, status: 'completed' });
});

test('the time zone counts, and the job is encrypted', async () => {
  const added = await s.client.addSchedule('east', { ...YEARLY, timeZone: 'Asia/Tokyo', prompt: 'forgetme' });
  expect(added.nextAt).toMatch(/-02-28T22:00:00/);
  const { raw } = await s.temporal.schedule.getHandle('east').describe();
  expect(Buffer.from(raw.memo.fields.longhaulSchedule.data).includes('forgetme')).toBe(false);
  await expect(s.client.addSchedule('east', { ...YEARLY, prompt: 'go' })).rejects.toThrow(/schedule remove east/);
});

test.each([
  [{ cron: 'at seven' }, /Cannot schedule "at seven"/],
  [{ cron: '' }, /Cannot schedule ""/],
  [{ cron: '0 7 31 2 *' }, /never comes/],
  [{ cron: '@every 0s' }, /too small/],
  [{ timeZone: 'Mars/Olympus' }, /Mars\/Olympus/],
  [{ prompt: ' ' }, /prompt is empty/],
  [{ each: 'gone.csv' }, /gone\.csv/],
  [{ attach: ['gone.pdf'] }, /gone\.pdf/],
  [{ key: 'id' }, /for a batch/],
  [{ budget: { usd: -1 } }, /budget/],
  [{ deadline: 'soon' }, /not a time/],
  [{ deadline: '2999-01-01T07:00' }, /counts from each start/],
])('%j is refused, and nothing is added', async (flaw, message) => {
  const adding = s.client.addSchedule('flawed', { ...YEARLY, prompt: 'go', ...flaw });
  await expect(adding).rejects.toMatchObject({ name: 'UsageError', message: expect.stringMatching(message) });
  await expect(s.client.removeSchedule('flawed')).rejects.toMatchObject({ code: 'NotFound' });
});

test('a deletion by label names the schedules that would start more such runs', async () => {
  for (const user of ['zed', 'amy']) await s.client.addSchedule(user, { ...YEARLY, prompt: 'go', labels: { user } });
  expect((await s.client.delete({ labels: { user: 'zed' } })).schedules).toEqual(['zed']);
});
