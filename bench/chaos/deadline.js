// The chaos run's jobs with a deadline, whose requests go in message batches.
import { setTimeout as sleep } from 'node:timers/promises';

const ROWS = 5;
/** At the default model's prices, these tokens cost half a dollar in a message batch. */
const REPLY = { usd: 0.5, usage: { input_tokens: 0, output_tokens: 100_000 } };
/** A live request that is cut off counts at an estimate of its input, which may hold an earlier reply's tokens. */
const CUT_OFF_USD = 0.21;
const CENT = 0.01;

export class DeadlineJobs {
  runIds = [];
  #ids = [];
  /** How often each request was answered, by route. A message batch bills only the requests that it answers. */
  #answers = new Map();

  constructor(client) {
    this.client = client;
  }

  /** Starts one more job, and waits for its end. */
  async run() {
    const id = `job-${this.#ids.length}`;
    const items = Array.from({ length: ROWS }, (_, n) => ({ key: `${n}`, prompt: `${id}/${n}` }));
    const options = { id, deadline: '12h', budget: { usd: 1000 } };
    this.#ids.push(id);
    this.runIds.push(...items.map(({ prompt }) => prompt));
    let job;
    while (!(job = await this.client.startBatch('cluster', items, options).catch(() => undefined))) await sleep(200);
    await job.wait();
  }

  /** Notes an answer, and gives its usage. A live one is free, so that a job's spend is its batched bill. */
  bill(request, batched) {
    const answers = this.#answers.get(request) ?? { batched: 0, live: 0 };
    answers[batched ? 'batched' : 'live']++;
    this.#answers.set(request, answers);
    return batched ? REPLY.usage : { input_tokens: 0, output_tokens: 0 };
  }

  async audit() {
    const count = (holds) => [...this.#answers.values()].filter(holds).length;
    let wrongBills = 0;
    for (const id of this.#ids) {
      const own = [...this.#answers].filter(([request]) => request.startsWith(`${id}/`));
      const billed = own.reduce((usd, [, { batched }]) => usd + batched * REPLY.usd, 0);
      const progress = await this.client.getBatch(id).progress();
      // Half price saves as much as it costs. Only a live request that a kill cut off may add to the spend.
      const extra = progress.usd - billed;
      const mostExtra = own.reduce((usd, [, { live }]) => usd + live * CUT_OFF_USD, CENT);
      if (Math.abs((progress.savedUsd ?? 0) - billed) < CENT && extra > -CENT && extra < mostExtra) continue;
      wrongBills++;
      console.error('Wrong bill:', { billed, ...progress });
    }
    return {
      work: {
        deadlineJobs: this.#ids.length,
        batchedRequests: count(({ batched }) => batched > 0),
        requestsThatWentLive: count(({ live }) => live > 0),
      },
      faults: {
        requestsBatchedTwice: count(({ batched }) => batched > 1),
        requestsBatchedAndLive: count(({ batched, live }) => batched > 0 && live > 0),
        wrongBills,
        nothingBatched: Number(count(({ batched }) => batched > 0) === 0),
      },
    };
  }
}
