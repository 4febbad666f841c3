import assert from 'node:assert/strict';
import { PAGE_BYTES } from './job.js';
import { until } from './sampling.js';

/** The mock model, which is also the witness of what each contender did. */
export async function startModel(lab) {
  const call = await lab.fork(new URL('model-main.js', import.meta.url));
  const model = {
    url: await call('url'),
    /** The accepted ones. Each is `{ page, isSummary, isBatched, bytes, at, deltasAt }`, where `page` is the last that it held. */
    listRequests: (job) => call('listRequests', job.id),
    findLatest: (job) => call('findLatest', job.id),
    reaches: (job, page) => until(`page ${page}`, async () => (await model.findLatest(job))?.page >= page),
    release: (job) => call('release', job.id),
    /** Takes the options of a `RateLimit`, or null to lift it. */
    setLimit: (options) => call('setLimit', options),
    /** The requests that the limit has `accepted` and `refused`. */
    readTally: () => call('readTally'),

    /** Throws unless the job took every step in order, each with the whole transcript, and gave the answer. */
    async verify(job, answer, { repeats = 0 } = {}) {
      assert(answer === job.answer, `A job ended with ${JSON.stringify(answer)}, not with its answer.`);
      let next = 0;
      let summarised = 0;
      for (const { page, isSummary, bytes } of await model.listRequests(job)) {
        assert(bytes > (page - summarised) * PAGE_BYTES, `The request after page ${page} lacked earlier pages.`);
        if (isSummary) summarised = page;
        else if (page === next) next++;
        else assert(page === next - 1 && repeats-- > 0, `A job sent page ${page} when ${next} was due.`);
      }
      assert(next === job.steps + 1, `A job took ${Math.max(0, next - 1)} of its ${job.steps} steps.`);
    },
  };
  return model;
}
