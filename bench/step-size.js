// What one step adds to Temporal's history: the figures behind the sizing in bench/README.md.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { connect } from '../dist/client/index.js';
import { startServer } from '../dist/embedded/index.js';
import { defineAgent, defineTool } from '../dist/index.js';
import { startScriptedModel, text, toolCall, toolResults } from '../dist/testing/index.js';
import { createWorker } from '../dist/worker.js';

const [FEW, MANY] = [10, 60];

const fill = defineTool({
  name: 'fill',
  description: 'Returns that many bytes.',
  inputSchema: { type: 'object' },
  run: ({ bytes }) => 'x'.repeat(bytes),
});

/** Each step is a reply of 500 bytes with one call. */
async function measureRun(client, model, steps, bytes) {
  model.play((request) =>
    toolResults(request).length < steps ? [text('x'.repeat(500)), toolCall('fill', { bytes })] : [text('Done.')],
  );
  const run = await client.start('filler', 'Go.');
  const { status, historyBytes } = await run.wait();
  if (status !== 'completed') throw new Error(`The run is ${status}.`);
  return { events: (await client.temporal.workflow.getHandle(run.id).describe()).historyLength, bytes: historyBytes };
}

/** The difference between two runs leaves out what a run costs once. */
async function measure(model, { resultBytes, encrypted }) {
  process.env.LONGHAUL_ENCRYPTION_KEY = encrypted ? randomBytes(32).toString('base64') : '';
  const client = await connect();
  const worker = await createWorker({ agents: [defineAgent({ name: 'filler', tools: [fill], stuck: false })] });
  const measureSteps = (steps) => measureRun(client, model, steps, resultBytes);
  const [few, many] = await worker.runUntil(async () => [await measureSteps(FEW), await measureSteps(MANY)]);
  await client.close();
  const perStep = (what) => Math.round((many[what] - few[what]) / (MANY - FEW));
  return { resultBytes, encrypted, eventsPerStep: perStep('events'), bytesPerStep: perStep('bytes') };
}

Runtime.install({ logger: new DefaultLogger('ERROR') });
const directory = mkdtempSync(join(tmpdir(), 'longhaul-bench-'));
const [server, model] = await Promise.all([startServer({ directory }), startScriptedModel(() => [])]);
Object.assign(process.env, {
  TEMPORAL_ADDRESS: server.address,
  ANTHROPIC_BASE_URL: model.url,
  ANTHROPIC_API_KEY: 'none',
});
try {
  const rows = [];
  for (const resultBytes of [100, 4000]) {
    for (const encrypted of [false, true]) rows.push(await measure(model, { resultBytes, encrypted }));
  }
  console.table(rows);
} finally {
  await Promise.all([server.stop(), model.close()]);
  rmSync(directory, { recursive: true });
}
