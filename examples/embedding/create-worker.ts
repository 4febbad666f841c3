// A worker inside your own process, with a client beside it. Both connect by the TEMPORAL_ settings.
import { connect } from 'longhaul/client';
import { createWorker } from 'longhaul/worker';
import { support } from './agent.js';

const worker = await createWorker({ agents: [support] });
const client = await connect();

const run = await client.start(support, 'Where is order A-17?');
const report = await worker.runUntil(run.wait());
console.log(report.text ?? report.error?.message);

await client.close();
