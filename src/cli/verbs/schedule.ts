import { Command } from 'commander';
import type { ScheduleOptions, ScheduleSummary } from '../../client/index.js';
import { UsageError } from '../../common/errors.js';
import { duration } from '../../common/text.js';
import { embeddedStatus } from '../../embedded/index.js';
import { readSettings } from '../../settings/settings.js';
import { chooseAgent } from '../choose-agent.js';
import type { CommonOptions } from '../options.js';
import { indent, note, print, printJson } from '../output.js';
import { withClient, withWorker } from '../session.js';
import { command, describeError, describeStatus } from '../words.js';
import { JOB_OPTIONS, type JobOptions, readPrompt, runVerb, toJob } from './run.js';

type Options = JobOptions & Pick<ScheduleOptions, 'cron' | 'timeZone'>;

const add = new Command('add')
  .description('start a run or a batch on a timetable')
  .argument('<name>')
  .argument('[prompt]', 'as for run')
  .requiredOption('--cron <expression>', 'in quotes, such as "0 7 * * 1-5" or "@every 2h"')
  .option('--time-zone <zone>', "such as Europe/Istanbul (default: this machine's)");

for (const option of runVerb.options) if (JOB_OPTIONS.includes(option.name())) add.addOption(option);

add.action(async (name: string, argument: string | undefined, options: Options) => {
  const { cron, timeZone, each } = options;
  if (each === '-') throw new UsageError('A schedule cannot read standard input each time. Give --each a file.');
  const prompt = each !== undefined && argument === undefined ? undefined : await readPrompt(argument, undefined);
  const job = { ...toJob(options), prompt };
  await withWorker('launch', options, async (client, agents) => {
    const added = await client.addSchedule(name, { ...job, cron, timeZone, agent: await chooseAgent(options, agents) });
    if (options.json) printJson(added);
    else print(describeSchedule(added, { withLater: true }));
    for (const notice of added.notices) note(notice, 'yellow');
    if (agents) note(`It runs while the service does. After a reboot: ${command('up')}`, 'dim');
  });
});

const list = new Command('list')
  .description('list the schedules, with the next time and the latest run of each')
  .action(({ json }: CommonOptions) =>
    withClient(async (client) => {
      const schedules = await client.listSchedules();
      if (json) printJson(schedules);
      else if (schedules.length === 0) note('There are none.');
      else print(schedules.map((schedule) => describeSchedule(schedule)).join('\n'));
      const settings = readSettings();
      if (schedules.length > 0 && settings.embedded && !(await embeddedStatus(settings)).worker) {
        note(`No worker is running, so no schedule starts anything. Start one: ${command('up')}`, 'yellow');
      }
    }),
  );

const remove = new Command('remove')
  .description('remove a schedule; the runs that it has started stay')
  .argument('<name>')
  .action((name: string, { json }: CommonOptions) =>
    withClient(async (client) => {
      await client.removeSchedule(name);
      if (json) printJson({ removed: name });
      else note(`Removed the schedule ${name}.`);
    }),
  );

export const scheduleVerb = new Command('schedule')
  .description('add, list or remove schedules')
  .addCommand(add)
  .addCommand(list)
  .addCommand(remove);

function describeSchedule(schedule: ScheduleSummary, { withLater = false } = {}): string {
  const { name, cron, timeZone, paused, nextAt, upcoming = [], latest, unreadable } = schedule;
  if (unreadable) return `${name}: Cannot be read. ${unreadable}`;
  const inZone = (iso: string) =>
    `${new Date(iso).toLocaleString('en', { timeZone, weekday: 'short' })} ${new Date(iso).toLocaleString('sv', { timeZone })}`;
  const next = nextAt ? `${inZone(nextAt)} (in ${duration(Math.max(0, Date.parse(nextAt) - Date.now()))})` : 'never';
  const lines = [
    paused ? 'Paused. Unpause it in the Temporal UI.' : `Next: ${next}`,
    ...(withLater ? upcoming.slice(1).map((at) => `Then: ${inZone(at)}`) : []),
    ...(latest ? [`Latest: ${latest.id} ${describeStatus(latest)}`] : []),
    ...(latest?.error ? [indent(describeError(latest.error))] : []),
  ];
  return `${name}: ${cron} (${timeZone})\n${indent(lines.join('\n'))}`;
}
