import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LogFile, logFilesIn } from '../../src/embedded/log-file.js';
import { readLog } from '../../src/embedded/log-reader.js';
import { createLogger } from '../../src/worker/telemetry/logger.js';

test('the log stays bounded, and a follower misses nothing when it rotates', async () => {
  const home = mkdtempSync(join(tmpdir(), 'longhaul-'));
  const write = new LogFile(home).captureOutput('worker');
  const batches = readLog(home, true);
  const seen = [];
  for (let line = 0; line < 1500; line++) {
    write(`${line} ${'x'.repeat(10_000)}`);
    if (line % 250 === 249) seen.push(...(await batches.next()).value, ...(await batches.next()).value);
  }
  expect(seen.map(({ msg }) => parseInt(msg))).toEqual([...Array(1500).keys()]);
  for (const file of logFilesIn(home)) expect(statSync(file).size).toBeLessThan(5.1 * 2 ** 20);
  rmSync(home, { recursive: true });
});

test('an entry names its run, and drops the task, the token and the words of an error', () => {
  const lines = [];
  const error = Object.assign(new Error('secret\n    at secret:1:1'), { type: 'ToolFailed', details: ['secret'] });
  const meta = { workflowId: 'nightly', error, task: 'secret', taskEncoded: 'secret', taskToken: 'secret' };
  createLogger({ write: (line) => lines.push(line) }).error('Error while processing ActivityTask.start: secret', meta);
  expect(JSON.parse(lines[0])).toMatchObject({ level: 'error', runId: 'nightly', error: { type: 'ToolFailed' } });
  expect(lines[0]).not.toContain('secret');
});
