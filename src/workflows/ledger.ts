import { continueAsNew, upsertMemo } from '@temporalio/workflow';
import { Ledger, type SavedLedger } from '../jobs/ledger.js';
import type { LedgerInput, LedgerMemo } from '../jobs/message-batch.js';
import { Pool, type SavedPool } from '../jobs/pool.js';
import { hasEnded } from '../jobs/protocol.js';
import { Job } from './job.js';

type Input = LedgerInput & { carried?: { ledger: SavedLedger; pool: SavedPool } };

/** The ledger of a run that is in no batch. It opens with the run's first sub-agent or batched request. */
export async function hostLedger({ job: id, tracked, carried }: Input): Promise<void> {
  const ledger = new Ledger({ concurrency: 1 }, carried?.ledger);
  const pool = new Pool(ledger, carried?.pool);
  const job = new Job(id, {
    ledger,
    pool,
    take: (report, now) => ledger.take(report, now),
    collect: (each) => pool.collect(each),
  });
  for (const collected of await job.restore(tracked)) pool.collect(collected);
  if (tracked?.length) ledger.rollCall(id);
  job.listen();
  let published = JSON.stringify(tracked ?? []);
  function publish(): void {
    if (JSON.stringify(pool.tracked) !== published)
      upsertMemo({ longhaulLedger: { tracked: pool.tracked } satisfies LedgerMemo });
    published = JSON.stringify(pool.tracked);
  }
  for (;;) {
    job.hasNews = false;
    await job.send({ notices: ledger.answer() });
    await job.tend(publish);
    job.watch(ledger.open.filter((family) => family.find(id)?.status === 'ending'));
    const family = ledger.families.get(id);
    if (family && hasEnded(family) && !pool.hasAnyOut && !job.hasNews) return;
    if (job.isLong)
      await continueAsNew({ job: id, carried: { ledger: ledger.save(), pool: pool.save() } } satisfies Input);
    await job.awaitNews();
  }
}
