import { Command, Option } from 'commander';
import type { BatchHandle, RunHandle } from '../../client/index.js';
import { UsageError } from '../../common/errors.js';
import { count } from '../../common/text.js';
import { describeBatch, followBatch, howToRead, printResults } from '../batch-view.js';
import { follow, latestStep } from '../follow.js';
import { type CommonOptions, wholeNumber } from '../options.js';
import { note, print, printJson } from '../output.js';
import { describeRun, describeStep } from '../report-view.js';
import { findWaitReasons, withClient } from '../session.js';
import { command, describeContent } from '../words.js';

const LAST_STEPS = 30;

interface Options extends CommonOptions {
  follow?: boolean;
  all?: boolean;
  csv?: boolean;
  xlsx?: string;
  call?: string;
  step?: number;
  request?: boolean;
}

export const showVerb = new Command('show')
  .description(`print a run's last ${LAST_STEPS} steps and its status, or a batch's progress, failures and cost`)
  .argument('<id>')
  .addOption(new Option('-f, --follow', 'follow it until it ends').conflicts(['all', 'call', 'step']))
  .option('--all', 'every step of a run, or every result of a batch')
  .addOption(new Option('--csv', "a batch's input with its results as further columns").conflicts(['json', 'all']))
  .addOption(
    new Option('--xlsx <file>', 'write what --csv gives as an Excel workbook').conflicts(['csv', 'all', 'follow']),
  )
  .addOption(new Option('--call <call>', "a call's whole result; STEP:CALL if its id repeats").conflicts('step'))
  .option('--step <number>', 'one step, with nothing shortened', wholeNumber(1))
  .option('--request', 'with --step: what the model was sent')
  .action((id: string, options: Options) => {
    if (options.request && !options.step) throw new UsageError('--request needs a step. Add --step N.');
    if (options.xlsx === '' || options.xlsx?.startsWith('-'))
      throw new UsageError('--xlsx needs a file, such as results.xlsx.');
    return withClient(async (client) =>
      (await client.isBatch(id)) ? showBatch(client.getBatch(id), options) : showRun(client.get(id), options),
    );
  });

async function showRun(run: RunHandle, options: Options): Promise<void> {
  const { call, step, json } = options;
  if (options.csv || options.xlsx !== undefined) {
    const { id } = await run.report({ lastSteps: 0 });
    const [kind, flag] = options.csv ? ['CSV', '--csv'] : ['workbook', '--xlsx'];
    throw new UsageError(`${id} is not a batch, and only a batch has a ${kind}. Leave ${flag} out.`);
  }
  if (options.follow) return follow(run, { json, readOnly: true });
  if (call !== undefined) return showCall(run, call, options);
  if (step && options.request) return print(JSON.stringify(await run.request(step), undefined, json ? undefined : 2));
  if (step) return showStep(run, step, options);
  if (json) return printJson(await run.report());
  const report = await run.report(options.all ? {} : { lastSteps: LAST_STEPS });
  print(describeRun(report, { waits: await findWaitReasons(run), url: run.url }));
}

async function showCall(run: RunHandle, call: string, { json }: Options): Promise<void> {
  const result = await run.result(call);
  if (json) return printJson(result);
  print(describeContent(result));
  if (typeof result !== 'string') note('With --json, images and documents are printed too.');
}

async function showStep(run: RunHandle, number: number, { json }: Options): Promise<void> {
  const last = await latestStep(run);
  const { steps } = await run.report({ lastSteps: Math.max(0, last - number + 1) + LAST_STEPS });
  const step = steps.find((each) => each.step === number);
  if (!step) throw new UsageError(`The run ${run.id} has ${count(last, 'step')}, and no record of a step ${number}.`);
  return json ? printJson(step) : print(describeStep(step, true));
}

async function showBatch(batch: BatchHandle, options: Options): Promise<void> {
  if (options.call !== undefined || options.step) {
    throw new UsageError(`${batch.id} is a batch. Name one of its runs: ${command('list', '--batch', batch.id)}`);
  }
  if (options.xlsx !== undefined)
    return (await import('../save-workbook.js')).saveWorkbook(batch, options.xlsx, options);
  if (options.follow) return followBatch(batch, { ...options, readOnly: true });
  if (options.all || options.csv) return printResults(batch, options);
  const [progress, triage] = await Promise.all([batch.progress(), batch.triage()]);
  if (options.json) return printJson({ ...progress, ...triage });
  print(`${describeBatch(progress, triage)}\n${howToRead(batch.id)}`);
}
