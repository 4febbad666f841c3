import assert from 'node:assert/strict';
import { parse } from 'csv-parse/sync';
import { startLonghaul } from '../contenders/longhaul.js';
import { runCommand, watchCommand } from '../harness/command.js';
import { interleave, timed } from '../harness/sampling.js';
import { writeSheet } from '../harness/sheets.js';
import { atLeast, atMost, count, figure, medianOf, ratioRow } from '../harness/table.js';
import { startTemporal } from '../harness/temporal.js';

/** What it costs to read a large batch that has ended, beside one a tenth its size. */
export async function readResults(lab) {
  const [few, many] = [lab.size(1000, 10), lab.size(10_000, 100)];
  const temporal = await startTemporal(lab);
  startLonghaul(lab, temporal);
  const small = await runBatch(lab, temporal, 'few', few);
  const large = await runBatch(lab, temporal, 'many', many);
  const results = await interleave(lab.repeats, {
    csv: large.csv,
    show: large.show,
    listing: large.listing,
    fewCsv: small.csv,
    fewShow: small.show,
  });
  const time = async (command) =>
    [await command(large), await command(small)].map(({ seconds }) => figure(seconds, 's'));
  const [exported, fewExported] = await time((batch) => batch.export());
  const [resumed, fewResumed] = await time((batch) => batch.resume());

  const seconds = (name) => medianOf(results[name], 'seconds', 's');
  const memory = (name) => medianOf(results[name], 'megabytes', 'MB');
  const smaller = `of ${count(few)}`;
  return [
    ratioRow(`\`show --csv\` of ${count(many)} results`, seconds('csv'), smaller, seconds('fewCsv'), atMost(10)),
    ratioRow('the same', seconds('csv'), 'bare listing', seconds('listing'), atMost(3)),
    ratioRow('the same: peak memory', memory('csv'), smaller, memory('fewCsv'), atMost(2)),
    ratioRow(`\`show\` of ${count(many)} results`, seconds('show'), smaller, seconds('fewShow'), atMost(10)),
    ratioRow('the same', seconds('show'), 'bare listing', seconds('listing'), atMost(3)),
    ratioRow(`\`export\` of ${count(many)} runs`, exported, smaller, fewExported, atMost(10)),
    ratioRow(`\`resume\` of ${count(many)} runs that have ended`, resumed, smaller, fewResumed, atMost(10)),
    ratioRow('making them: the last fifth', large.rates[4], 'the first', large.rates[0], atLeast(0.8)),
  ];
}

async function runBatch(lab, { client, env }, id, rows) {
  const { jobs, args } = await writeSheet(lab, rows);
  await runCommand(lab, ['run', ...args, '--id', id, '--concurrency', '50', '--max-usd', '1000', '--detach'], { env });
  await client.temporal.workflow.getHandle(id).result();
  const asked = await Promise.all(jobs.map(async (job) => (await lab.model.findLatest(job)).at));
  const fifth = Math.floor(rows / 5);
  const times = asked.toSorted((a, b) => a - b);
  const rate = (n) => figure(((fifth - 1) * 1000) / (times[(n + 1) * fifth - 1] - times[n * fifth]), 'runs/s');

  return {
    rates: [0, 1, 2, 3, 4].map(rate),
    csv: async () => {
      const { printed, ...usage } = await watchCommand(lab, ['show', id, '--csv'], { env });
      const records = parse(printed, { bom: true, columns: true });
      assert(records.length === rows, `The CSV had ${records.length} of ${rows} rows.`);
      await Promise.all(jobs.map((job, n) => lab.model.verify(job, records[n].answer)));
      return usage;
    },
    show: async () => {
      const { printed, ...usage } = await watchCommand(lab, ['show', id], { env });
      assert(printed.includes(`${count(rows)} completed`), `\`show\` printed: ${printed}`);
      return usage;
    },
    export: async () => {
      const { printed, ...usage } = await watchCommand(lab, ['export', id], { env });
      assert(printed.includes(`${id}/${jobs.at(-1).id}`), 'The export lacked the last run.');
      return usage;
    },
    resume: () => watchCommand(lab, ['resume', id], { env }),
    listing: async () => {
      const { value, ms } = await timed(() =>
        countListed(client.temporal, `WorkflowId STARTS_WITH '${id}/' AND WorkflowType = 'agentRun'`),
      );
      assert(value === rows, `The listing had ${value} of ${rows} runs.`);
      return { seconds: ms / 1000 };
    },
  };
}

async function countListed({ workflowService, options: { namespace } }, query) {
  let [listed, page] = [0, undefined];
  do {
    const request = { namespace, query, pageSize: 1000, nextPageToken: page?.nextPageToken };
    page = await workflowService.listWorkflowExecutions(request);
    listed += page.executions.length;
  } while (page.nextPageToken?.length > 0);
  return listed;
}
