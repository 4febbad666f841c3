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

test.each([
  ['streamed', ask],
  ['whole', (request) => anthropic.messages.create(request)],
])('a reply that takes time has its text and then its call, when %s', async (_, send) => {
  const job = newJob(1, { replyMs: 200 });
  const kinds = [];
  async function note(request) {
    const reply = await send(request);
    kinds.push(reply.content.map(({ type }) => type));
    return reply;
  }
  await lab.model.verify(job, await sdkLoop(job.prompt, note, readPage));
  expect(kinds).toEqual([['text', 'tool_use'], ['text']]);
});

test('a request over the limit gets a 429, and is no step of its job', async () => {
  const job = newJob(1);
  await lab.model.setLimit({ perMinute: 0.01, burst: 1 });
  const askOnce = (request) => anthropic.messages.create(request, { maxRetries: 0 });
  const error = await sdkLoop(job.prompt, askOnce, readPage).catch((thrown) => thrown);
  const tally = await lab.model.readTally();
  await lab.model.setLimit(null);

  expect(error).toBeInstanceOf(Anthropic.RateLimitError);
  expect(error.headers.get('anthropic-ratelimit-requests-remaining')).toBe('0');
  expect(tally).toEqual({ accepted: 1, refused: 1 });
  expect(await lab.model.listRequests(job)).toHaveLength(1);
});
