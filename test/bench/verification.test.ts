import Anthropic from '@anthropic-ai/sdk';
import { sdkLoop } from '../../bench/contenders/sdk-loop.js';
import { newJob, pageMark, readPage } from '../../bench/harness/job.js';
import { Lab } from '../../bench/harness/lab.js';
import { startModel } from '../../bench/harness/model.js';
import { timeJobs } from '../../bench/harness/trial.js';

const lab = new Lab();
let anthropic;
beforeAll(async () => {
  lab.model = await startModel(lab);
  anthropic = new Anthropic({ apiKey: 'mock', baseURL: lab.model.url });
});
afterAll(() => lab.close());

const ask = (request) => anthropic.messages.stream(request).finalMessage();
const time = (run) => timeJobs(lab, { run: async ([job]) => [await run(job)] }, [newJob(4)]);

test('a contender that does the whole job is timed', async () => {
  expect(await time(({ prompt }) => sdkLoop(prompt, ask, readPage))).toBeGreaterThan(0);
});

test.each([
  ['answers without the model', ({ answer }) => answer, /took 0 of its 4 steps/],
  ['gives another answer', ({ prompt }) => sdkLoop(prompt, ask, readPage).then(() => 'no'), /not with its answer/],
  ['shortens results', ({ prompt }) => sdkLoop(prompt, ask, ({ page }) => pageMark(page)), /lacked earlier pages/],
  [
    'skips steps',
    ({ prompt }) => sdkLoop(prompt, ask, () => readPage({ page: 4 }).repeat(4)),
    /sent page 4 when 1 was due/,
  ],
  [
    'repeats requests',
    ({ prompt }) => sdkLoop(prompt, (request) => ask(request).then(() => ask(request)), readPage),
    /sent page 0 when 1 was due/,
  ],
])('a contender that %s fails its measure', async (_, run, reason) => {
  await expect(time(run)).rejects.toThrow(reason);
});
